#include "server/script/sandbox_internal.h"

#include "server/script/guards_internal.h"
#include "server/script/json_internal.h"
#include "server/script/lua_numbers_internal.h"
#include "server/script/lua_patterns_internal.h"
#include "server/script/lua_struct_internal.h"
#include "server/script/msgpack_internal.h"
#include "server/script/redis_api_internal.h"

#include <lua-bitop.h>
#include <lua-cjson.h>
#include <lualib.h>

/* In Lua's registry. */
static const char stand_ins[] = "venn.stand-ins";

/* A library that comes from outside gives only the fields named here, whatever its version adds. */
static const struct library {
    const char *name;
    lua_CFunction open;
    const char *fields; /* between spaces; NULL for all */
} libraries[] = {
    {"string", luaopen_string,
     " byte char dump find format gfind gmatch gsub len lower match rep reverse sub upper "},
    {"table", luaopen_table, " concat foreach foreachi getn insert maxn remove sort "},
    {"math", luaopen_math, NULL},
    {"bit", luaopen_bit, " arshift band bnot bor bswap bxor lshift rol ror rshift tobit tohex "},
    {"cjson", luaopen_cjson,
     " _NAME _VERSION decode decode_invalid_numbers decode_max_depth encode encode_invalid_numbers "
     "encode_keep_buffer encode_max_depth encode_number_precision encode_sparse_array null "},
    {"cmsgpack", msgpack_open, NULL},
    {"struct", lua_struct_open, NULL},
    {"redis", redis_api_open, NULL},
};

static const char base_fields[] =
    " _VERSION assert collectgarbage coroutine error gcinfo getmetatable ipairs "
    "next pairs pcall rawequal rawget rawset select setmetatable tonumber "
    "tostring type unpack xpcall ";

static int refuse_write(lua_State *lua)
{
    return luaL_error(lua, "Attempt to modify a readonly table");
}

static int refuse_missing_global(lua_State *lua)
{
    return luaL_error(lua, "Script attempted to access nonexistent global variable '%s'",
                      lua_isstring(lua, 2) ? lua_tostring(lua, 2) : luaL_typename(lua, 2));
}

/* Wraps a function that would write to its first argument whatever the metatable says. */
static int unless_read_only(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    if (!lua_getmetatable(lua, 1))
        return guards_call_original(lua);
    lua_getfield(lua, LUA_REGISTRYINDEX, stand_ins);
    lua_pushvalue(lua, 1);
    lua_rawget(lua, -2);
    if (lua_toboolean(lua, -1))
        return refuse_write(lua);
    lua_pop(lua, 3);
    return guards_call_original(lua);
}

/* Replaces the table on top of the stack with its stand-in. `mask` is the index of what getmetatable gives
 * for it, or 0 for the stand-in itself. */
static void make_read_only(lua_State *lua, int mask)
{
    int table = lua_gettop(lua);
    lua_newtable(lua);
    lua_newtable(lua);
    lua_pushvalue(lua, table);
    lua_setfield(lua, -2, "__index");
    lua_pushcfunction(lua, refuse_write);
    lua_setfield(lua, -2, "__newindex");
    lua_pushvalue(lua, mask ? mask : table + 1);
    lua_setfield(lua, -2, "__metatable");
    lua_setmetatable(lua, -2);
    lua_replace(lua, table);

    lua_getfield(lua, LUA_REGISTRYINDEX, stand_ins);
    lua_pushvalue(lua, table);
    lua_pushboolean(lua, true);
    lua_rawset(lua, -3);
    lua_pop(lua, 1);
}

/* Removes the other fields from the table on top of the stack. */
static void keep_only(lua_State *lua, const char *fields)
{
    int table = lua_gettop(lua);
    for (lua_pushnil(lua); lua_next(lua, table); lua_settop(lua, table + 1)) {
        if (strstr(fields, lua_pushfstring(lua, " %s ", lua_tostring(lua, table + 1))))
            continue;
        lua_pushvalue(lua, table + 1);
        lua_pushnil(lua);
        lua_rawset(lua, table);
    }
}

bool sandbox_compile(lua_State *lua, struct slice source, const char *name)
{
    if (source.size && source.data[0] == LUA_SIGNATURE[0]) {
        lua_pushliteral(lua, "bytecode is not accepted");
        return false;
    }
    return luaL_loadbuffer(lua, (const char *)source.data, source.size, name) == 0;
}

static int load_string(lua_State *lua)
{
    const char *name = luaL_optstring(lua, 2, luaL_checkstring(lua, 1));
    if (sandbox_compile(lua, slice_at(lua, 1), name))
        return 1;
    lua_pushnil(lua);
    lua_insert(lua, -2);
    return 2;
}

static void open_libraries(lua_State *lua)
{
    lua_pushcfunction(lua, luaopen_base);
    lua_call(lua, 0, 1);
    keep_only(lua, base_fields);
    lua_pop(lua, 1);
    for (const struct library *library = libraries; library < libraries + COUNT_OF(libraries); library++) {
        lua_pushcfunction(lua, library->open);
        lua_call(lua, 0, 1);
        if (library->fields)
            keep_only(lua, library->fields);
        lua_setglobal(lua, library->name);
    }
    lua_register(lua, "loadstring", load_string);
    guards_install(lua);
    json_install(lua);
    lua_numbers_install(lua);
    lua_patterns_install(lua);
    guards_wrap(lua, NULL, "rawset", unless_read_only);
    guards_wrap(lua, NULL, "setmetatable", unless_read_only);
    guards_wrap(lua, "table", "insert", unless_read_only);
}

void sandbox_open(lua_State *lua)
{
    lua_pushvalue(lua, LUA_GLOBALSINDEX);
    open_libraries(lua);
    lua_newtable(lua);
    lua_setfield(lua, LUA_REGISTRYINDEX, stand_ins);
    lua_newtable(lua);
    make_read_only(lua, 0);
    int mask = lua_gettop(lua);

    for (lua_pushnil(lua); lua_next(lua, LUA_GLOBALSINDEX); lua_settop(lua, mask + 1)) {
        if (!lua_istable(lua, -1))
            continue;
        make_read_only(lua, mask);
        lua_setglobal(lua, lua_tostring(lua, mask + 1));
    }
    lua_pushliteral(lua, "");
    lua_getmetatable(lua, -1);
    lua_pushvalue(lua, mask);
    lua_setfield(lua, -2, "__metatable");

    lua_pushvalue(lua, LUA_GLOBALSINDEX);
    lua_newtable(lua);
    lua_pushcfunction(lua, refuse_missing_global);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
    make_read_only(lua, mask);
    lua_pushvalue(lua, -1);
    lua_setglobal(lua, "_G");
    lua_replace(lua, LUA_GLOBALSINDEX);
    lua_settop(lua, mask - 1);
}
