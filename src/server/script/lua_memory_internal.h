/* Where Lua gets its memory, and how often it collects garbage. */
#pragma once

#include "server/script/interpreter_internal.h"

/* Makes `scripting->lua`, an empty state that counts in `memory` and keeps within `memory_limit`. */
void lua_memory_open(struct scripting *scripting);
void lua_memory_close(struct scripting *scripting);
