/* Scripts, against the real server. */
#include "tests/support/servers.h"

#define expect_script(client, script, pattern) expect(client, test_format("EVAL \"%s\" 0", script), pattern)

/* Each gives the same reply here as in Redis, whichever protocol the client and the script speak. */
static const char *const like_redis[] = {
    "return {1, 2.9, -2.9, 'a', true, false, {{}}, nil, 'unreached'}",
    "return {KEYS, ARGV}",
    "return {{nil, 1}, {1, 2, 3, 4, 5, 6, 7, 8, 9, nil, 11, 12}, {{'a', nil, 'b'}, nil, 'c'}, [9] = 9}",
    "return {{unpack({1, 2, 3}, 2)}, {unpack({1, 2, 3}, 1.9, 2.9)}}",
    "return {{unpack({1}, 3, 1)}, {unpack({[0] = 7}, -0.5, 0)}}",
    "return {redis.call('incrby', 'n', -2^53), redis.call('del', 'n'), redis.call('echo', '')}",
    "return {{ok = 'a b'}, {err = 'MINE oops'}, {double = 1.5}, {big_number = '123'}}",
    "return {{map = {a = 1}}, {set = {b = true}}, {verbatim_string = {format = 'md', string = 'x'}}}",
    "return {redis.call('sadd', KEYS[1], 1, 2.5, 1e15), redis.call('sismember', KEYS[1], '2.5')}",
    "redis.call('zadd', 'z', 1.5, 'a') return redis.call('zrange', 'z', 0, -1, 'withscores')",
    "redis.call('hset', 'h', 'f', 'v') return {redis.call('hgetall', 'h'), redis.call('sinter', 'none')}",
    "return {type(redis.call('get', 'none')), redis.call('set', 'k', 'v')}",
    "return redis.call('incr', 'h')",
    "return redis.pcall('incr', 'h')",
    "return {pcall(redis.call, 'incr', 'h')}",
    "return redis.call()",
    "return redis.call('nonsense')",
    "return redis.call('get')",
    "return redis.call('multi')",
    "return redis.call('get', {})",
    "return {redis.status_reply('FINE'), redis.error_reply('lone'), redis.error_reply('-MY own')}",
    "return redis.sha1hex('')",
    "error('plain')",
    "error({err = 'CODE mine'})",
    "return undefined",
    "defined = 1",
    "return +",
    "return {xpcall(function() error('x', 0) end, function(e) return e .. '!' end)}",
    "return {xpcall(function() return 1, 2 end, error)}",
    "return {cjson.encode({a = {1, 'b'}}), cjson.decode('[1, [null]]')[2][1] == cjson.null}",
    "return {bit.band(12, 10), bit.tohex(255, -4), ('x'):rep(3), loadstring('return 4')()}",
    "return cmsgpack.pack({0, 127, 128, 65536, 2^40, -32, -33, -129, -2^31, -2^40})",
    "return cmsgpack.pack(1.5, 0.1, true, {a = {}})",
    "return cmsgpack.pack(('x'):rep(31), ('x'):rep(32), ('x'):rep(256), {('x'):rep(16):byte(1, -1)})",
    "return {cmsgpack.unpack(cmsgpack.pack({-1, -200, 70000, 2.5, ('y'):rep(40)}, {map = {k = false}}))}",
    "return cmsgpack.unpack(string.char(0x92, 1))",
    "return cjson.decode('[1,')",
    "return struct.pack('bBhH>i3<I l', -1, 200, -2, 65535, -3, 2^32 - 1, -2^40)",
    "return struct.pack('!4 bx d >f c2 c0 s', 1, 0.1, 1.5, 'abc', 'de', 'fg')",
    "return {struct.unpack('>i2 Bc0 s !<Id', struct.pack('x>i2 Bc0 s !<Id', -7, 1, 'a', '', 9, 3), 2)}",
    "return {struct.size('!bdh'), pcall(struct.unpack, 'I', 'abc')}",
    "return {pcall(struct.unpack, 'Bc0', 'xy')}",
    "return struct.unpack('s', 'no end')",
    "return struct.pack('q', 1)",
    "return {cmsgpack.unpack_one(cmsgpack.pack(1, 300))}",
    "return {cmsgpack.unpack_limit(cmsgpack.pack(1, 300, 'a', 'b'), 2, 1)}",
    "return {cmsgpack.unpack_limit(cmsgpack.pack(1, 2), 5)}",
    "return cmsgpack.unpack_one('a', 2)",
    "local t = {} for i = 1, 7999 do t[i] = i end return redis.call('rpush', 'l', unpack(t))",
    "local t = {3, 1, 2} table.sort(t) return {t, pcall(table.sort, {1, 'a'})}",
    "return loadstring(string.dump(function() end))()",
    "#!lua flags=no-writes\\nreturn redis.call('publish', 'c', 'm')",
    "#!lua flags=no-writes\\nreturn redis.call('del', 'k')",
    "#!lua flags=odd\\nreturn 1",
    "#!ruby\\nreturn 1",
};

