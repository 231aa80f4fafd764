/* cjson.encode, with cjson's output, errors and settings. The library's own builds its text in memory that
 * no limit reaches, reserves six bytes for each byte of a string, and ends the process if it gets none. */
#pragma once

#include "server/script/interpreter_internal.h"

enum {
    JSON_DEPTH_LIMIT = 1000
};

int json_encode(lua_State *lua);
