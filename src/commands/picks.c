#include "commands/picks.h"

#include "base/memory.h"
#include "types/sample.h"

uint64_t picks_count(const struct value *value, int64_t wanted)
{
    uint64_t size = value_count(value);
    return wanted < 0 && size > 0 ? (uint64_t)-wanted : MIN((uint64_t)wanted, size);
}

bool picks_afford(struct call *call, const struct value *value, int64_t wanted)
{
    return wanted < 0 || call_afford(call, 0, picks_count(value, wanted) * SAMPLE_SIZE_PER_RANK);
}

void picks_reply(struct call *call, const struct value *value, int64_t wanted, pick_writer *write,
                 unsigned shape)
{
    struct random *random = &value->space->random;
    uint64_t size = value_count(value);
    uint64_t count = picks_count(value, wanted);
    uint64_t *ranks = wanted < 0 ? NULL : sample_ranks(random, size, count, call->job);
    for (uint64_t i = 0; i < count && !call->reply->overflowed; i++)
        write(call, value, ranks ? ranks[i] : random_below(random, size), shape);
    memory_free(ranks);
}
