#include "server/script/msgpack_internal.h"

#include "server/script/wire_number_internal.h"

#include <float.h>
#include <math.h>

enum {
    PACK_DEPTH_LIMIT = 16, /* a deeper table is packed as nil, as in Redis */
    UNPACK_DEPTH_LIMIT = 1000,
    STACK_PER_LEVEL = 4,
};

/* First bytes. In a run such as TAG_UINT8 to TAG_UINT64, each has a number twice as wide as the last. */
enum tag {
    TAG_SHORT_MAP = 0x80,
    TAG_SHORT_ARRAY = 0x90,
    TAG_SHORT_STRING = 0xa0,
    TAG_NIL = 0xc0,
    TAG_FALSE = 0xc2,
    TAG_TRUE,
    TAG_BINARY8,
    TAG_BINARY32 = 0xc6,
    TAG_FLOAT = 0xca,
    TAG_DOUBLE,
    TAG_UINT8,
    TAG_UINT64 = 0xcf,
    TAG_INT8,
    TAG_INT64 = 0xd3,
    TAG_STRING8 = 0xd9,
    TAG_STRING32 = 0xdb,
    TAG_ARRAY16,
    TAG_ARRAY32,
    TAG_MAP16,
    TAG_MAP32,
    TAG_SHORT_NEGATIVE,
};

static void append_tagged(struct buffer *out, unsigned tag, uint64_t number, unsigned width)
{
    buffer_append_byte(out, (uint8_t)tag);
    while (width--)
        buffer_append_byte(out, (uint8_t)(number >> (8 * width)));
}

/* Takes the first tag of a run, from `width` bytes on, in which `significant` fits. */
static void append_narrowest(struct buffer *out, unsigned tag, unsigned width, uint64_t number,
                             uint64_t significant)
{
    for (; width < sizeof number && significant >> (8 * width); width *= 2)
        tag++;
    append_tagged(out, tag, number, width);
}

static void pack_count(struct buffer *out, size_t count, enum tag short_tag, size_t short_limit, enum tag tag)
{
    if (count < short_limit)
        buffer_append_byte(out, (uint8_t)(short_tag + count));
    else
        append_narrowest(out, tag, tag == TAG_STRING8 ? 1 : 2, count, count);
}

static void pack_number(struct buffer *out, double number)
{
    if (fabs(number) < 0x1p63 && number == trunc(number)) {
        uint64_t bits = (uint64_t)(int64_t)number;
        if (number >= (int8_t)TAG_SHORT_NEGATIVE && number < TAG_SHORT_MAP)
            buffer_append_byte(out, (uint8_t)bits);
        else if (number > 0)
            append_narrowest(out, TAG_UINT8, 1, bits, bits);
        else
            append_narrowest(out, TAG_INT8, 1, bits, ~bits << 1);
    } else if (isinf(number) || (fabs(number) <= FLT_MAX && (float)number == number)) {
        append_tagged(out, TAG_FLOAT, load_u32(&(float){(float)number}), sizeof(float));
    } else {
        append_tagged(out, TAG_DOUBLE, load_u64(&number), sizeof number);
    }
}

static void pack_and_pop(lua_State *lua, struct buffer *out, int depth);

/* A table whose keys are 1 to n is an array. */
static void pack_table(lua_State *lua, struct buffer *out, int depth)
{
    luaL_checkstack(lua, STACK_PER_LEVEL, "too many values");
    size_t count = 0;
    double highest = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1), count++) {
        double key = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
        highest = key >= 1 && key == trunc(key) ? fmax(highest, key) : INFINITY;
    }
    if (highest == (double)count) {
        pack_count(out, count, TAG_SHORT_ARRAY, TAG_SHORT_STRING - TAG_SHORT_ARRAY, TAG_ARRAY16);
        for (int i = 1; i <= (int)count; i++) {
            lua_rawgeti(lua, -1, i);
            pack_and_pop(lua, out, depth + 1);
        }
        return;
    }
    pack_count(out, count, TAG_SHORT_MAP, TAG_SHORT_ARRAY - TAG_SHORT_MAP, TAG_MAP16);
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        pack_and_pop(lua, out, depth + 1);
        pack_and_pop(lua, out, depth + 1);
    }
}

static void pack_and_pop(lua_State *lua, struct buffer *out, int depth)
{
    interpreter_spend(lua, CALL_WORK);
    int type = lua_type(lua, -1);
    interpreter_check_scratch(lua, type == LUA_TSTRING ? lua_objlen(lua, -1) : 0);
    if (type == LUA_TSTRING) {
        pack_count(out, lua_objlen(lua, -1), TAG_SHORT_STRING, TAG_NIL - TAG_SHORT_STRING, TAG_STRING8);
        buffer_append(out, slice_at(lua, -1));
    } else if (type == LUA_TNUMBER) {
        pack_number(out, lua_tonumber(lua, -1));
    } else if (type == LUA_TBOOLEAN) {
        buffer_append_byte(out, lua_toboolean(lua, -1) ? TAG_TRUE : TAG_FALSE);
    } else if (type == LUA_TTABLE && depth < PACK_DEPTH_LIMIT) {
        pack_table(lua, out, depth);
    } else {
        buffer_append_byte(out, TAG_NIL);
    }
    lua_pop(lua, 1);
}

static int pack(lua_State *lua)
{
    luaL_argcheck(lua, lua_gettop(lua) > 0, 0, "MessagePack pack needs input.");
    struct buffer *out = &scripting_of(lua)->scratch;
    out->size = 0;
    for (int index = 1; index <= lua_gettop(lua); index++) {
        lua_pushvalue(lua, index);
        pack_and_pop(lua, out, 0);
    }
    interpreter_push_scratch(lua);
    return 1;
}

