#include "commands/shuffle_internal.h"

#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"

enum {
    ITEM_WORK = 4,
    BATCH_SIZE = 64,
};

void shuffle_begin(struct shuffle *shuffle, struct call *call, size_t capacity)
{
    *shuffle = (struct shuffle){.call = call,
                                .reply = {.out = &shuffle->bytes,
                                          .limit = MIN(call->reply->limit, call_memory_left(call).total / 2),
                                          .resp3 = call->reply->resp3},
                                .items = memory_allocate(capacity * sizeof *shuffle->items)};
}

void shuffle_end_item(struct shuffle *shuffle)
{
    size_t start = shuffle->end, end = shuffle->bytes.size;
    shuffle->items[shuffle->count++] = (struct shuffle_item){start, end - start};
    shuffle->end = end;
    /* Other jobs take memory meanwhile, and the reply must still fit. */
    if (end / MIB != start / MIB && end > call_memory_left(shuffle->call).total)
        shuffle->reply.overflowed = true;
}

/* Moves a random choice of the items from `first` on to the next `count` places. Nearly every item and its
 * bytes miss the cache, so a batch's are fetched together. */
static void draw_batch(struct shuffle *shuffle, size_t first, size_t count)
{
    struct random *random = &shuffle->call->transaction->space->random;
    struct shuffle_item *chosen[BATCH_SIZE];
    for (size_t i = 0; i < count; i++) {
        chosen[i] = &shuffle->items[first + i + random_below(random, shuffle->count - first - i)];
        __builtin_prefetch(chosen[i]);
    }
    for (size_t i = 0; i < count; i++) {
        struct shuffle_item item = *chosen[i];
        *chosen[i] = shuffle->items[first + i];
        shuffle->items[first + i] = item;
        __builtin_prefetch(shuffle->bytes.data + item.start);
        __builtin_prefetch(shuffle->bytes.data + item.start + item.size);
    }
}

void shuffle_reply(struct shuffle *shuffle, size_t count)
{
    struct call *call = shuffle->call;
    REQUIRE(count <= shuffle->count && !shuffle->reply.overflowed);
    for (size_t i = 0; i < count && !call->reply->overflowed; i++) {
        if (i % BATCH_SIZE == 0)
            draw_batch(shuffle, i, MIN(count - i, BATCH_SIZE));
        struct shuffle_item item = shuffle->items[i];
        reply_raw(call->reply, slice_of(shuffle->bytes.data + item.start, item.size));
        job_spend(call->job, ITEM_WORK + work_of_bytes(item.size));
    }
}

void shuffle_free(struct shuffle *shuffle)
{
    memory_free(shuffle->items);
    buffer_free(&shuffle->bytes);
}
