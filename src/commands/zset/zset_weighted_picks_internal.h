/* ZRANDMEMBER's option WEIGHTED. */
#pragma once

#include "commands/picks_internal.h"

/* A picker's `reply_weighted`. */
void zset_reply_weighted_picks(struct call *call, const struct value *zset, int64_t wanted,
                               const struct picker *picker, enum entry_shape shape);