static void replies_are_those_of_redis(void **state)
{
    struct instance *redis = redis_start("");
    struct remote *servers[] = {served_afresh(state), node_connect(redis)};
    for (int mode = 0; mode < 4; mode++) {
        for (size_t i = 0; i < COUNT_OF(like_redis); i++) {
            const char *prefix = mode & 1 && like_redis[i][0] != '#' ? "redis.setresp(3) " : "";
            const char *replies[2];
            const struct response *responses[2];
            for (size_t side = 0; side < 2; side++) {
                struct buffer text = {0};
                ask(servers[side], "HELLO %d", mode & 2 ? 3 : 2);
                responses[side] = ask(servers[side], "EVAL \"%s%s\" 1 key argument", prefix, like_redis[i]);
                response_describe(responses[side], &text);
                replies[side] = test_format("%s", text.data);
                buffer_free(&text);
            }
            if (response_compare(responses[0], responses[1]) != 0)
                FAIL("mode %d: %s\n venn: %s\nredis: %s", mode, like_redis[i], replies[0], replies[1]);
        }
    }
    remote_close(servers[1]);
    node_finish(redis);
}

/* Redis has the runtime's own matcher. The script draws subjects and patterns, well-formed or not. */
static void patterns_match_as_in_redis(void **state)
{
    static const char script[] =
        "local seed, out = tonumber(ARGV[1]), {} "
        "local function below(n) seed = seed * 16807 % 2147483647 return seed % n end "
        "local function draw(parts, most) local s = '' "
        "  for i = 1, below(most) do s = s .. parts[below(#parts) + 1] end return s end "
        "local bytes = {'a', 'a', 'b', 'B', '1', ' ', '(', ')', '-', ']', '^', string.char(0), "
        "string.char(200)} "
        "local parts = {'a', 'a', 'b', '.', '.', '*', '+', '-', '?', '(', ')', '()', '(.)', '(a*)', '^', "
        "'$', '[', "
        "  ']', '[^', '[a-b]', '[%d-]', '[]]', '%', '%a', '%S', '%z', '%Z', '%p', '%u', '%w', '%x', '%c', "
        "'%l', "
        "  '%1', '%2', '%0', '%b()', '%baa', '%b', '%f', '%f[%w]', '%f[%z]', '%(', string.char(0)} "
        "local function all(s, p) local t = {} "
        "  for a, b in s:gmatch(p) do t[#t + 1] = a .. ',' .. tostring(b) end return table.concat(t, ';') "
        "end "
        "local function note(...) local t = {...} "
        "  for i = 1, select('#', ...) do t[i] = tostring(t[i]) end out[#out + 1] = table.concat(t, '|') end "
        "for i = 1, 3000 do local s, p = draw(bytes, 9), draw(parts, 6) "
        "  note(s, p, pcall(string.find, s, p, below(24) - 12, below(8) == 0)) "
        "  note(s, p, pcall(string.match, s, p)) note(s, p, pcall(all, s, p)) "
        "  note(s, p, pcall(string.gsub, s, p, draw({'x', '%0', '%1', '%2', '%%', '%'}, 3), below(9) - 1)) "
        "  note(s, p, pcall(string.gsub, s, p, {a = 1, b = false, B = {}})) "
        "  note(s, p, pcall(string.gsub, s, p, function(a, b) return b end)) "
        "end return out";
    struct instance *redis = redis_start("");
    struct remote *client = served_afresh(state), *oracle = node_connect(redis);
    const char *request = test_format("EVAL \"%s\" 0 %u", script, (unsigned)(test_seed() % INT16_MAX + 1));
    const struct response *ours = ask(client, "%s", request), *theirs = ask(oracle, "%s", request);
    assert_int_equal(ours->count, 18000);
    assert_int_equal(theirs->count, ours->count);
    for (size_t i = 0; i < ours->count; i++)
        if (response_compare(&ours->items[i], &theirs->items[i]) != 0)
            FAIL("result %zu\n venn: %s\nredis: %s", i, response_text(&ours->items[i]),
                 response_text(&theirs->items[i]));
    remote_close(oracle);
    node_finish(redis);
}

