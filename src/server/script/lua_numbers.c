#include "server/script/lua_numbers_internal.h"

#include "base/number.h"
#include "server/script/guards_internal.h"

#include <math.h>
#include <stdio.h>

enum {
    FORMATTED_LIMIT = 512
};

struct slice lua_number_format(double number, int precision, uint8_t room[SCORE_TEXT_SIZE])
{
    /* Here "%g" uses no exponent, and its digits are the shortest exact ones if those are few enough. */
    if (fabs(number) >= 1e-4 && fabs(number) < (double)powers_of_ten[precision]) {
        if (number == (double)(int64_t)number)
            return integer_format((int64_t)number, room);
        struct slice shortest = score_format(number, room);
        if (shortest.size <= (size_t)precision + 1 && !memchr(shortest.data, 'e', shortest.size))
            return shortest;
    }
    if (number == 0 && !signbit(number))
        return integer_format(0, room);
    return slice_of(room, (size_t)snprintf((char *)room, SCORE_TEXT_SIZE, "%.*g", precision, number));
}

static int to_number(lua_State *lua)
{
    int64_t integer;
    if (lua_gettop(lua) != 1 || lua_type(lua, 1) != LUA_TSTRING || !integer_parse(slice_at(lua, 1), &integer))
        return guards_call_original(lua);
    lua_pushnumber(lua, (double)integer);
    return 1;
}

static int to_string(lua_State *lua)
{
    if (lua_type(lua, 1) != LUA_TNUMBER)
        return guards_call_original(lua);
    uint8_t room[SCORE_TEXT_SIZE];
    push_slice(lua, lua_number_format(lua_tonumber(lua, 1), LUA_PRECISION, room));
    return 1;
}

/* What a bare "%d" or "%s" makes of an argument. False for any other case. */
static bool convert(lua_State *lua, uint8_t conversion, int index, uint8_t room[SCORE_TEXT_SIZE],
                    struct slice *text)
{
    int type = lua_type(lua, index);
    if (type == LUA_TSTRING && conversion == 's') {
        *text = slice_at(lua, index);
        return text->size <= FORMATTED_LIMIT && !memchr(text->data, '\0', text->size);
    }
    if (type != LUA_TNUMBER)
        return false;
    double number = lua_tonumber(lua, index);
    if (conversion == 's')
        *text = lua_number_format(number, LUA_PRECISION, room);
    else if (conversion == 'd' && fabs(number) < 0x1p63)
        *text = integer_format((int64_t)number, room);
    else
        return false;
    return true;
}

static int string_format(lua_State *lua)
{
    if (lua_type(lua, 1) != LUA_TSTRING)
        return guards_call_original(lua);
    struct slice format = slice_at(lua, 1);
    uint8_t result[FORMATTED_LIMIT], room[SCORE_TEXT_SIZE];
    size_t size = 0;
    int index = 1, count = lua_gettop(lua);
    for (size_t at = 0; at < format.size; at++) {
        struct slice piece = slice_of(format.data + at, 1);
        /* A NUL follows the format. */
        bool is_known = format.data[at] != '%' || format.data[++at] == '%' ||
                        (++index <= count && convert(lua, format.data[at], index, room, &piece));
        if (!is_known || piece.size > sizeof result - size)
            return guards_call_original(lua);
        short_copy(result + size, piece);
        size += piece.size;
    }
    push_slice(lua, slice_of(result, size));
    return 1;
}

void lua_numbers_install(lua_State *lua)
{
    guards_wrap(lua, NULL, "tonumber", to_number);
    guards_wrap(lua, NULL, "tostring", to_string);
    guards_wrap(lua, "string", "format", string_format);
}
