#include "commands/zset/zset_weighted_picks_internal.h"

#include "commands/zset/zset_reply_internal.h"
#include "types/zset/zset_lottery.h"

void zset_reply_weighted_picks(struct call *call, const struct value *zset, int64_t wanted,
                               const struct picker *picker, enum entry_shape shape)
{
    if (!zset_lottery_accepts(zset)) {
        call_refuse(call, "WEIGHTED needs scores that are neither negative nor infinite");
        return;
    }
    bool repeats = wanted < 0;
    uint64_t count = picks_count(zset_lottery_entrants(zset), wanted);
    if (call_defer(call, zset_lottery_work(zset, count) + picks_work(zset, count, picker)) ||
        !call_afford(call, 0, zset_lottery_size(count, repeats)))
        return;
    reply_zset_header(call, count, shape);
    if (count == 0)
        return;
    struct zset_lottery lottery;
    zset_lottery_begin(&lottery, zset, count, repeats, call->job);
    for (uint64_t done = 0; done < count && !call->reply->overflowed; done += TEXT_BATCH) {
        uint64_t ranks[TEXT_BATCH];
        size_t step = MIN(count - done, TEXT_BATCH);
        for (size_t i = 0; i < step; i++)
            ranks[i] = zset_lottery_draw(&lottery, &zset->space->random);
        picker->write_at(call, zset, ranks, step, shape);
        job_spend(call->job, step * picker->lookup_work);
    }
    zset_lottery_free(&lottery);
}
