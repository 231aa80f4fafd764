#include "commands/zset/zset_reply_internal.h"

#include "base/work.h"

void reply_zset_header(struct call *call, uint64_t count, enum entry_shape shape)
{
    reply_array(call->reply, shape == SHAPE_FLAT ? 2 * count : count);
}

void reply_zset_batch(struct call *call, const struct slice *members, const double *scores, size_t count,
                      enum entry_shape shape)
{
    size_t size = shape == SHAPE_MEMBERS
                      ? reply_bulks(call->reply, members, count)
                      : reply_scored_bulks(call->reply, members, scores, count, shape == SHAPE_PAIRS);
    job_spend(call->job, count + work_of_bytes(size));
}

void reply_zset_entry(struct call *call, struct zset_entry entry, enum entry_shape shape)
{
    reply_zset_batch(call, &entry.member, &entry.score, 1, shape);
}

void reply_zset_range(struct call *call, const struct value *zset, struct rank_range range,
                      enum zset_direction direction, enum entry_shape shape)
{
    if (range.count == 0)
        return;
    struct zset_iterator iterator;
    zset_iterate(&iterator, zset, range.first + (direction == ZSET_ASCENDING ? 0 : range.count - 1),
                 direction);
    struct text_batch members;
    double scores[TEXT_BATCH];
    bool has_scores = shape != SHAPE_MEMBERS;
    for (uint64_t left = range.count;
         !call->reply->overflowed && zset_read(&iterator, left, &members, has_scores ? scores : NULL);
         left -= members.count)
        reply_zset_batch(call, members.texts, scores, members.count, shape);
}
