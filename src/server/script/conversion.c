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

static void push_next(lua_State *lua, struct slice *rest);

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

static void push_numbered(lua_State *lua, uint8_t kind, struct slice line, struct slice *rest)
{
    int64_t number;
    REQUIRE(integer_parse(line, &number));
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

static void push_next(lua_State *lua, struct slice *rest)
{
    luaL_checkstack(lua, STACK_PER_LEVEL, "the reply is nested too deeply");
    const uint8_t *end = memchr(rest->data, '\r', rest->size);
    REQUIRE(end);
    struct slice head = take_line(rest, (size_t)(end - rest->data));
    struct slice line = slice_of(head.data + 1, head.size - 1);
    switch (head.data[0]) {
    case '+':
        push_tagged_text(lua, "ok", line);
        break;
    case '-':
        push_tagged_text(lua, "err", line);
        break;
    case '_':
        lua_pushnil(lua);
        break;
    case ',':
        lua_pushnumber(lua, strtod((const char *)line.data, NULL)); /* the line break ends it */
        tag_value(lua, "double");
        break;
    default:
        push_numbered(lua, head.data[0], line, rest);
    }
}

void push_reply(lua_State *lua, struct slice reply)
{
    push_next(lua, &reply);
}

/* From Lua to a reply. Each function writes the value on top of the stack, and may leave more above it. */

struct writer {
    struct reply *reply;
    lua_State *lua;
    bool script_resp3;
    int depth;
};

static void write_and_pop(struct writer *writer);

/* A table that holds another many times can make a small value take for ever to write. */
static bool goes_on(const struct writer *writer)
{
    struct scripting *scripting = scripting_of(writer->lua);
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

/* An array ends at its first nil. */
static void write_array(struct writer *writer, int table)
{
    lua_State *lua = writer->lua;
    int count = 0;
    for (lua_rawgeti(lua, table, 1); !lua_isnil(lua, -1); lua_rawgeti(lua, table, ++count + 1))
        lua_pop(lua, 1);
    reply_array(writer->reply, (uint64_t)count);
    for (int i = 1; i <= count && goes_on(writer); i++) {
        lua_rawgeti(lua, table, i);
        write_and_pop(writer);
    }
}

/* Leaves the field alone above the table. */
static bool has_field(lua_State *lua, int table, const char *name, int type)
{
    lua_settop(lua, table);
    return push_field(lua, table, name) == type;
}

static void write_table(struct writer *writer)
{
    lua_State *lua = writer->lua;
    struct reply *reply = writer->reply;
    int table = lua_gettop(lua);
    if (has_field(lua, table, "err", LUA_TSTRING))
        write_line(reply, SLICE("-"), slice_at(lua, -1));
    else if (has_field(lua, table, "ok", LUA_TSTRING))
        write_line(reply, SLICE("+"), slice_at(lua, -1));
    else if (has_field(lua, table, "double", LUA_TNUMBER))
        reply_double(reply, lua_tonumber(lua, -1));
    else if (has_field(lua, table, "big_number", LUA_TSTRING))
        reply->resp3 ? write_line(reply, SLICE("("), slice_at(lua, -1))
                     : reply_bulk(reply, slice_at(lua, -1));
    else if (has_field(lua, table, "verbatim_string", LUA_TTABLE) &&
             push_field(lua, -1, "format") == LUA_TSTRING && push_field(lua, -2, "string") == LUA_TSTRING)
        write_verbatim(writer);
    else if (has_field(lua, table, "map", LUA_TTABLE))
        write_members(writer, true);
    else if (has_field(lua, table, "set", LUA_TTABLE))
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

static void write_and_pop(struct writer *writer)
{
    lua_State *lua = writer->lua;
    int top = lua_gettop(lua), type = lua_type(lua, top);
    writer->depth++;
    if (type == LUA_TSTRING)
        reply_bulk(writer->reply, slice_at(lua, top));
    else if (type == LUA_TNUMBER)
        reply_integer(writer->reply, to_integer(lua_tonumber(lua, top)));
    else if (type == LUA_TBOOLEAN)
        write_boolean(writer, lua_toboolean(lua, top));
    else if (type != LUA_TTABLE)
        reply_null(writer->reply);
    else if (writer->depth > DEPTH_LIMIT || !lua_checkstack(lua, STACK_PER_LEVEL))
        reply_error(writer->reply, "ERR reached lua stack limit");
    else
        write_table(writer);
    writer->depth--;
    lua_settop(lua, top - 1);
}

void reply_from_lua(struct reply *reply, lua_State *lua, bool script_resp3)
{
    lua_pushvalue(lua, -1);
    write_and_pop(&(struct writer){.reply = reply, .lua = lua, .script_resp3 = script_resp3});
}
