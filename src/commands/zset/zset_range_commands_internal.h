/* What the commands on ranges share with others that take one. */
#pragma once

#include "commands/zset/zset_reply_internal.h"

/* Reads the sorted set that the first argument names, and finds its ranks within the two scores at `at`. */
MUST_USE bool call_read_score_range(struct call *call, size_t at, struct value *zset,
                                    struct rank_range *ranks);
