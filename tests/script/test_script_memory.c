/* What a script makes the server allocate outside Lua stays within script-max-memory. */
#include "tests/support/servers.h"

#include <lauxlib.h>
#include <lua-cjson.h>
#include <lualib.h>
#include <stdlib.h>

#define LIMIT (32 * MIB)

static size_t peak_memory(const struct instance *node)
{
    const char *status = (const char *)test_read(test_format("/proc/%d/status", node->pid)).data;
    return strtoul(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL, 10) * KIB;
}

static void expect_within_limit(const char *script, const char *pattern)
{
    struct served served = served_start(test_format("--script-max-memory %zu", LIMIT));
    size_t before = peak_memory(served.node);
    expect(served.client, test_format("EVAL \"%s\" 0", script), pattern);
    size_t growth = peak_memory(served.node) - before;
    served_finish(served);
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    growth /= 8; /* they keep what is freed, and shadow all of it */
#endif
    /* The allocator has its own overhead. */
    if (growth > LIMIT + LIMIT / 4)
        FAIL("%zu bytes for %s", growth, script);
}

#define SHARED(value) "local s, t = " value ", {} for i = 1, 300 do t[i] = s end "

static void too_much_is_refused_within_the_limit(void **state)
{
    (void)state;
    static const char *const scripts[] = {
        "return #cjson.encode(string.char(127):rep(8e6))",
        SHARED("string.char(127):rep(1e5)") "return #cjson.encode(t)",
        SHARED("('/'):rep(1e5)") "return #cjson.encode(t)",
        SHARED("{[string.char(127):rep(1e5)] = 1}") "return #cjson.encode(t)",
        SHARED("('x'):rep(1e5)") "return #cjson.encode(t)",
        SHARED("('x'):rep(6e6)") "return #cmsgpack.pack(t)",
        SHARED("('x'):rep(6e6)") "return #struct.pack(('s'):rep(300), unpack(t))",
        SHARED("('x'):rep(1e6)") "return redis.call('rpush', 'k', unpack(t))",
        "return #cjson.decode('[' .. ('[[[[1]]]],'):rep(1.1e5) .. '1]')",
        "return #cmsgpack.unpack(string.char(0xdd, 1, 0, 0, 0) .. string.char(0x90):rep(2e6))",
    };
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        expect_within_limit(scripts[i], "error script-max-memory");
}

static void what_fits_is_not_refused(void **state)
{
    (void)state;
    expect_within_limit("local kept = {} for i = 1, 8e4 do kept[i] = {i} end "
                        "for i = 1, 3e5 do local garbage = {i, i, i, i} end return #kept",
                        "80000");
    expect_within_limit("return #cjson.encode(('x'):rep(8e6))", "8000002");
    expect_within_limit("return #cjson.decode(cjson.encode(('[,{'):rep(2e6)))", "6000000");
    expect_within_limit("local item = cjson.encode({id = 1, name = 'x'}) "
                        "return #cjson.decode('[' .. (item .. ','):rep(1e5) .. '1]')",
                        "100001");
}

/* Draws values and settings, and joins what becomes of them. */
static const char encodings[] =
    "local seed, out = tonumber(ARGV[1]), {} "
    "local function below(n) seed = seed * 16807 % 2147483647 return seed % n end "
    "local scalars = {true, false, cjson.null, 0, -1, 0.1, 1e15, 2^53, -1e-300, 1 / 3, 1 / 0, -1 / 0, '', "
    "type} "
    "local function text() local s = '' for i = 1, below(5) do s = s .. string.char(below(256)) end return s "
    "end "
    "local function draw(depth) local kind, t = below(depth < 4 and 7 or 2), {} "
    "  if kind == 0 then return scalars[below(#scalars) + 1] elseif kind == 1 then return text() "
    "  elseif kind == 2 then t[({0, -3, 1.5, 1e12, true, text()})[below(6) + 1]] = draw(depth + 1) "
    "  else for i = 1, below(kind + 3) do t[kind == 3 and below(14) + 1 or i] = draw(depth + 1) end end "
    "  return t end "
    "for i = 1, 3000 do "
    "  if i > 1000 then cjson.encode_max_depth(below(6) + 1) cjson.encode_number_precision(below(14) + 1) "
    "    cjson.encode_sparse_array(below(2) == 0) cjson.encode_invalid_numbers(({true, false, "
    "'null'})[below(3) + 1]) "
    "  end "
    "  out[i] = select(2, pcall(cjson.encode, draw(1))) "
    "end return table.concat(out, string.char(10))";

static void expect_as_the_libraries(void **state, const char *script)
{
    const char *seed = test_format("%u", (unsigned)(test_seed() % INT16_MAX + 1));
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    lua_pushcfunction(lua, luaopen_cjson);
    lua_call(lua, 0, 1);
    lua_setglobal(lua, "cjson");
    assert_int_equal(luaL_dostring(lua, test_format("ARGV = {%s} %s", seed, script)), 0);
    const char *theirs = lua_tostring(lua, -1);
    const char *ours = response_text(ask(served_afresh(state), "EVAL \"%s\" 0 %s", script, seed));
    for (const char *line; (line = test_next_line(&theirs));)
        assert_string_equal(test_next_line(&ours), line);
    assert_null(test_next_line(&ours));
    lua_close(lua);
}

static void json_is_encoded_as_the_library_does(void **state)
{
    expect_as_the_libraries(state, encodings);
}

static void numbers_are_spelled_as_the_libraries_do(void **state)
{
    expect_as_the_libraries(
        state,
        "local seed, out = tonumber(ARGV[1]), {} "
        "local function below(n) seed = seed * 16807 % 2147483647 return seed % n end "
        "local function any(t) return t[below(#t) + 1] end "
        "local function number() local n = 0 for i = 1, below(18) do n = n * 10 + any({below(10), 0, 9}) end "
        "  return any({n, -n}) / 10 ^ any({0, below(24) - 4}) end "
        "local function value() return any({number(), number(), 'x', '12', 'a' .. string.char(0), "
        "('y'):rep(300), true}) end "
        "local parts = {'%d', '%d', '%s', '%s', '%%', 'a', ':', '%5d', '%.3f', string.char(0)} "
        "for i = 1, 4000 do local n, format = number(), '' "
        "  for j = 1, below(4) do format = format .. any(parts) end "
        "  local ok, text = pcall(string.format, format .. any({'', '', '', '%'}), unpack({value(), value(), "
        "value()}, 1, below(4))) "
        "  cjson.encode_number_precision(any({14, below(14) + 1})) "
        "  out[i] = table.concat({tostring(n), cjson.encode(n), "
        "('%.17g'):format(tonumber(('%d'):format(n))), "
        "    tonumber(tostring(n)), (text:gsub('%z', '~'))}, ' ') "
        "end return table.concat(out, string.char(10))");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(too_much_is_refused_within_the_limit),
                                       cmocka_unit_test(what_fits_is_not_refused),
                                       served_test(json_is_encoded_as_the_library_does),
                                       served_test(numbers_are_spelled_as_the_libraries_do)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
