#include "commands/zset_reply_internal.h"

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
    struct zset_entry entry;
    for (uint64_t left = range.count; left > 0 && !call->reply->overflowed && zset_next(&iterator, &entry);
         left--)
        reply_zset_entry(call, entry, shape);
}
