/* The shapes in which sorted-set commands reply with members. */
#pragma once

#include "commands/call.h"
#include "types/zset/zset.h"

enum entry_shape {
    SHAPE_MEMBERS,
    SHAPE_FLAT,  /* member, score, member, score */
    SHAPE_PAIRS, /* each member in an array with its score */
};

/* What WITHSCORES, or its absence, gives in the reply's protocol. */
static inline enum entry_shape entry_shape_for(const struct reply *reply, bool with_scores)
{
    if (!with_scores)
        return SHAPE_MEMBERS;
    return reply->resp3 ? SHAPE_PAIRS : SHAPE_FLAT;
}

/* The header of an array of `count` entries, and then each of them. */
void reply_zset_header(struct call *call, uint64_t count, enum entry_shape shape);
void reply_zset_entry(struct call *call, struct zset_entry entry, enum entry_shape shape);

/* `count` ranks from `first` upwards. */
struct rank_range {
    uint64_t first;
    uint64_t count;
};

/* The entries of a range that exists, without a header. */
void reply_zset_range(struct call *call, const struct value *zset, struct rank_range range,
                      enum zset_direction direction, enum entry_shape shape);