static void scripts_are_kept_by_digest(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SCRIPT LOAD 'return 1'", "e0e1f9fabfc9d4800c877a703b823ac0578ff8db");
    for (int i = 0; i < 2500; i++)
        post(client, test_format("EVAL 'return %d + 0' 0", i));
    for (int i = 0; i < 2500; i++)
        assert_int_equal(next_response(client)->integer, i);
    assert_int_equal(info_integer(client, "number_of_cached_scripts"), 1001);
    expect(client, "EVALSHA E0E1F9FABFC9D4800C877A703B823AC0578FF8DB 0", "1");
    expect(client, "SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db ''", "[1, 0]");
    const char *first =
        test_format("%s", response_text(ask(client, "EVAL \"return redis.sha1hex('return 0 + 0')\" 0")));
    expect(client, test_format("SCRIPT EXISTS %s", first), "[0]");
    expect(client, "EVAL 'return 0 + 0' 0", "0");
    expect(client, test_format("EVALSHA %s 0", first), "0");
    /* A long source is not kept. */
    for (int i = 0; i < 4; i++)
        assert_int_equal(ask(client, "EVAL '%*sreturn %d' 0", 40000, "", i % 2)->integer, i % 2);
    expect(client, "SCRIPT FLUSH", "OK");
    assert_int_equal(info_integer(client, "number_of_cached_scripts"), 0);
    assert_in_range(info_integer(client, "used_memory_lua"), 1, 200 * KIB);
    expect(client, "EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 0", "error NOSCRIPT");
    expect(client, "EVAL 'return 1' 2 a", "error greater than number of args");
    expect(client, "EVAL 'return 1' -1", "error negative");
    expect(client, "EVAL_RO \"return redis.call('del', 'a')\" 0", "error not allowed from read-only");
}

static void a_script_is_one_durable_record(void **state)
{
    struct served *served = *state;
    struct remote *client = served_afresh(state);
    int64_t lsn = info_integer(client, "log_last_lsn");
    expect_script(client,
                  "for i = 1, 100 do redis.call('sadd', 's', 2^53 - i) end redis.call('spop', 's', 40) "
                  "redis.call('select', 1) redis.call('set', 'k', 2^53 - 1) error('late')",
                  "error late");
    assert_int_equal(info_integer(client, "log_last_lsn"), lsn + 1);
    expect(client, "SCARD s", "60");
    node_crash_and_restart(served->node, &served->client);
    expect(served->client, "SCARD s", "60");
    expect(served->client, "SELECT 1", "OK");
    expect(served->client, "GET k", "'9007199254740991'");
}

static void a_script_reaches_nothing_outside(void **state)
{
    struct remote *client = served_afresh(state);
    static const char *const missing[] = {"io",      "os",       "package", "require",  "module",
                                          "debug",   "dofile",   "load",    "loadfile", "getfenv",
                                          "setfenv", "newproxy", "print"};
    for (size_t i = 0; i < COUNT_OF(missing); i++)
        expect_script(client, test_format("return %s", missing[i]), "error nonexistent global");
    expect_script(client, "return select(2, loadstring(string.dump(function() end)))",
                  "'bytecode is not accepted'");
    expect(client, "EVAL '\\x1bLuaQ' 0", "error bytecode is not accepted");
    expect_script(client, "return redis.call('config', 'get', 'requirepass')",
                  "error not allowed from script");
}

