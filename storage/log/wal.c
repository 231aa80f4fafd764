#include "storage/log/wal.h"

#include "base/memory.h"
#include "base/time_units.h"

#define BACKLOG_LIMIT (8 * MIB)
#define KEPT_BUFFER_SIZE (256 * KIB)
#define LARGE_RECORD_SIZE ((size_t)BATCH_RAW_LIMIT)
#define QUICK_SIZE_LIMIT (64 * KIB)

enum {
    /* Flushes this close together share a batch, which compresses better, and its time. */
    MERGE_WINDOW_US = 1000,
    /* A write is expected to be quick only after so many syncs in a row were this fast. */
    FAST_SYNC_US = 2000,
    FAST_SYNCS_NEEDED = 8,
    RELAXED_INTERVAL_MS = 100,
    IDLE_AFTER_MS = 200,
};

enum status wal_open(struct wal *wal, const struct identity *identity, struct log_place start,
                     const struct log_end *end, int64_t last_time_us, uint64_t seed, struct error *error)
{
    pthread_mutex_init(&wal->mutex, NULL);
    pthread_cond_init(&wal->written, NULL);
    wal->last_lsn = end->last_lsn;
    wal->durable_lsn = end->last_lsn;
    wal->last_time_us = last_time_us;
    uint64_t reach = log_space_size_between(wal->space, start.segment, end->header.number) + end->offset;
    wal->replayed_length = reach - MIN(reach, start.offset);
    wal->length = wal->replayed_length;
    enum status status = log_writer_open(&wal->writer, wal->space, identity, end, seed, error);
    log_space_settle(wal->space, 0, log_writer_unused(&wal->writer));
    return status;
}

static void free_pending_writes(struct pending_writes *list)
{
    for (size_t i = 0; i < list->count; i++)
        buffer_free(&list->items[i].bytes);
    memory_free(list->items);
}

void wal_close(struct wal *wal)
{
    background_thread_stop(&wal->thread);
    log_writer_close(&wal->writer);
    free_pending_writes(&wal->queue);
    free_pending_writes(&wal->in_hand);
    buffer_free(&wal->open);
    while (wal->recycled_count > 0)
        buffer_free(&wal->recycled[--wal->recycled_count]);
}

/* The writing side. */

/* What one round of writing came to. */
struct round {
    uint64_t charge;
    uint64_t raw_bytes;
    uint64_t duration_us;
    bool marked;
    struct wal_mark mark;
};

static uint64_t length_so_far(const struct wal *wal)
{
    const struct log_writer *writer = &wal->writer;
    return wal->replayed_length + writer->written_bytes + writer->offset - writer->synced_offset;
}

static enum status write_pending_writes(struct wal *wal, struct round *round, struct error *error)
{
    struct log_writer *writer = &wal->writer;
    enum status status = STATUS_OK;
    for (size_t i = 0; i < wal->in_hand.count && status == STATUS_OK; i++) {
        const struct pending_write *pending = &wal->in_hand.items[i];
        struct slice bytes = buffer_slice(&pending->bytes);
        round->charge += pending->charge;
        round->raw_bytes += bytes.size;
        if (pending->kind == PENDING_WRITE_RUN) {
            status = log_writer_add_run(writer, bytes, pending->time_us, error);
        } else if (pending->kind == PENDING_WRITE_ONE_RECORD) {
            status = log_writer_add_record(writer, bytes, pending->time_us, error);
        } else {
            round->marked = true;
            round->mark = (struct wal_mark){log_writer_place(writer), length_so_far(wal)};
        }
    }
    if (status != STATUS_OK || round->charge == 0)
        return status;
    int64_t started_ns = clock_steady_ns();
    status = log_writer_sync(writer, error);
    round->duration_us = (uint64_t)(clock_steady_ns() - started_ns) / NS_PER_US;
    /* Before anyone is told, so that the loss of an acknowledged batch is never taken for a torn tail. */
    return status == STATUS_OK ? control_hint(wal->control, writer->durable_lsn, error) : status;
}

