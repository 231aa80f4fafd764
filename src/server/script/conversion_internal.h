/* Replies as Lua values, and Lua values as replies, by Redis's rules. */
#pragma once

#include "server/script/interpreter_internal.h"

/* Pushes what belongs in the fixed slots from SLOT_REPLY_TAGS on. */
void conversion_open(lua_State *lua);

/* Pushes the value of one whole reply that a handler of ours wrote. */
void push_reply(lua_State *lua, struct slice reply);

/* Pops a value and writes it, outside any call of Lua's and running no Lua code. `script_resp3` is what
 * redis.setresp chose. The reply is left incomplete if it overflows or the script is killed meanwhile. */
void reply_from_lua(struct reply *reply, lua_State *lua, bool script_resp3);