static struct slice take(lua_State *lua, struct reader *reader, uint64_t size)
{
    struct slice bytes = read_bytes(reader, size);
    if (reader->failed)
        luaL_error(lua, "Missing bytes in input.");
    return bytes;
}

static uint64_t take_number(lua_State *lua, struct reader *reader, unsigned width)
{
    struct slice bytes = take(lua, reader, width);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | bytes.data[i];
    return number;
}

static void unpack_value(lua_State *lua, struct reader *reader, int depth);

static void unpack_table(lua_State *lua, struct reader *reader, uint64_t count, bool has_keys, int depth)
{
    lua_newtable(lua);
    for (uint64_t i = 1; i <= count; i++) {
        if (has_keys)
            unpack_value(lua, reader, depth + 1);
        else
            lua_pushnumber(lua, (double)i);
        unpack_value(lua, reader, depth + 1);
        lua_rawset(lua, -3);
    }
}

static double take_scalar(lua_State *lua, struct reader *reader, unsigned tag)
{
    if (tag < TAG_UINT8) {
        unsigned width = tag == TAG_FLOAT ? sizeof(float) : sizeof(double);
        return float_of_bits(take_number(lua, reader, width), width);
    }
    unsigned width = 1U << (tag - (tag < TAG_INT8 ? TAG_UINT8 : TAG_INT8));
    uint64_t bits = take_number(lua, reader, width);
    return tag < TAG_INT8 ? (double)bits : (double)sign_extended(bits, width);
}

static void unpack_value(lua_State *lua, struct reader *reader, int depth)
{
    if (depth > UNPACK_DEPTH_LIMIT)
        luaL_error(lua, "Too deeply nested input.");
    luaL_checkstack(lua, STACK_PER_LEVEL, "too many values");
    unsigned tag = (unsigned)take_number(lua, reader, 1);
    if (tag < TAG_SHORT_MAP || tag >= TAG_SHORT_NEGATIVE)
        lua_pushnumber(lua, (int8_t)tag);
    else if (tag < TAG_SHORT_ARRAY)
        unpack_table(lua, reader, tag - TAG_SHORT_MAP, true, depth);
    else if (tag < TAG_SHORT_STRING)
        unpack_table(lua, reader, tag - TAG_SHORT_ARRAY, false, depth);
    else if (tag < TAG_NIL)
        push_slice(lua, take(lua, reader, tag - TAG_SHORT_STRING));
    else if (tag == TAG_NIL)
        lua_pushnil(lua);
    else if (tag == TAG_FALSE || tag == TAG_TRUE)
        lua_pushboolean(lua, tag == TAG_TRUE);
    else if (tag >= TAG_BINARY8 && tag <= TAG_BINARY32)
        push_slice(lua, take(lua, reader, take_number(lua, reader, 1U << (tag - TAG_BINARY8))));
    else if (tag >= TAG_FLOAT && tag <= TAG_INT64)
        lua_pushnumber(lua, take_scalar(lua, reader, tag));
    else if (tag >= TAG_STRING8 && tag <= TAG_STRING32)
        push_slice(lua, take(lua, reader, take_number(lua, reader, 1U << (tag - TAG_STRING8))));
    else if (tag >= TAG_ARRAY16)
        unpack_table(lua, reader, take_number(lua, reader, tag % 2 ? 4 : 2), tag >= TAG_MAP16, depth);
    else
        luaL_error(lua, "Bad data format in input.");
}

static int unpack(lua_State *lua)
{
    luaL_checkstring(lua, 1);
    lua_settop(lua, 1);
    struct reader reader = reader_of(slice_at(lua, 1));
    while (reader.rest.size)
        unpack_value(lua, &reader, 0);
    return lua_gettop(lua) - 1;
}

/* Gives the offset of what is left, or -1 for nothing, and then up to `limit` values. */
static int unpack_some(lua_State *lua, lua_Integer limit, lua_Integer offset)
{
    struct slice input = slice_at(lua, 1);
    if (offset < 0 || limit < 0)
        return luaL_error(lua, "Invalid request to unpack with offset of %f and limit of %f.", (double)offset,
                          (double)limit);
    if ((size_t)offset > input.size)
        return luaL_error(lua, "Start offset %f greater than input length %f.", (double)offset,
                          (double)input.size);
    lua_settop(lua, 1);
    lua_pushnil(lua);
    struct reader reader = reader_of(slice_of(input.data + offset, input.size - (size_t)offset));
    for (; limit > 0 && reader.rest.size; limit--)
        unpack_value(lua, &reader, 0);
    lua_pushinteger(lua, reader.rest.size ? (lua_Integer)(input.size - reader.rest.size) : -1);
    lua_replace(lua, 2);
    return lua_gettop(lua) - 1;
}

static int unpack_one(lua_State *lua)
{
    luaL_checkstring(lua, 1);
    return unpack_some(lua, 1, luaL_optinteger(lua, 2, 0));
}

static int unpack_limit(lua_State *lua)
{
    luaL_checkstring(lua, 1);
    lua_Integer limit = luaL_checkinteger(lua, 2);
    return unpack_some(lua, limit, luaL_optinteger(lua, 3, 0));
}

int msgpack_open(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"pack", pack}, {"unpack", unpack}, {"unpack_one", unpack_one}, {"unpack_limit", unpack_limit}, {0}};
    lua_newtable(lua);
    luaL_register(lua, NULL, functions);
    return 1;
}
