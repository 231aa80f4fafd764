#include "server/script/guards_internal.h"

#include <math.h>

enum {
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

/* Its upvalue is the script's own comparison, or nil. */
static int compare_for_sort(lua_State *lua)
{
    interpreter_spend(lua, CALL_WORK + (lua_type(lua, 1) == LUA_TSTRING ? lua_objlen(lua, 1) : 0));
    if (lua_isnil(lua, lua_upvalueindex(1))) {
        lua_pushboolean(lua, lua_lessthan(lua, 1, 2));
    } else {
        lua_pushvalue(lua, lua_upvalueindex(1));
        lua_insert(lua, 1);
        lua_call(lua, 2, 1);
    }
    return 1;
}

/* The sort can take quadratic time, and runs no hook unless its comparison is written in Lua. */
static int guard_sort(lua_State *lua)
{
    if (lua_gettop(lua) > 0 && (lua_isnoneornil(lua, 2) || lua_iscfunction(lua, 2))) {
        lua_settop(lua, 2);
        lua_pushcclosure(lua, compare_for_sort, 1);
    }
    return guards_call_original(lua);
}

/* Repeating nothing two billion times would take seconds that no hook can interrupt. */
static int guard_repeat(lua_State *lua)
{
    luaL_checkstring(lua, 1);
    luaL_checknumber(lua, 2);
    interpreter_check_time(lua);
    if (lua_objlen(lua, 1))
        return guards_call_original(lua);
    lua_pushliteral(lua, "");
    return 1;
}

/* The library's own count of results overflows. */
static int unpack(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    double first = luaL_optnumber(lua, 2, 1), last = luaL_optnumber(lua, 3, (double)lua_objlen(lua, 1));
    bool fits = fabs(first) < INT32_MAX && fabs(last) < INT32_MAX && last - first < LUAI_MAXCSTACK;
    int count = fits ? (int)MAX((int64_t)last - (int64_t)first + 1, 0) : 0;
    if (!fits || !lua_checkstack(lua, count))
        return luaL_error(lua, "too many results to unpack");
    for (int i = 0; i < count; i++)
        lua_rawgeti(lua, 1, (int)first + i);
    return count;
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
        {"string", "rep", guard_repeat}, {"table", "sort", guard_sort},
        {NULL, "unpack", unpack},        {NULL, "collectgarbage", guard_collect},
        {NULL, "pcall", protected_call}, {NULL, "xpcall", protected_call_with_handler},
        {"math", "random", draw_random}, {"math", "randomseed", seed_random},
        {"bit", "tohex", guard_tohex},
    };
    for (size_t i = 0; i < COUNT_OF(guards); i++)
        guards_wrap(lua, guards[i].library, guards[i].name, guards[i].guard);
}
