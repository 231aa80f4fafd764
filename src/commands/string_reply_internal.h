/* Replies with a string's bytes, which may lie in many pages. */
#pragma once

#include "commands/call.h"

/* For a command whose whole reply is this range. If it returns true, the bytes will be sent from where they
 * lie, and the handler returns. That takes no time, so call it before call_defer. */
MUST_USE bool reply_lend_string(struct call *call, const struct value *string, size_t offset, size_t size);

/* A bulk string of `size` bytes from `offset`. A job pauses on the way. */
void reply_string_range(struct call *call, const struct value *string, size_t offset, size_t size);
void reply_string(struct call *call, const struct value *string);
