/* The shapes in which members go into a reply with their scores, and fields with their values. */
#pragma once

#include "commands/reply.h"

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
