#include "commands/picks_internal.h"

#include "base/memory.h"
#include "types/sample.h"

uint64_t picks_count(uint64_t size, int64_t wanted)
{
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
    uint64_t count = picks_count(size, wanted);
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

uint64_t picks_work(const struct value *value, uint64_t count, const struct picker *picker)
{
    return count * picker->lookup_work + picker->work(value, count);
}

bool picks_defer(struct call *call, const struct value *value, uint64_t count, const struct picker *picker)
{
    return call_defer(call, picks_work(value, count, picker));
}

static void reply_sample(struct call *call, const struct value *value, int64_t wanted,
                         const struct picker *picker, enum entry_shape shape)
{
    uint64_t count = picks_count(value_count(value), wanted);
    if (picks_defer(call, value, count, picker) ||
        (wanted >= 0 && !call_afford(call, 0, count * SAMPLE_SIZE_PER_RANK)))
        return;
    reply_array(call->reply, shape == SHAPE_FLAT ? 2 * count : count);
    picks_reply(call, value, wanted, picker, shape);
}

struct sample_args {
    int64_t wanted;
    enum entry_shape shape;
    bool is_weighted;
};

static bool parse_sample(struct call *call, const struct picker *picker, struct sample_args *args)
{
    if (call->count > 2 && !picker->payload_word)
        return call_syntax_error(call);
    if (!call_sample_count(call, call->args[1], &args->wanted))
        return false;
    for (size_t i = 2; i < call->count; i++) {
        if (args->shape == SHAPE_MEMBERS && slice_is(call->args[i], picker->payload_word))
            args->shape = entry_shape_for(call->reply, true);
        else if (picker->reply_weighted && !args->is_weighted && slice_is(call->args[i], "weighted"))
            args->is_weighted = true;
        else
            return call_syntax_error(call);
    }
    return args->shape == SHAPE_MEMBERS || args->wanted <= INT64_MAX / 2 ||
           call_refuse(call, "value is out of range");
}

void picks_command(struct call *call, const struct picker *picker)
{
    struct sample_args args = {.shape = SHAPE_MEMBERS};
    struct value value;
    if ((call->count > 1 && !parse_sample(call, picker, &args)) ||
        !call_read(call, call->args[0], picker->type, &value))
        return;
    uint64_t size = value_count(&value);
    if (call->count > 1)
        (args.is_weighted ? picker->reply_weighted : reply_sample)(call, &value, args.wanted, picker,
                                                                   args.shape);
    else if (size > 0)
        picker->write_at(call, &value, &(uint64_t){random_below(&value.space->random, size)}, 1, args.shape);
    else
        reply_null(call->reply);
}
