/* Checks around the library functions with which a script could crash the server, escape its limits or
 * affect a later script, and the two that Redis changes: pcall and math.random. */
#pragma once

#include "server/script/interpreter_internal.h"

/* Call once the libraries are open, and before they are made read-only. */
void guards_install(lua_State *lua);

/* Puts `guard` in the place of a library's function, or of a global one if `library` is NULL. */
void guards_wrap(lua_State *lua, const char *library, const char *name, lua_CFunction guard);

/* From a guard: runs the function that it replaced, which must have no upvalues, on the same arguments. */
int guards_call_original(lua_State *lua);
