#include "server/script/json.h"

#include "server/script/guards.h"

enum {
    JSON_DEPTH_LIMIT = 1000,
    JSON_SCALAR_SIZE = 24,
    JSON_ESCAPE_SIZE = 6, /* \u0001 */
    JSON_VALUE_MEMORY = 48,
};

/* In Lua's registry: a table from each of cjson's own setters to its first value. */
static const char first_settings[] = "venn.json-settings";

/* Takes the size that the value on top of the stack would have as JSON from `room`, roughly. */
static void spend_json_size(lua_State *lua, int depth, int64_t *room)
{
    interpreter_spend(lua, CALL_WORK);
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

/* A greater depth would overflow the C stack, and a sparser array would escape the estimate of its size. */
static int guard_setting(lua_State *lua)
{
    luaL_argcheck(lua, lua_gettop(lua) <= 1, 2, "found too many arguments");
    luaL_argcheck(lua, lua_tonumber(lua, 1) <= JSON_DEPTH_LIMIT, 1, "out of range");
    scripting_of(lua)->run.json_configured = true;
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
    return lua_gettop(lua);
}

void json_install(lua_State *lua)
{
    static const char *const setters[] = {
        "decode_invalid_numbers", "decode_max_depth",        "encode_invalid_numbers", "encode_keep_buffer",
        "encode_max_depth",       "encode_number_precision", "encode_sparse_array",
    };
    lua_getglobal(lua, "cjson");
    lua_newtable(lua);
    for (size_t i = 0; i < COUNT_OF(setters); i++) {
        lua_getfield(lua, -2, setters[i]);
        lua_pushvalue(lua, -1);
        lua_call(lua, 0, 1);
        lua_rawset(lua, -3);
        guards_wrap(lua, "cjson", setters[i], guard_setting);
    }
    lua_setfield(lua, LUA_REGISTRYINDEX, first_settings);
    lua_pop(lua, 1);
    guards_wrap(lua, "cjson", "encode", guard_encode);
    guards_wrap(lua, "cjson", "decode", guard_decode);
}

void json_restore_settings(lua_State *lua)
{
    lua_getfield(lua, LUA_REGISTRYINDEX, first_settings);
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        lua_insert(lua, -2);
        lua_call(lua, 1, 0);
    }
    lua_pop(lua, 1);
}
