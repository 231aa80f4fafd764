/* How sorted-set commands reply with members. */
#pragma once

#include "commands/call.h"
#include "commands/entry_shape_internal.h"
#include "types/zset/zset.h"

/* The header of an array of `count` entries, and then each of them. */
void reply_zset_header(struct call *call, uint64_t count, enum entry_shape shape);
void reply_zset_entry(struct call *call, struct zset_entry entry, enum entry_shape shape);
/* The scores are not read for SHAPE_MEMBERS. */
void reply_zset_batch(struct call *call, const struct slice *members, const double *scores, size_t count,
                      enum entry_shape shape);

/* `count` ranks from `first` upwards. */
struct rank_range {
    uint64_t first;
    uint64_t count;
};

/* The entries of a range that exists, without a header. */
void reply_zset_range(struct call *call, const struct value *zset, struct rank_range range,
                      enum zset_direction direction, enum entry_shape shape);
