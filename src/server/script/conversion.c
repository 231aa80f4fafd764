#include "server/script/conversion_internal.h"

#include "base/number.h"
#include "base/require.h"

#include <math.h>
#include <stdlib.h>

enum {
    DEPTH_LIMIT = 1000,
    STACK_PER_LEVEL = 6,
    FORMAT_SIZE = 3, /* of a verbatim string's "txt" */
};

/* From a reply to Lua. */

static inline void push_next(lua_State *lua, struct slice *rest);

/* Takes `size` bytes and the line break after them. */
static struct slice take_line(struct slice *rest, size_t size)
{
    REQUIRE(size + 2 <= rest->size);
    struct slice line = slice_of(rest->data, size);
    *rest = slice_of(rest->data + size + 2, rest->size - size - 2);
    return line;
}

static void push_aggregate(lua_State *lua, uint8_t kind, int count, struct slice *rest)
{
    luaL_checkstack(lua, STACK_PER_LEVEL, "the reply is nested too deeply");
    lua_createtable(lua, kind == '*' ? count : 0, kind == '*' ? 0 : count);
    for (int i = 1; i <= count; i++) {
        push_next(lua, rest);
        if (kind == '*') {
            lua_rawseti(lua, -2, i);
            continue;
        }
        if (kind == '%')
            push_next(lua, rest);
        else
            lua_pushboolean(lua, true);
        lua_rawset(lua, -3);
    }
    if (kind != '*')
        tag_value(lua, kind == '%' ? "map" : "set");
}

static void push_verbatim(lua_State *lua, struct slice text)
{
    push_tagged_text(lua, "format", slice_of(text.data, FORMAT_SIZE));
    push_slice(lua, slice_of(text.data + FORMAT_SIZE + 1, text.size - FORMAT_SIZE - 1));
    lua_setfield(lua, -2, "string");
    tag_value(lua, "verbatim_string");
}

/* Takes the rest of a line that holds a length or an integer. */
static inline int64_t take_number(struct slice *rest)
{
    bool is_negative = rest->data[0] == '-';
    uint64_t magnitude = 0;
    size_t size = is_negative;
    for (; rest->data[size] != '\r'; size++)
        magnitude = 10 * magnitude + rest->data[size] - '0';
    take_line(rest, size);
    return (int64_t)(is_negative ? 0 - magnitude : magnitude);
}

static void push_line(lua_State *lua, uint8_t kind, struct slice *rest)
{
    const uint8_t *end = memchr(rest->data, '\r', rest->size);
    REQUIRE(end);
    struct slice line = take_line(rest, (size_t)(end - rest->data));
    if (kind == '_') {
        lua_pushnil(lua);
    } else if (kind == ',') {
        lua_pushnumber(lua, strtod((const char *)line.data, NULL)); /* the line break ends it */
        tag_value(lua, "double");
    } else {
        push_tagged_text(lua, kind == '+' ? "ok" : "err", line);
    }
}

static inline void push_next(lua_State *lua, struct slice *rest)
{
    REQUIRE(rest->size > 2);
    uint8_t kind = rest->data[0];
    *rest = slice_of(rest->data + 1, rest->size - 1);
    if (kind == '+' || kind == '-' || kind == '_' || kind == ',') {
        push_line(lua, kind, rest);
        return;
    }
    int64_t number = take_number(rest);
    if (kind == ':')
        lua_pushnumber(lua, (double)number);
    else if (number < 0)
        lua_pushboolean(lua, false);
    else if (kind == '$')
        push_slice(lua, take_line(rest, (size_t)number));
    else if (kind == '=')
        push_verbatim(lua, take_line(rest, (size_t)number));
    else
        push_aggregate(lua, kind, (int)number, rest);
}

void push_reply(lua_State *lua, struct slice reply)
{
    push_next(lua, &reply);
}

/* From Lua to a reply. Each function writes the value on top of the stack, and may leave more above it. */

struct writer {
    struct reply *reply;
    struct scripting *scripting;
    lua_State *lua;
    bool script_resp3;
    int depth;
};

/* The fields that make a table something other than an array. */
enum tag {
    TAG_ERROR,
    TAG_STATUS,
    TAG_DOUBLE,
    TAG_BIG_NUMBER,
    TAG_VERBATIM,
    TAG_MAP,
    TAG_SET,
    TAG_COUNT,
};

void conversion_open(lua_State *lua)
{
    static const char *const names[TAG_COUNT] = {"err", "ok", "double", "big_number", "verbatim_string",
                                                 "map", "set"};
    REQUIRE(lua_gettop(lua) + 1 == SLOT_REPLY_TAGS && lua_checkstack(lua, TAG_COUNT + LUA_MINSTACK));
    for (size_t i = 0; i < TAG_COUNT; i++)
        lua_pushstring(lua, names[i]);
}

static void write_and_pop(struct writer *writer);

/* A table that holds another many times can make a small value take for ever to write. */
static bool goes_on(const struct writer *writer)
{
    struct scripting *scripting = writer->scripting;
    scripting->run.work += CALL_WORK;
    if (scripting->run.work >= WORK_PER_CHECK)
        interpreter_poll(scripting);
    return !writer->reply->overflowed && !scripting->run.killed;
}

/* A status, error or big number: the text must stay one line. */
static void write_line(struct reply *reply, struct slice prefix, struct slice text)
{
    reply_raw(reply, prefix);
    size_t start = reply->out->size;
    reply_raw(reply, text);
    for (size_t at = start; at < reply->out->size; at++)
        if (reply->out->data[at] == '\r' || reply->out->data[at] == '\n')
            reply->out->data[at] = ' ';
    reply_raw(reply, SLICE("\r\n"));
}

