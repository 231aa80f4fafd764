#include "server/script/guards.h"

#include <math.h>

enum {
    PATTERN_OPERATOR_LIMIT = 2000,
    JSON_DEPTH_LIMIT = 1000,
    JSON_SCALAR_SIZE = 24,
    JSON_ESCAPE_SIZE = 6, /* \u0001 */
    JSON_VALUE_MEMORY = 48,
    HEX_DIGIT_LIMIT = 8,
};

void guards_wrap(lua_State *lua, const char *library, const char *name, lua_CFunction guard)
{
    if (library)
        lua_getglobal(lua, library);
    else
        lua_pushvalue(lua, LUA_GLOBALSINDEX);
    lua_getfield(lua, -1, name);
    lua_pushcclosure(lua, guard, 1);
    lua_setfield(lua, -2, name);
    lua_pop(lua, 1);
}

int guards_call_original(lua_State *lua)
{
    return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

/* The matcher recurses once for each operator, and Lua 5.1 lets that overflow the C stack. */
static int guard_pattern(lua_State *lua)
{
    size_t operators = 0;
    for (const char *at = luaL_checkstring(lua, 2); *at; at++)
        operators += strchr("?*+-()", *at) != NULL;
    if (operators > PATTERN_OPERATOR_LIMIT)
        return luaL_error(lua, "pattern too complex");
    return guards_call_original(lua);
}

static int guard_find(lua_State *lua)
{
    bool plain = lua_toboolean(lua, 4);
    return plain ? guards_call_original(lua) : guard_pattern(lua);
}

/* Repeating nothing two billion times would take seconds that no hook can interrupt. */
static int guard_repeat(lua_State *lua)
{
    luaL_checkstring(lua, 1);
    luaL_checknumber(lua, 2);
    if (lua_objlen(lua, 1))
        return guards_call_original(lua);
    lua_pushliteral(lua, "");
    return 1;
}

/* The library's own count of results overflows. */
static int guard_unpack(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    double first = luaL_optnumber(lua, 2, 1), last = luaL_optnumber(lua, 3, (double)lua_objlen(lua, 1));
    if (!(fabs(first) < INT32_MAX && fabs(last) < INT32_MAX && last - first < LUAI_MAXCSTACK))
        return luaL_error(lua, "too many results to unpack");
    return guards_call_original(lua);
}

/* The library negates the width, which overflows for the lowest one. */
static int guard_tohex(lua_State *lua)
{
    if (lua_gettop(lua) > 1) {
        lua_pushnumber(lua, fmax(fmin(luaL_checknumber(lua, 2), HEX_DIGIT_LIMIT), -HEX_DIGIT_LIMIT));
        lua_replace(lua, 2);
    }
    return guards_call_original(lua);
}

/* The other options would change how later scripts are collected. */
static int guard_collect(lua_State *lua)
{
    static const char *const options[] = {"collect", "count", "step", NULL};
    luaL_checkoption(lua, 1, "collect", options);
    return guards_call_original(lua);
}

/* Takes the size that the value on top of the stack would have as JSON from `room`, roughly. */
static void spend_json_size(lua_State *lua, int depth, int64_t *room)
{
    *room -= JSON_SCALAR_SIZE;
    if (lua_type(lua, -1) == LUA_TSTRING) {
        struct slice text = slice_at(lua, -1);
        for (size_t i = 0; i < text.size; i++)
            *room -= text.data[i] < ' ' ? JSON_ESCAPE_SIZE : 1;
    }
    if (*room < 0)
        luaL_error(lua, "Cannot serialise, larger than script-max-memory");
    if (!lua_istable(lua, -1))
        return;
    if (depth > JSON_DEPTH_LIMIT)
        luaL_error(lua, "Cannot serialise, excessive nesting (%d)", depth);
    luaL_checkstack(lua, 3, "excessive nesting");
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        spend_json_size(lua, depth + 1, room);
        lua_pop(lua, 1);
        if (lua_type(lua, -1) == LUA_TSTRING)
            spend_json_size(lua, depth + 1, room);
    }
}

/* cjson would leak its buffer if an allocation failed, so its guards estimate the memory beforehand and it
 * runs without the limit. */