static void count_round(struct wal *wal, const struct round *round)
{
    if (round->marked) {
        wal->mark = round->mark;
        wal->mark_pending = false;
    }
    if (round->charge == 0)
        return;
    struct wal_stats *stats = &wal->stats;
    stats->raw_bytes += round->raw_bytes;
    stats->written_bytes = wal->writer.written_bytes;
    stats->syncs++;
    stats->sync_total_us += round->duration_us;
    stats->sync_last_us = round->duration_us;
    stats->sync_max_us = MAX(stats->sync_max_us, round->duration_us);
    wal->fast_syncs = round->duration_us > FAST_SYNC_US ? 0 : MIN(wal->fast_syncs + 1, FAST_SYNCS_NEEDED);
    wal->synced_ns = clock_steady_ns();
    wal->has_large_buffers |= round->raw_bytes > QUICK_SIZE_LIMIT;
    wal->backlog -= round->charge;
    wal->length = length_so_far(wal);
    wal->durable_lsn = wal->writer.durable_lsn;
}

static void recycle_pending_writes(struct wal *wal)
{
    for (size_t i = 0; i < wal->in_hand.count; i++) {
        struct buffer *bytes = &wal->in_hand.items[i].bytes;
        if (bytes->data && wal->recycled_count < WAL_RECYCLED_BUFFERS)
            wal->recycled[wal->recycled_count++] = *bytes;
        else
            buffer_free(bytes);
    }
    wal->in_hand.count = 0;
}

/* Called with the mutex, which it lets go of meanwhile. Returns whether there was anything to write. */
static bool write_round(struct wal *wal)
{
    if (wal->writing || wal->failed || wal->queue.count == 0)
        return false;
    struct pending_writes empty = wal->in_hand;
    wal->in_hand = wal->queue;
    wal->queue = empty;
    wal->writing = true;
    wal->urgent = false;
    pthread_mutex_unlock(&wal->mutex);

    struct round round = {0};
    struct error error;
    uint64_t segment = wal->writer.header.number;
    enum status status = store_signal_failure(wal->signal, &error);
    if (status == STATUS_OK)
        status = write_pending_writes(wal, &round, &error);
    if (status == STATUS_OK)
        log_space_settle(wal->space, round.charge, log_writer_unused(&wal->writer));
    else
        store_signal_fail(wal->signal, status, &error);
    if (wal->writer.header.number != segment)
        background_thread_wake(wal->upkeep);
    for (size_t i = 0; i < wal->in_hand.count; i++)
        buffer_reset(&wal->in_hand.items[i].bytes, KEPT_BUFFER_SIZE);

    pthread_mutex_lock(&wal->mutex);
    wal->failed = status != STATUS_OK;
    if (!wal->failed)
        count_round(wal, &round);
    recycle_pending_writes(wal);
    wal->writing = false;
    pthread_cond_broadcast(&wal->written);
    return true;
}

bool wal_write(struct wal *wal)
{
    pthread_mutex_lock(&wal->mutex);
    bool wrote = write_round(wal);
    pthread_mutex_unlock(&wal->mutex);
    if (wrote)
        store_signal_post(wal->signal);
    return wrote;
}

void wal_write_through(struct wal *wal, uint64_t lsn)
{
    pthread_mutex_lock(&wal->mutex);
    while (wal->durable_lsn < lsn && !wal->failed)
        if (!write_round(wal))
            pthread_cond_wait(&wal->written, &wal->mutex);
    bool more_came = wal->queue.count > 0;
    pthread_mutex_unlock(&wal->mutex);
    if (more_came)
        background_thread_wake(&wal->thread);
}

/* How long a log that nobody waits for goes on gathering. */
static int gathering_ms(struct wal *wal)
{
    if (!wal->relaxed || wal->backlog >= SEGMENT_WRITE_LIMIT)
        return 0;
    pthread_mutex_lock(&wal->mutex);
    int64_t left_ms =
        wal->urgent ? 0 : RELAXED_INTERVAL_MS - (clock_steady_ns() - wal->synced_ns) / NS_PER_MS;
    pthread_mutex_unlock(&wal->mutex);
    return (int)MAX(left_ms, 0);
}

/* A burst of writes leaves a few megabytes of buffers, which an idle log gives back. Returns how long the
 * thread may sleep. */
static int shrink_when_idle(struct wal *wal)
{
    pthread_mutex_lock(&wal->mutex);
    int64_t left_ms = IDLE_AFTER_MS - (clock_steady_ns() - wal->synced_ns) / NS_PER_MS;
    bool shrinks = wal->has_large_buffers && left_ms <= 0 && !wal->writing;
    if (shrinks) {
        while (wal->recycled_count > 0)
            buffer_free(&wal->recycled[--wal->recycled_count]);
        log_writer_shrink(&wal->writer);
        wal->has_large_buffers = false;
    }
    int sleep_ms = wal->has_large_buffers ? (int)MAX(left_ms, 1) : BACKGROUND_IDLE;
    pthread_mutex_unlock(&wal->mutex);
    if (shrinks) {
        memory_trim_thread();
        memory_trim();
    }
    return sleep_ms;
}

