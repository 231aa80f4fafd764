/* Numbers to and from text. Lua and cjson leave that to printf and strtod, which take longer than a command.
 * The usual cases are done here, with the same results, and the rest still goes to the libraries. */
#pragma once

#include "base/score.h"
#include "server/script/interpreter_internal.h"

enum {
    LUA_PRECISION = 14
};

/* What "%.*g" gives, with a precision of at most LUA_PRECISION. The result starts at `room`. */
struct slice lua_number_format(double number, int precision, uint8_t room[SCORE_TEXT_SIZE]);

/* Wraps tonumber, tostring and string.format. Call before the libraries are made read-only. */
void lua_numbers_install(lua_State *lua);
