/* cjson within a script's limits, with settings that last to the end of the script that changes them. */
#pragma once

#include "server/script/interpreter_internal.h"

/* Call once the libraries are open, and before they are made read-only. */
void json_install(lua_State *lua);

/* Call after a script whose run has `json_configured`. */
void json_restore_settings(lua_State *lua);
