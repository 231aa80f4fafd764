/* The `cmsgpack` table: MessagePack for scripts. Debian has no C module for it. */
#pragma once

#include "server/script/interpreter_internal.h"

/* Pushes the table. */
int msgpack_open(lua_State *lua);
