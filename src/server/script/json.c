#include "server/script/json_internal.h"

#include "server/script/guards_internal.h"
#include "server/script/json_encode_internal.h"
#include "server/script/json_memory_internal.h"

#include <limits.h>

/* In Lua's registry: a table from each of cjson's own setters to its first value. */
static const char first_settings[] = "venn.json-settings";

/* cjson would leak its buffer if an allocation failed, so the memory is told beforehand and it runs without
 * the limit. It counts the text's bytes in an int. */
static int guard_decode(lua_State *lua)
{
    luaL_checkstring(lua, 1);
    struct slice text = slice_at(lua, 1);
    struct scripting *scripting = scripting_of(lua);
    size_t limit = scripting->memory_limit;
    bool surely_fits = scripting->memory + text.size * JSON_MEMORY_PER_BYTE <= limit;
    if (text.size >= INT_MAX || !(surely_fits || interpreter_has_room(lua, json_decoding_memory(text))))
        return luaL_error(lua, "Cannot decode, larger than script-max-memory");
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    scripting->memory_limit = SIZE_MAX;
    int outcome = lua_pcall(lua, lua_gettop(lua) - 1, 1, 0);
    scripting->memory_limit = limit;
    return outcome == 0 ? 1 : luaL_error(lua, "%s", lua_tostring(lua, -1));
}

/* A greater depth would overflow the C stack, and the encoder has one measure of sparseness. */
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
    guards_wrap(lua, "cjson", "encode", json_encode);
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
