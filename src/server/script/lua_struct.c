#include "server/script/lua_struct_internal.h"

#include "server/script/wire_number_internal.h"

#include <ctype.h>

enum {
    WIDTH_LIMIT = 8
};

struct format {
    lua_State *lua;
    const char *rest;
    bool big_endian;
    size_t alignment; /* the most that any field is aligned to */
};

struct field {
    char letter;
    size_t size;    /* 0 for "s" and "c0", whose sizes depend on the data */
    size_t padding; /* before it */
};

static struct format format_of(lua_State *lua)
{
    return (struct format){.lua = lua, .rest = luaL_checkstring(lua, 1), .alignment = 1};
}

static size_t take_number(struct format *format, size_t fallback)
{
    if (!isdigit((unsigned char)*format->rest))
        return fallback;
    size_t number = 0;
    for (; isdigit((unsigned char)*format->rest); format->rest++) {
        number = number * 10 + (size_t)(*format->rest - '0');
        if (number > INT32_MAX)
            luaL_error(format->lua, "integral size overflow");
    }
    return number;
}

static size_t take_size(struct format *format, char letter)
{
    static const char letters[] = "sbBxhHflLTd";
    static const uint8_t sizes[] = {0, 1, 1, 1, 2, 2, 4, 8, 8, 8, 8};
    const char *found = strchr(letters, letter);
    if (found)
        return sizes[found - letters];
    if (letter == 'c')
        return take_number(format, 1);
    if (letter != 'i' && letter != 'I')
        luaL_argerror(format->lua, 1, lua_pushfstring(format->lua, "invalid format option '%c'", letter));
    size_t size = take_number(format, sizeof(int32_t));
    if (size == 0 || size > WIDTH_LIMIT)
        luaL_error(format->lua, "integral size %d is not from 1 to %d", (int)size, WIDTH_LIMIT);
    return size;
}

/* The field that follows `position` bytes. False at the end. */
static bool next_field(struct format *format, size_t position, struct field *field)
{
    char letter;
    while ((letter = *format->rest++) && strchr(" <>!", letter)) {
        if (letter == '!')
            format->alignment = take_number(format, WIDTH_LIMIT);
        else if (letter != ' ')
            format->big_endian = letter == '>';
        if (__builtin_popcountl(format->alignment) != 1)
            luaL_error(format->lua, "alignment %d is not a power of 2", (int)format->alignment);
    }
    if (!letter)
        return false;
    size_t size = take_size(format, letter);
    size_t alignment = letter == 'c' || size == 0 ? 1 : MIN(size, format->alignment);
    *field = (struct field){letter, size, (alignment - position % alignment) % alignment};
    return true;
}

/* Where the number's byte at `index` lies among its bits. */
static size_t shift_of(const struct format *format, struct field field, size_t index)
{
    return 8 * (format->big_endian ? field.size - 1 - index : index);
}

static void pack_number(const struct format *format, struct field field, double number, struct buffer *out)
{
    uint64_t bits;
    if (field.letter == 'f')
        bits = load_u32(&(float){(float)number});
    else if (field.letter == 'd')
        bits = load_u64(&number);
    else if (number >= -0x1p63 && number < 0x1p64)
        bits = number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
    else
        bits = (uint64_t)luaL_error(format->lua, "number does not fit in 64 bits");
    for (size_t i = 0; i < field.size; i++)
        buffer_append_byte(out, (uint8_t)(bits >> shift_of(format, field, i)));
}

static void pack_text(lua_State *lua, struct field field, int index, struct buffer *out)
{
    luaL_checkstring(lua, index);
    struct slice text = slice_at(lua, index);
    luaL_argcheck(lua, text.size >= field.size, index, "string too short");
    text.size = field.size ? field.size : text.size;
    interpreter_check_scratch(lua, text.size);
    buffer_append(out, text);
    if (field.letter == 's')
        buffer_append_byte(out, 0);
}

static int pack(lua_State *lua)
{
    struct format format = format_of(lua);
    struct buffer *out = &scripting_of(lua)->scratch;
    out->size = 0;
    int index = 2;
    for (struct field field; next_field(&format, out->size, &field);) {
        for (size_t i = 0; i < field.padding + (field.letter == 'x'); i++)
            buffer_append_byte(out, 0);
        if (field.letter == 'c' || field.letter == 's')
            pack_text(lua, field, index++, out);
        else if (field.letter != 'x')
            pack_number(&format, field, luaL_checknumber(lua, index++), out);
        interpreter_check_scratch(lua, 0);
    }
    interpreter_push_scratch(lua);
    return 1;
}

static double unpack_number(const struct format *format, struct field field, struct slice bytes)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < bytes.size; i++)
        bits |= (uint64_t)bytes.data[i] << shift_of(format, field, i);
    if (field.letter == 'f' || field.letter == 'd')
        return float_of_bits(bits, field.size);
    return isupper((unsigned char)field.letter) ? (double)bits : (double)sign_extended(bits, field.size);
}

/* The size of an "s", with its NUL, or of a "c0", which replaces the number before it. */
static size_t size_from_data(lua_State *lua, struct field field, struct slice rest)
{
    if (field.letter == 's') {
        size_t length = strnlen((const char *)rest.data, rest.size);
        if (length == rest.size)
            luaL_error(lua, "unfinished string in data");
        return length + 1;
    }
    if (lua_type(lua, -1) != LUA_TNUMBER)
        luaL_error(lua, "format 'c0' needs a previous size");
    size_t size = (size_t)lua_tointeger(lua, -1);
    lua_pop(lua, 1);
    return size;
}

/* Gives the fields, and then the position after them. */
static int unpack(lua_State *lua)
{
    struct format format = format_of(lua);
    luaL_checkstring(lua, 2);
    struct slice data = slice_at(lua, 2);
    lua_Integer start = luaL_optinteger(lua, 3, 1);
    luaL_argcheck(lua, start > 0, 3, "offset must be 1 or greater");
    lua_settop(lua, 2);
    struct reader reader = reader_of(data);
    read_bytes(&reader, (uint64_t)start - 1);
    for (struct field field; !reader.failed && next_field(&format, data.size - reader.rest.size, &field);) {
        luaL_checkstack(lua, 2, "too many results");
        read_bytes(&reader, field.padding);
        struct slice bytes =
            read_bytes(&reader, field.size ? field.size : size_from_data(lua, field, reader.rest));
        if (reader.failed)
            break;
        if (field.letter == 'c' || field.letter == 's')
            push_slice(lua, slice_of(bytes.data, bytes.size - (field.letter == 's')));
        else if (field.letter != 'x')
            lua_pushnumber(lua, unpack_number(&format, field, bytes));
    }
    luaL_argcheck(lua, !reader.failed, 2, "data string too short");
    lua_pushinteger(lua, (lua_Integer)(data.size - reader.rest.size) + 1);
    return lua_gettop(lua) - 2;
}

static int measure(lua_State *lua)
{
    struct format format = format_of(lua);
    size_t size = 0;
    for (struct field field; next_field(&format, size, &field); size += field.padding + field.size)
        luaL_argcheck(lua, field.size, 1, "options 's' and 'c0' have no fixed size");
    lua_pushinteger(lua, (lua_Integer)size);
    return 1;
}

int lua_struct_open(lua_State *lua)
{
    static const luaL_Reg functions[] = {{"pack", pack}, {"unpack", unpack}, {"size", measure}, {0}};
    lua_newtable(lua);
    luaL_register(lua, NULL, functions);
    return 1;
}