static int log_thread_step(void *context)
{
    struct wal *wal = context;
    int delay_ms = gathering_ms(wal);
    if (delay_ms > 0)
        return delay_ms;
    return wal_write(wal) ? BACKGROUND_AGAIN : shrink_when_idle(wal);
}

enum status wal_start(struct wal *wal, struct error *error)
{
    return background_thread_start(&wal->thread, "venn-log", 0, log_thread_step, wal, error);
}

/* Called with the mutex. */
static void wait_for_round(struct wal *wal)
{
    if (!wal->thread.started) {
        write_round(wal);
        store_signal_post(wal->signal);
        return;
    }
    wal->urgent = true;
    background_thread_wake(&wal->thread);
    pthread_cond_wait(&wal->written, &wal->mutex);
}

/* Another thread may have claimed the failure and not have published it yet. */
static enum status outcome_of_wait(struct wal *wal, bool failed, struct error *error)
{
    enum status status = store_signal_failure(wal->signal, error);
    return status == STATUS_OK && failed ? error_set(error, STATUS_IO, "the log cannot be written") : status;
}

enum status wal_wait(struct wal *wal, uint64_t lsn, struct error *error)
{
    pthread_mutex_lock(&wal->mutex);
    while (wal->durable_lsn < lsn && !wal->failed)
        wait_for_round(wal);
    bool failed = wal->failed;
    pthread_mutex_unlock(&wal->mutex);
    return outcome_of_wait(wal, failed, error);
}

enum status wal_wait_for_mark(struct wal *wal, struct wal_mark *mark, struct error *error)
{
    pthread_mutex_lock(&wal->mutex);
    while (wal->mark_pending && !wal->failed)
        wait_for_round(wal);
    *mark = wal->mark;
    bool failed = wal->failed;
    pthread_mutex_unlock(&wal->mutex);
    return outcome_of_wait(wal, failed, error);
}

struct wal_stats wal_stats(struct wal *wal)
{
    pthread_mutex_lock(&wal->mutex);
    struct wal_stats stats = wal->stats;
    pthread_mutex_unlock(&wal->mutex);
    return stats;
}

/* The data thread's side. */

static uint64_t reservation_charge(size_t size)
{
    return log_space_charge(size) + LOG_BATCH_CHARGE;
}

inline enum status wal_find_room(struct wal *wal, size_t size, bool only_removes, uint64_t held)
{
    if (size > STORE_RECORD_LIMIT || held + reservation_charge(size) > STORE_RECORD_LIMIT)
        return STATUS_TOO_BIG;
    uint64_t need = reservation_charge(size) + log_space_kept_room(wal->space, only_removes);
    return log_space_has_room(wal->space, wal->charged + need)
               ? STATUS_OK
               : space_thread_ask_room(wal->space_thread, wal->charged, need);
}

inline enum status wal_reserve(struct wal *wal, size_t size, bool only_removes, uint64_t *held)
{
    enum status status = wal_find_room(wal, size, only_removes, *held);
    if (status == STATUS_OK) {
        wal->charged += reservation_charge(size);
        *held += reservation_charge(size);
    }
    return status;
}

void wal_release(struct wal *wal, uint64_t kept, uint64_t *held)
{
    wal->charged -= *held - kept;
    *held = kept;
}

static int64_t stamp(struct wal *wal)
{
    if (!wal->following) {
        int64_t now_us = wal->clock->wall_us(wal->clock);
        wal->last_time_us = MAX(wal->last_time_us, now_us);
    }
    return wal->last_time_us;
}

static void push(struct wal *wal, enum pending_write_kind kind, struct buffer *bytes, uint64_t charge,
                 int64_t time_us)
{
    struct pending_writes *queue = &wal->queue;
    queue->items = memory_grow(queue->items, &queue->capacity, queue->count + 1, sizeof *queue->items);
    queue->items[queue->count++] = (struct pending_write){kind, *bytes, charge, time_us, time_us};
    *bytes = (struct buffer){0};
    wal->backlog += charge;
}