static void a_script_leaves_nothing_behind(void **state)
{
    struct remote *client = served_afresh(state);
    static const char *const changes[] = {
        "_G.x = 1",
        "redis = nil",
        "redis.call = nil",
        "rawset(_G, 'x', 1)",
        "rawset(string, 'x', 1)",
        "table.insert(math, 1)",
        "setmetatable(_G, {})",
        "getmetatable(_G).__index = {}",
        "getmetatable('').__index = {}",
        "rawset(getmetatable(cjson), 'x', 1)",
        "loadstring('x = 1')()",
        "coroutine.wrap(function() x = 1 end)()",
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        expect_script(client, changes[i], "error Attempt to modify a readonly table");
    expect_script(
        client,
        "cjson.encode_keep_buffer(false) cjson.encode_invalid_numbers(true) cjson.encode_max_depth(1) "
        "return {cjson.encode(1 / 0), (pcall(cjson.encode, {{}}))}",
        "[*, null]");
    expect_script(client, "return {cjson.encode({{}}), (pcall(cjson.encode, 1 / 0))}", "['[{}]', null]");
    expect_script(client, "cjson.decode_max_depth(1e6)", "error out of range");
    expect_script(client, "cjson.encode_sparse_array(false, 0)", "error too many arguments");
    expect_script(client, "collectgarbage('stop')", "error invalid option");
    expect_script(client, "KEYS.x = 1 redis.setresp(3)", "null");
    expect_script(client, "return {type(KEYS.x), type(redis.call('get', 'none'))}", "[nil, boolean]");

    const char *seeded = "EVAL 'math.randomseed(7) return math.random(2^50)' 0";
    const char *unseeded = "EVAL 'return math.random(2^50)' 0";
    int64_t first = ask_integer(client, seeded), second = ask_integer(client, unseeded);
    assert_int_equal(ask_integer(client, seeded), first);
    assert_int_not_equal(ask_integer(client, unseeded), second);
}

static void a_script_is_bounded(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "CONFIG SET script-max-memory 4mb", "OK");
    const char *doubled = "local t = {'x'} for i = 1, 60 do t = {t, t} end ";
    expect_script(client, "local t = {} for i = 1, 1e9 do t[i] = i end", "error script-max-memory");
    expect_script(client, "return ('x'):rep(1e9)", "error script-max-memory");
    expect_script(client, test_format("%s return t", doubled), "error script-max-memory");
    expect_script(client, test_format("%s return cjson.encode(t)", doubled), "error script-max-memory");
    expect_script(client, "local t = {} for i = 1, 9 do t[i] = t end cmsgpack.pack(t)",
                  "error script-max-memory");
    expect_script(client, "return cjson.decode('[' .. ('[],'):rep(1e5) .. '1]')", "error script-max-memory");
    expect_script(client, "local t = {} t[1] = t return cjson.encode(t)", "error excessive nesting");
    expect_script(client, "return cmsgpack.unpack(string.char(0x91):rep(5000))", "error nested");
    expect_script(client, "local function f() return 1 + f() end return f()", "error stack overflow");
    expect_script(client, "return ('a'):rep(3e5):match(('a?'):rep(3e5))", "error pattern too complex");
    expect_script(client, "return unpack({}, -2^31, 2^31 - 1)", "error too many results");
    expect_script(client, "return {bit.tohex(255, -2^31), (''):rep(2^31 - 1)}", "['000000FF', '']");
    struct remote *subscriber = node_connect(((struct served *)*state)->node);
    expect(subscriber, "SUBSCRIBE c", "[subscribe, c, 1]");
    expect_script(client, "local m = ('x'):rep(1e5) while true do redis.call('publish', 'c', m) end",
                  "error script-max-memory");
    remote_close(subscriber);
    expect_script(client, "return #('x'):rep(5e5)", "500000");
    assert_true(info_integer(client, "used_memory_lua") < (int64_t)(2 * MIB));
    expect(client, "CONFIG SET script-max-memory 256mb", "OK");
}

