#include "commands/zset/zset_reply_internal.h"

#include "base/work.h"

void reply_zset_header(struct call *call, uint64_t count, enum entry_shape shape)
{
    reply_array(call->reply, shape == SHAPE_FLAT ? 2 * count : count);
}

void reply_zset_entry(struct call *call, struct zset_entry entry, enum entry_shape shape)
{
    if (shape == SHAPE_PAIRS)
        reply_array(call->reply, 2);
    reply_bulk(call->reply, entry.member);
    if (shape != SHAPE_MEMBERS)
        reply_double(call->reply, entry.score);
    job_spend(call->job, 1 + work_of_bytes(entry.member.size));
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
         left -= members.count) {
        if (!has_scores)
            job_spend(call->job,
                      members.count + work_of_bytes(reply_bulks(call->reply, members.texts, members.count)));
        for (size_t i = 0; has_scores && i < members.count; i++)
            reply_zset_entry(call, (struct zset_entry){members.texts[i], scores[i]}, shape);
    }
}
