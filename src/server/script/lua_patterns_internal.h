/* string.find, match, gmatch and gsub, on matcher_internal.h. */
#pragma once

#include "server/script/interpreter_internal.h"

/* Puts them in the place of the string library's own. */
void lua_patterns_install(lua_State *lua);
