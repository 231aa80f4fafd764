/* The `struct` table: binary records for scripts, by a format such as ">Ic0". Debian has no module for it. */
#pragma once

#include "server/script/interpreter_internal.h"

/* Pushes the table. */
int lua_struct_open(lua_State *lua);