/* Many times a table that is empty but slow to walk. */
#define HOLLOW_TABLE                                                                                         \
    "local h, t = {}, {} for i = 1, 1e5 do h[i] = 1 end for i = 1, 1e5 do h[i] = nil end "                   \
    "local m = {map = h} for i = 1, 5e5 do t[i] = m end "

static void a_runaway_can_be_killed_however_it_hides(void **state)
{
    static const char *const runaways[] = {
        "while true do end",
        "while true do pcall(function() while true do redis.call('ping') end end) end",
        "local function spin() while true do end end while true do xpcall(spin, spin) end",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "return ('a'):rep(100):find(('a*'):rep(50) .. 'b')",
        "return ('a'):rep(1e6):gsub('.-b', '')",
        "return ('('):rep(1e6):gmatch('%b()')()",
        "while true do ('a'):rep(1e6):find(('a'):rep(5e5) .. 'b', 1, true) end",
        "local s, t = ('a'):rep(1e6), {} "
        "local u = s .. 'b' for i = 1, 1e5 do t[i] = i % 2 == 0 and s or u end table.sort(t)",
        "local t = {} t[1], t[2] = t, t return t",
        HOLLOW_TABLE "return t",
        HOLLOW_TABLE "return cjson.encode(t)",
        HOLLOW_TABLE "return cmsgpack.pack(t)",
    };
    struct remote *client = served_afresh(state), *other = node_connect(((struct served *)*state)->node);
    expect(other, "CONFIG SET busy-reply-threshold 10", "OK");
    expect(other, "SCRIPT KILL", "error NOTBUSY");
    for (size_t i = 0; i < COUNT_OF(runaways); i++) {
        post(client, test_format("EVAL \"%s\" 0", runaways[i]));
        expect_eventually(other, "GET k", "error BUSY");
        expect(other, "SCRIPT KILL", "OK");
        expect_next(client, "error Script killed by user");
        expect(other, "GET k", "null");
    }
    remote_close(other);
}

static void a_runaway_that_wrote_is_stopped_only_with_the_server(void **state)
{
    struct served *served = *state;
    struct remote *client = served_afresh(state), *other = node_connect(served->node);
    expect(other, "CONFIG SET busy-reply-threshold 10", "OK");
    expect(other, "SADD s before", "1");
    post(client, "EVAL \"redis.call('sadd', 's', 'half') while true do end\" 0");
    expect_eventually(other, "PING", "error BUSY");
    expect(other, "SCRIPT KILL", "error UNKILLABLE");
    expect(other, "SHUTDOWN", "error BUSY");
    post(other, "SHUTDOWN NOSAVE");
    assert_int_equal(node_wait(served->node), 0);
    remote_close(other);

    node_start(served->node);
    other = node_connect(served->node);
    expect(other, "SMEMBERS s", "[before]");
    remote_close(other);
}

static void a_script_may_write_and_flush_in_turn(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client,
           "EVAL \"for i = 1, 1e4 do redis.call('set', 'k', i) redis.call('swapdb', 0, 1) "
           "redis.call('flushall') redis.call('set', 'k', i) redis.call('flushdb') end "
           "return redis.call('incr', 'k')\" 0",
           "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replies_are_those_of_redis),
        cmocka_unit_test(patterns_match_as_in_redis),
        cmocka_unit_test(scripts_are_kept_by_digest),
        cmocka_unit_test(a_script_is_one_durable_record),
        cmocka_unit_test(a_script_reaches_nothing_outside),
        cmocka_unit_test(a_script_leaves_nothing_behind),
        cmocka_unit_test(a_script_is_bounded),
        cmocka_unit_test(a_script_may_write_and_flush_in_turn),
        cmocka_unit_test(a_runaway_can_be_killed_however_it_hides),
        cmocka_unit_test(a_runaway_that_wrote_is_stopped_only_with_the_server),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
