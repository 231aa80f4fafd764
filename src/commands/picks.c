#include "commands/picks_internal.h"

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

/* Passing a member is several times faster than finding it by its rank. False if there is no memory for it.
 */
static bool reply_shuffled(struct call *call, const struct value *value, uint64_t count,
                           const struct pick_writer *writer, unsigned shape)
{
    struct shuffle shuffle;
    shuffle_begin(&shuffle, call, value_count(value));
    struct call aside = *call;
    aside.reply = &shuffle.reply;
    writer->write_all(&aside, value, &shuffle, shape);
    bool fits = !shuffle.reply.overflowed;
    if (fits)
        shuffle_reply(&shuffle, count);
    shuffle_free(&shuffle);
    return fits;
}

void picks_reply(struct call *call, const struct value *value, int64_t wanted,
                 const struct pick_writer *writer, unsigned shape)
{
    struct random *random = &value->space->random;
    uint64_t size = value_count(value);
    uint64_t count = picks_count(value, wanted);
    /* So many that an item for every member takes no more than was afforded for the ranks. */
    bool picks_most =
        wanted > 0 && count > 0 && size * sizeof(struct shuffle_item) <= count * SAMPLE_SIZE_PER_RANK;
    if (picks_most && reply_shuffled(call, value, count, writer, shape))
        return;
    uint64_t *ranks = wanted < 0 ? NULL : sample_ranks(random, size, count, call->job);
    for (uint64_t i = 0; i < count && !call->reply->overflowed; i++)
        writer->write_at(call, value, ranks ? ranks[i] : random_below(random, size), shape);
    memory_free(ranks);
}
