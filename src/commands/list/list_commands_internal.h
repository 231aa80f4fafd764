/* What the files of list commands share. */
#pragma once

#include "commands/call.h"
#include "types/list/list.h"

/* Writes an array of the `count` elements from `index` on, going toward that end. */
void reply_list_range(struct call *call, const struct value *list, uint64_t index, uint64_t count,
                      enum list_end toward);