static int call_json(lua_State *lua)
{
    struct scripting *scripting = scripting_of(lua);
    size_t limit = scripting->memory_limit;
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    scripting->memory_limit = SIZE_MAX;
    int outcome = lua_pcall(lua, lua_gettop(lua) - 1, 1, 0);
    scripting->memory_limit = limit;
    return outcome == 0 ? 1 : luaL_error(lua, "%s", lua_tostring(lua, -1));
}

/* cjson builds its text outside Lua's allocator, and a table that holds another twice doubles it. */
static int guard_encode(lua_State *lua)
{
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    int64_t room = (int64_t)scripting_of(lua)->memory_limit;
    spend_json_size(lua, 1, &room);
    return call_json(lua);
}

static int guard_decode(lua_State *lua)
{
    const struct scripting *scripting = scripting_of(lua);
    size_t needed = scripting->memory;
    for (const char *at = luaL_checkstring(lua, 1); *at; at++)
        needed += *at == '[' || *at == '{' || *at == ',' ? JSON_VALUE_MEMORY : 1;
    if (needed > scripting->memory_limit)
        return luaL_error(lua, "Cannot decode, larger than script-max-memory");
    return call_json(lua);
}

/* As in Redis, the error of a command arrives as its text. */
static int protected_call(lua_State *lua)
{
    int results = guards_call_original(lua);
    if (!lua_toboolean(lua, 1) && lua_istable(lua, -1)) {
        if (push_field(lua, -1, "err") == LUA_TSTRING)
            lua_replace(lua, -2);
        else
            lua_pop(lua, 1);
    }
    return results;
}

/* Lua would run the handler inside the hook that raised the error, where SCRIPT KILL cannot reach it. Here
 * it runs afterwards, which a script without the debug library cannot tell. */
static int protected_call_with_handler(lua_State *lua)
{
    luaL_checkany(lua, 2);
    lua_settop(lua, 2);
    lua_insert(lua, 1);
    bool succeeded = lua_pcall(lua, 0, LUA_MULTRET, 0) == 0;
    if (succeeded)
        lua_remove(lua, 1);
    else
        lua_pcall(lua, 1, 1, 0);
    luaL_checkstack(lua, 1, "too many results");
    lua_pushboolean(lua, succeeded);
    lua_insert(lua, 1);
    return lua_gettop(lua);
}

/* A seed lasts to the end of its script, so it cannot make another's draws predictable. */
static int seed_random(lua_State *lua)
{
    struct script_run *run = &scripting_of(lua)->run;
    run->random = random_seeded((uint64_t)luaL_checkinteger(lua, 1));
    run->seeded = true;
    return 0;
}

static int draw_random(lua_State *lua)
{
    struct scripting *scripting = scripting_of(lua);
    struct random *random = scripting->run.seeded ? &scripting->run.random : &scripting->random;
    int count = lua_gettop(lua);
    if (count > 2)
        return luaL_error(lua, "wrong number of arguments");
    if (count == 0) {
        lua_pushnumber(lua, (double)random_below(random, UINT64_C(1) << 53) * 0x1p-53);
        return 1;
    }
    lua_Integer least = count == 2 ? luaL_checkinteger(lua, 1) : 1, most = luaL_checkinteger(lua, count);
    luaL_argcheck(lua, least <= most, count, "interval is empty");
    /* No double is the largest integer, so the width cannot wrap to zero. */
    uint64_t offset = random_below(random, (uint64_t)most - (uint64_t)least + 1);
    lua_pushinteger(lua, (lua_Integer)((uint64_t)least + offset));
    return 1;
}

void guards_install(lua_State *lua)
{
    static const struct {
        const char *library, *name;
        lua_CFunction guard;
    } guards[] = {
        {"string", "find", guard_find},      {"string", "match", guard_pattern},
        {"string", "gmatch", guard_pattern}, {"string", "gfind", guard_pattern},
        {"string", "gsub", guard_pattern},   {"string", "rep", guard_repeat},
        {NULL, "unpack", guard_unpack},      {NULL, "collectgarbage", guard_collect},
        {NULL, "pcall", protected_call},     {NULL, "xpcall", protected_call_with_handler},
        {"math", "random", draw_random},     {"math", "randomseed", seed_random},
        {"bit", "tohex", guard_tohex},       {"cjson", "encode", guard_encode},
        {"cjson", "decode", guard_decode},
    };
    for (size_t i = 0; i < COUNT_OF(guards); i++)
        guards_wrap(lua, guards[i].library, guards[i].name, guards[i].guard);
}