static void write_verbatim(struct writer *writer)
{
    lua_State *lua = writer->lua;
    struct slice format = slice_at(lua, -2), text = slice_at(lua, -1);
    if (!writer->reply->resp3) {
        reply_bulk(writer->reply, text);
        return;
    }
    uint8_t digits[INTEGER_TEXT_SIZE], prefix[] = "   :";
    write_line(writer->reply, SLICE("="), integer_format((int64_t)text.size + FORMAT_SIZE + 1, digits));
    slice_copy(prefix, slice_of(format.data, MIN(format.size, FORMAT_SIZE)));
    reply_raw(writer->reply, slice_of(prefix, FORMAT_SIZE + 1));
    reply_raw(writer->reply, text);
    reply_bulk_end(writer->reply);
}

static void write_members(struct writer *writer, bool with_values)
{
    lua_State *lua = writer->lua;
    uint64_t count = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1))
        count++;
    (with_values ? reply_map : reply_set)(writer->reply, count);
    for (lua_pushnil(lua); goes_on(writer) && lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        write_and_pop(writer);
        if (with_values)
            write_and_pop(writer);
        else
            lua_pop(lua, 1);
    }
}

/* Gives the array whose header lies between the two marks a lower count. */
static void shorten_array(struct writer *writer, size_t header, size_t elements, size_t count)
{
    struct buffer *out = writer->reply->out;
    writer->scripting->run.work += out->size - elements;
    memmove(out->data + header, out->data + elements, out->size - elements);
    out->size -= elements - header;
    reply_array_at(writer->reply, header, count);
}

/* An array ends at its first nil, which is seldom before Lua's length. */
static void write_array(struct writer *writer, int table)
{
    lua_State *lua = writer->lua;
    size_t length = lua_objlen(lua, table), header = reply_mark(writer->reply);
    reply_array(writer->reply, length);
    size_t elements = reply_mark(writer->reply);
    for (size_t count = 0; count < length && goes_on(writer); count++) {
        lua_rawgeti(lua, table, (int)count + 1);
        if (lua_isnil(lua, -1)) {
            shorten_array(writer, header, elements, count);
            return;
        }
        write_and_pop(writer);
    }
}

/* Leaves the field alone above the table. */
static bool has_tag(lua_State *lua, int table, enum tag tag, int type)
{
    lua_settop(lua, table);
    lua_pushvalue(lua, SLOT_REPLY_TAGS + (int)tag);
    lua_rawget(lua, table);
    return lua_type(lua, -1) == type;
}

static void write_table(struct writer *writer, int table)
{
    lua_State *lua = writer->lua;
    struct reply *reply = writer->reply;
    if (has_tag(lua, table, TAG_ERROR, LUA_TSTRING))
        write_line(reply, SLICE("-"), slice_at(lua, -1));
    else if (has_tag(lua, table, TAG_STATUS, LUA_TSTRING))
        write_line(reply, SLICE("+"), slice_at(lua, -1));
    else if (has_tag(lua, table, TAG_DOUBLE, LUA_TNUMBER))
        reply_double(reply, lua_tonumber(lua, -1));
    else if (has_tag(lua, table, TAG_BIG_NUMBER, LUA_TSTRING))
        reply->resp3 ? write_line(reply, SLICE("("), slice_at(lua, -1))
                     : reply_bulk(reply, slice_at(lua, -1));
    else if (has_tag(lua, table, TAG_VERBATIM, LUA_TTABLE) && push_field(lua, -1, "format") == LUA_TSTRING &&
             push_field(lua, -2, "string") == LUA_TSTRING)
        write_verbatim(writer);
    else if (has_tag(lua, table, TAG_MAP, LUA_TTABLE))
        write_members(writer, true);
    else if (has_tag(lua, table, TAG_SET, LUA_TTABLE))
        write_members(writer, false);
    else
        write_array(writer, table);
}

static void write_boolean(struct writer *writer, bool value)
{
    if (writer->script_resp3 && writer->reply->resp3)
        reply_raw(writer->reply, value ? SLICE("#t\r\n") : SLICE("#f\r\n"));
    else if (value || writer->script_resp3)
        reply_integer(writer->reply, value);
    else
        reply_null(writer->reply);
}

/* Drops the fraction. What does not fit becomes the lowest integer, as in Redis on x86. */
static int64_t to_integer(double number)
{
    return fabs(number) < 0x1p63 ? (int64_t)number : INT64_MIN;
}

static void write_nested(struct writer *writer)
{
    int table = lua_gettop(writer->lua);
    if (++writer->depth > DEPTH_LIMIT || !lua_checkstack(writer->lua, STACK_PER_LEVEL))
        reply_error(writer->reply, "ERR reached lua stack limit");
    else
        write_table(writer, table);
    writer->depth--;
    lua_settop(writer->lua, table);
}

static void write_and_pop(struct writer *writer)
{
    lua_State *lua = writer->lua;
    int type = lua_type(lua, -1);
    if (type == LUA_TSTRING)
        reply_bulk(writer->reply, slice_at(lua, -1));
    else if (type == LUA_TNUMBER)
        reply_integer(writer->reply, to_integer(lua_tonumber(lua, -1)));
    else if (type == LUA_TBOOLEAN)
        write_boolean(writer, lua_toboolean(lua, -1));
    else if (type == LUA_TTABLE)
        write_nested(writer);
    else
        reply_null(writer->reply);
    lua_pop(lua, 1);
}

void reply_from_lua(struct reply *reply, lua_State *lua, bool script_resp3)
{
    write_and_pop(&(struct writer){reply, scripting_of(lua), lua, script_resp3, .depth = 0});
}
