#include "storage/log/log_tail.h"

#include "base/memory.h"

#define KEPT_SIZE (4 * MIB)

static struct kept_run *run_at(struct log_tail *tail, size_t index)
{
    return &tail->runs[(tail->first + index) % LOG_TAIL_RUNS];
}

static void drop_oldest(struct log_tail *tail)
{
    struct slice bytes = run_at(tail, 0)->run.bytes;
    memory_free((void *)bytes.data);
    tail->size -= bytes.size;
    tail->first = (tail->first + 1) % LOG_TAIL_RUNS;
    tail->count--;
}

void log_tail_open(struct log_tail *tail, struct log_cursor end)
{
    pthread_mutex_init(&tail->mutex, NULL);
    tail->end = end;
}

void log_tail_keep(struct log_tail *tail, bool keeping)
{
    pthread_mutex_lock(&tail->mutex);
    tail->keeping = keeping;
    while (!keeping && tail->count > 0)
        drop_oldest(tail);
    pthread_mutex_unlock(&tail->mutex);
}

void log_tail_add(struct log_tail *tail, struct log_run run, uint64_t last_lsn)
{
    pthread_mutex_lock(&tail->mutex);
    if (tail->keeping) {
        while (tail->count == LOG_TAIL_RUNS || (tail->count > 0 && tail->size + run.bytes.size > KEPT_SIZE))
            drop_oldest(tail);
        uint8_t *copy = memory_allocate(run.bytes.size);
        slice_copy(copy, run.bytes);
        run.bytes.data = copy;
        *run_at(tail, tail->count++) = (struct kept_run){tail->end.place, run, last_lsn};
        tail->size += run.bytes.size;
    }
    tail->end = (struct log_cursor){{run.place.segment, run.place.offset + run.bytes.size}, last_lsn};
    pthread_mutex_unlock(&tail->mutex);
}

struct log_cursor log_tail_end(struct log_tail *tail)
{
    pthread_mutex_lock(&tail->mutex);
    struct log_cursor end = tail->end;
    pthread_mutex_unlock(&tail->mutex);
    return end;
}

/* Narrows the run to what follows `place`. False if that is not in it. */
static bool cut_run(struct kept_run *kept, struct log_place place)
{
    struct log_run *run = &kept->run;
    if (log_place_equal(place, kept->after))
        return true;
    uint64_t skipped = place.offset - run->place.offset;
    if (place.segment != run->place.segment || skipped >= run->bytes.size)
        return false;
    run->place = place;
    run->bytes = slice_of(run->bytes.data + skipped, run->bytes.size - skipped);
    return true;
}

enum status log_tail_read(struct log_tail *tail, struct log_cursor *cursor, log_run_visitor *visit,
                          void *context)
{
    pthread_mutex_lock(&tail->mutex);
    enum status status = log_place_equal(cursor->place, tail->end.place) ? STATUS_NOT_FOUND : STATUS_BUSY;
    for (size_t i = tail->count; i-- > 0 && status == STATUS_BUSY;) {
        struct kept_run kept = *run_at(tail, i);
        if (!cut_run(&kept, cursor->place))
            continue;
        visit(context, kept.run);
        kept.run.place.offset += kept.run.bytes.size;
        *cursor = (struct log_cursor){kept.run.place, kept.last_lsn};
        status = STATUS_OK;
    }
    pthread_mutex_unlock(&tail->mutex);
    return status;
}
