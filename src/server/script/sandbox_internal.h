/* What a script can reach: a fixed list of globals, none of which it can change.
 *
 * Lua 5.1 has no read-only tables, so a script sees empty stand-ins whose metatables lead to the real ones,
 * and the few functions that write past a metatable check for them. */
#pragma once

#include "server/script/interpreter_internal.h"

/* Fills a new state, and pushes the real table of globals. */
void sandbox_open(lua_State *lua);

/* Pushes the function, or returns false and pushes the error. Takes source text only: Lua does not verify
 * bytecode. */
MUST_USE bool sandbox_compile(lua_State *lua, struct slice source, const char *name);
