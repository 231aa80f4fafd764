#include "commands/batch_reply_internal.h"

#include "base/work.h"

void call_reply_batch(struct call *call, const struct text_batch *batch, size_t work)
{
    size_t sizes = 0, size = 0;
    uintptr_t farthest = 0;
    for (size_t i = 0; i < batch->count; i++) {
        sizes |= batch->texts[i].size;
        size += batch->texts[i].size;
        farthest = MAX(farthest, (uintptr_t)batch->texts[i].data - (uintptr_t)batch->rooms);
    }
    if (sizes < REPLY_PADDED_SIZE && farthest <= sizeof batch->rooms - REPLY_PADDED_SIZE) {
        reply_padded_bulks(call->reply, batch->texts, batch->count, size);
        job_spend(call->job, batch->count * work + work_of_bytes(size));
        return;
    }
    /* A job must be able to pause after each long text. */
    size_t step = sizes < KIB ? batch->count : 1;
    for (size_t i = 0; i < batch->count; i += step)
        job_spend(call->job, step * work + work_of_bytes(reply_bulks(call->reply, batch->texts + i, step)));
}