/* Called with the mutex. */
static void queue_open_batch(struct wal *wal, int64_t time_us)
{
    if (wal->open.size == 0)
        return;
    struct pending_write *last = wal->queue.count > 0 ? &wal->queue.items[wal->queue.count - 1] : NULL;
    if (last && last->kind == PENDING_WRITE_RUN && time_us - last->first_time_us <= MERGE_WINDOW_US &&
        last->bytes.size + wal->open.size <= BATCH_RAW_LIMIT) {
        buffer_append(&last->bytes, buffer_slice(&wal->open));
        last->charge += wal->open_charge;
        last->time_us = time_us;
        wal->backlog += wal->open_charge;
        wal->open.size = 0;
    } else {
        push(wal, PENDING_WRITE_RUN, &wal->open, wal->open_charge, time_us);
        if (wal->recycled_count > 0)
            wal->open = wal->recycled[--wal->recycled_count];
    }
    wal->open_charge = 0;
}

/* Nobody is woken, as the record that has this time follows, and a flush after it. */
void wal_set_time(struct wal *wal, int64_t time_us)
{
    if (time_us <= wal->last_time_us)
        return;
    if (wal->open.size > 0) {
        pthread_mutex_lock(&wal->mutex);
        queue_open_batch(wal, wal->last_time_us);
        pthread_mutex_unlock(&wal->mutex);
    }
    wal->last_time_us = time_us;
}

inline uint64_t wal_append(struct wal *wal, struct slice record)
{
    uint64_t charge = log_space_charge(record.size) + (wal->open.size == 0 ? LOG_BATCH_CHARGE : 0);
    wal->open_charge += charge;
    wal->charged += charge;
    uint8_t *at = store_varint(buffer_reserve(&wal->open, VARINT_MAX_SIZE + record.size), record.size);
    wal->open.size = (size_t)(slice_copy(at, record) - wal->open.data);
    return ++wal->last_lsn;
}

/* Queues the open batch and then one more pending write. */
static int64_t flush_with(struct wal *wal, enum pending_write_kind kind, struct buffer *bytes,
                          uint64_t charge)
{
    int64_t time_us = stamp(wal);
    wal->charged += charge;
    pthread_mutex_lock(&wal->mutex);
    queue_open_batch(wal, time_us);
    push(wal, kind, bytes, charge, time_us);
    wal->mark_pending |= kind == PENDING_WRITE_MARK;
    pthread_mutex_unlock(&wal->mutex);
    background_thread_wake(&wal->thread);
    return time_us;
}

uint64_t wal_append_buffer(struct wal *wal, struct buffer *record)
{
    if (record->size >= LARGE_RECORD_SIZE) {
        flush_with(wal, PENDING_WRITE_ONE_RECORD, record, log_space_charge(record->size) + LOG_BATCH_CHARGE);
        return ++wal->last_lsn;
    }
    uint64_t lsn = wal_append(wal, buffer_slice(record));
    record->size = 0;
    return lsn;
}

int64_t wal_mark(struct wal *wal)
{
    return flush_with(wal, PENDING_WRITE_MARK, &(struct buffer){0}, 0);
}

void wal_flush(struct wal *wal)
{
    if (wal->open.size == 0)
        return;
    int64_t time_us = stamp(wal);
    pthread_mutex_lock(&wal->mutex);
    /* Whoever is writing, or gathering, looks at the queue again. */
    bool gathering = wal->relaxed && wal->queue.count > 0 && wal->backlog < SEGMENT_WRITE_LIMIT;
    bool must_wake = !wal->writing && !gathering;
    queue_open_batch(wal, time_us);
    pthread_mutex_unlock(&wal->mutex);
    if (must_wake)
        background_thread_wake(&wal->thread);
}

bool wal_write_is_quick(const struct wal *wal)
{
    return wal->open.size > 0 && !wal->relaxed && wal->fast_syncs >= FAST_SYNCS_NEEDED &&
           wal->backlog + wal->open_charge <= QUICK_SIZE_LIMIT;
}

uint64_t wal_flush_quietly(struct wal *wal)
{
    int64_t time_us = stamp(wal);
    pthread_mutex_lock(&wal->mutex);
    queue_open_batch(wal, time_us);
    pthread_mutex_unlock(&wal->mutex);
    return wal->last_lsn;
}

bool wal_is_behind(const struct wal *wal)
{
    return atomic_load_explicit(&wal->backlog, memory_order_relaxed) + wal->open_charge > BACKLOG_LIMIT;
}
