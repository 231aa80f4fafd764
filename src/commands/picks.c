#include "commands/picks_internal.h"

#include "base/memory.h"
#include "types/sample.h"

static uint64_t picks_count(const struct value *value, int64_t wanted)
{
    uint64_t size = value_count(value);
    return wanted < 0 && size > 0 ? (uint64_t)-wanted : MIN((uint64_t)wanted, size);
}

/* Passing a member is several times faster than finding it by its rank. False if there is no memory for it.
 */
static bool reply_shuffled(struct call *call, const struct value *value, uint64_t count,
                           const struct picker *picker, enum entry_shape shape)
{
    struct shuffle shuffle;
    shuffle_begin(&shuffle, call, value_count(value));
    struct call aside = *call;
    aside.reply = &shuffle.reply;
    picker->write_all(&aside, value, &shuffle, shape);
    bool fits = !shuffle.reply.overflowed;
    if (fits)
        shuffle_reply(&shuffle, count);
    shuffle_free(&shuffle);
    return fits;
}

void picks_reply(struct call *call, const struct value *value, int64_t wanted, const struct picker *picker,
                 enum entry_shape shape)
{
    struct random *random = &value->space->random;
    uint64_t size = value_count(value);
    uint64_t count = picks_count(value, wanted);
    /* So many that an item for every member takes no more than was afforded for the ranks. */
    bool picks_most =
        wanted > 0 && count > 0 && size * sizeof(struct shuffle_item) <= count * SAMPLE_SIZE_PER_RANK;
    if (picks_most && reply_shuffled(call, value, count, picker, shape))
        return;
    uint64_t *ranks = wanted < 0 ? NULL : sample_ranks(random, size, count, call->job);
    for (uint64_t done = 0; done < count && !call->reply->overflowed; done += TEXT_BATCH) {
        uint64_t drawn[TEXT_BATCH];
        size_t step = MIN(count - done, TEXT_BATCH);
        for (size_t i = 0; i < step; i++)
            drawn[i] = ranks ? ranks[done + i] : random_below(random, size);
        picker->write_at(call, value, drawn, step, shape);
        job_spend(call->job, step * picker->lookup_work);
    }
    memory_free(ranks);
}

bool picks_defer(struct call *call, const struct value *value, uint64_t count, const struct picker *picker)
{
    return call_defer(call, count * picker->lookup_work + picker->work(value, count));
}

static void reply_sample(struct call *call, const struct value *value, int64_t wanted,
                         const struct picker *picker, enum entry_shape shape)
{
    uint64_t count = picks_count(value, wanted);
    if (picks_defer(call, value, count, picker) ||
        (wanted >= 0 && !call_afford(call, 0, count * SAMPLE_SIZE_PER_RANK)))
        return;
    reply_array(call->reply, shape == SHAPE_FLAT ? 2 * count : count);
    picks_reply(call, value, wanted, picker, shape);
}

static bool parse_sample(struct call *call, const char *payload_word, int64_t *wanted,
                         enum entry_shape *shape)
{
    if (call->count > 2 && !payload_word)
        return call_syntax_error(call);
    if (!call_sample_count(call, call->args[1], wanted))
        return false;
    if (call->count == 2)
        return true;
    if (call->count > 3 || !payload_word || !slice_is(call->args[2], payload_word))
        return call_syntax_error(call);
    *shape = entry_shape_for(call->reply, true);
    return *wanted <= INT64_MAX / 2 || call_refuse(call, "value is out of range");
}

void picks_command(struct call *call, const struct picker *picker)
{
    int64_t wanted = 0;
    enum entry_shape shape = SHAPE_MEMBERS;
    struct value value;
    if ((call->count > 1 && !parse_sample(call, picker->payload_word, &wanted, &shape)) ||
        !call_read(call, call->args[0], picker->type, &value))
        return;
    uint64_t size = value_count(&value);
    if (call->count > 1)
        reply_sample(call, &value, wanted, picker, shape);
    else if (size > 0)
        picker->write_at(call, &value, &(uint64_t){random_below(&value.space->random, size)}, 1, shape);
    else
        reply_null(call->reply);
}
