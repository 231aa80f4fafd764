#pragma once

#include "commands/call.h"
#include "types/elements.h"

/* Writes each text as a bulk string, and spends `work` for each beside that of its bytes. */
void call_reply_batch(struct call *call, const struct text_batch *batch, size_t work);
