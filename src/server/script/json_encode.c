#include "server/script/json_encode_internal.h"

#include "base/bytes.h"
#include "server/script/lua_numbers_internal.h"

#include <limits.h>
#include <math.h>

enum {
    /* An array is too sparse if it is longer than the first, and than its elements times the second. */
    SPARSE_LENGTH = 10,
    SPARSE_RATIO = 2,
    STACK_PER_LEVEL = 3,
};

enum invalid_numbers {
    INVALID_REFUSED,
    INVALID_SPELLED,
    INVALID_AS_NULL,
};

struct encoder {
    lua_State *lua;
    struct buffer *out; /* the scratch buffer */
    int depth_limit;
    int precision;
    enum invalid_numbers invalid_numbers;
    bool sparse_as_object;
};

static inline void put(const struct encoder *encoder, struct slice text)
{
    if (text.size >= encoder->out->capacity - encoder->out->size)
        interpreter_check_scratch(encoder->lua, text.size);
    short_copy(buffer_extend(encoder->out, text.size), text);
}

static void refuse(const struct encoder *encoder, int index, const char *why)
{
    luaL_error(encoder->lua, "Cannot serialise %s: %s", luaL_typename(encoder->lua, index), why);
}

static void put_escape(const struct encoder *encoder, uint8_t byte)
{
    static const char named[] = "\"\\/\b\f\n\r\t", names[] = "\"\\/bfnrt", digits[] = "0123456789abcdef";
    const char *found = memchr(named, byte, sizeof named - 1);
    char escape[] = {'\\', 'u', '0', '0', digits[byte / 16], digits[byte % 16]};
    if (found)
        escape[1] = names[found - named];
    put(encoder, slice_of(escape, found ? 2 : sizeof escape));
}

static void put_string(const struct encoder *encoder, int index)
{
    static const bool is_escaped[UINT8_MAX + 1] = {['"'] = true, ['\\'] = true, ['/'] = true, [0x7f] = true};
    struct slice text = slice_at(encoder->lua, index);
    interpreter_spend(encoder->lua, text.size);
    put(encoder, SLICE("\""));
    size_t written = 0;
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = text.data[at];
        if (byte >= ' ' && !is_escaped[byte])
            continue;
        put(encoder, slice_of(text.data + written, at - written));
        put_escape(encoder, byte);
        written = at + 1;
    }
    put(encoder, slice_of(text.data + written, text.size - written));
    put(encoder, SLICE("\""));
}

static void put_number(const struct encoder *encoder, int index)
{
    double number = lua_tonumber(encoder->lua, index);
    uint8_t room[SCORE_TEXT_SIZE];
    if (!isfinite(number) && encoder->invalid_numbers == INVALID_REFUSED)
        refuse(encoder, index, "must not be NaN or Inf");
    if (!isfinite(number) && encoder->invalid_numbers == INVALID_AS_NULL)
        put(encoder, SLICE("null"));
    else if (isnan(number))
        put(encoder, SLICE("nan"));
    else
        put(encoder, lua_number_format(number, encoder->precision, room));
}

/* Of the table on top of the stack, or 0 if it is to be an object. */
static int array_length(const struct encoder *encoder)
{
    lua_State *lua = encoder->lua;
    double length = 0, count = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1), count++) {
        double key = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
        if (key < 1 || key > INT_MAX || key != trunc(key)) {
            lua_pop(lua, 2);
            return 0;
        }
        length = fmax(length, key);
    }
    if (length <= SPARSE_LENGTH || length <= SPARSE_RATIO * count)
        return (int)length;
    if (!encoder->sparse_as_object)
        refuse(encoder, -1, "excessively sparse array");
    return 0;
}

static void put_and_pop(const struct encoder *encoder, int depth);

static void put_key(const struct encoder *encoder, int index)
{
    int type = lua_type(encoder->lua, index);
    if (type == LUA_TSTRING) {
        put_string(encoder, index);
    } else if (type == LUA_TNUMBER) {
        put(encoder, SLICE("\""));
        put_number(encoder, index);
        put(encoder, SLICE("\""));
    } else {
        refuse(encoder, index, "table key must be a number or string");
    }
    put(encoder, SLICE(":"));
}

static void put_table(const struct encoder *encoder, int depth)
{
    lua_State *lua = encoder->lua;
    if (depth > encoder->depth_limit || !lua_checkstack(lua, STACK_PER_LEVEL))
        luaL_error(lua, "Cannot serialise, excessive nesting (%d)", depth);
    int length = array_length(encoder);
    for (int i = 1; i <= length; i++) {
        put(encoder, i == 1 ? SLICE("[") : SLICE(","));
        lua_rawgeti(lua, -1, i);
        put_and_pop(encoder, depth + 1);
    }
    if (length > 0) {
        put(encoder, SLICE("]"));
        return;
    }
    put(encoder, SLICE("{"));
    lua_pushnil(lua);
    for (bool is_first = true; lua_next(lua, -2); is_first = false) {
        put(encoder, is_first ? SLICE("") : SLICE(","));
        put_key(encoder, -2);
        put_and_pop(encoder, depth + 1);
    }
    put(encoder, SLICE("}"));
}

static void put_and_pop(const struct encoder *encoder, int depth)
{
    lua_State *lua = encoder->lua;
    interpreter_spend(lua, CALL_WORK);
    int type = lua_type(lua, -1);
    if (type == LUA_TSTRING)
        put_string(encoder, -1);
    else if (type == LUA_TNUMBER)
        put_number(encoder, -1);
    else if (type == LUA_TBOOLEAN)
        put(encoder, lua_toboolean(lua, -1) ? SLICE("true") : SLICE("false"));
    else if (type == LUA_TTABLE)
        put_table(encoder, depth);
    else if (type == LUA_TNIL || (type == LUA_TLIGHTUSERDATA && !lua_touserdata(lua, -1)))
        put(encoder, SLICE("null"));
    else
        refuse(encoder, -1, "type not supported");
    lua_pop(lua, 1);
}

/* Leaves its value on top of the stack. */
static void ask_setting(lua_State *lua, const char *name)
{
    lua_getglobal(lua, "cjson");
    lua_getfield(lua, -1, name);
    lua_call(lua, 0, 1);
}

static void read_settings(struct encoder *encoder)
{
    lua_State *lua = encoder->lua;
    ask_setting(lua, "encode_max_depth");
    encoder->depth_limit = (int)lua_tointeger(lua, -1);
    ask_setting(lua, "encode_number_precision");
    encoder->precision = (int)lua_tointeger(lua, -1);
    ask_setting(lua, "encode_sparse_array");
    encoder->sparse_as_object = lua_toboolean(lua, -1);
    ask_setting(lua, "encode_invalid_numbers");
    if (lua_toboolean(lua, -1))
        encoder->invalid_numbers = lua_isboolean(lua, -1) ? INVALID_SPELLED : INVALID_AS_NULL;
    lua_settop(lua, 1);
}

int json_encode(lua_State *lua)
{
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    struct encoder encoder = {.lua = lua,
                              .out = &scripting_of(lua)->scratch,
                              .depth_limit = JSON_DEPTH_LIMIT,
                              .precision = LUA_PRECISION};
    if (scripting_of(lua)->run.json_configured)
        read_settings(&encoder);
    encoder.out->size = 0;
    put_and_pop(&encoder, 1);
    interpreter_push_scratch(lua);
    return 1;
}
