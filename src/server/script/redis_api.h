/* The `redis` table that scripts see. */
#pragma once

#include "server/script/interpreter.h"

/* Pushes the table. */
int redis_api_open(lua_State *lua);

/* Raises {err = "ERR message"}. */
int redis_api_raise(lua_State *lua, const char *message);
