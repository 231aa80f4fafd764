/* The `redis` table that scripts see. */
#pragma once

#include "server/script/interpreter_internal.h"

/* Pushes the table. */
int redis_api_open(lua_State *lua);
