/* string.find, match, gmatch and gsub, on matcher.h. */
#pragma once

#include "server/script/interpreter.h"

/* Puts them in the place of the string library's own. */
void searches_install(lua_State *lua);
