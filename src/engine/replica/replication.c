#include "engine/replica/replication.h"

#include "base/memory.h"
#include "base/require.h"
#include "engine/changes/record.h"
#include "engine/engine_internal.h"
#include "engine/keyspace/frozen.h"
#include "engine/persistence/loading.h"
#include "storage/store.h"

#define ROOM_AHEAD (256 * KIB)
#define QUEUE_LIMIT (64 * MIB)
/* Of a record that takes about as long as a light command may. */
#define LIGHT_SIZE (16 * KIB)

enum {
    RECORD_WORK = 20,
    MOST_SHARES = 4, /* of a turn */
};

struct received {
    struct received *next;
    size_t size;
    uint8_t bytes[];
};

static struct slice first_record(const struct arrivals *arrivals)
{
    return slice_of(arrivals->first->bytes, arrivals->first->size);
}

/* False if the record is malformed. */
static bool inspect(struct slice record, bool *may_be_heavy)
{
    *may_be_heavy = record.size > LIGHT_SIZE;
    for (struct reader reader = reader_of(record); reader.rest.size;) {
        struct change change;
        if (!change_next(&reader, &change))
            return false;
        *may_be_heavy |= change.kind->may_be_heavy;
    }
    return record.size > 0;
}

static void visit_keys(struct work *work, access_visitor *visit, void *context)
{
    struct reader reader = reader_of(first_record(CONTAINER_OF(work, struct arrivals, work)));
    for (struct change change; reader.rest.size && change_next(&reader, &change);)
        change_visit_keys(&change, visit, context);
}

/* The write may have been acknowledged, so readers of its keys wait for it from the start. */
static void lock_keys(struct work *work)
{
    key_locks_take(work, work->engine->replayer);
    work->transaction->internal->changing = true;
}

/* Most records end within their slice, and so never need locks. */
static void lock_if_paused(struct work *work)
{
    if (CONTAINER_OF(work, struct arrivals, work)->is_applying && !work->claim.linked_list)
        lock_keys(work);
}

static const struct work_type record_type = {.visit_keys = visit_keys, .leave = lock_if_paused};

uint64_t engine_last_write_lsn(const struct engine *engine)
{
    return engine->last_lsn - engine->final_expiries;
}

uint64_t engine_received_lsn(const struct engine *engine)
{
    return store_last_lsn(engine->store);
}

bool engine_can_receive(struct engine *engine)
{
    return engine->arrivals.size < QUEUE_LIMIT && !store_log_is_behind(engine->store) &&
           !store_snapshot_is_behind(engine->store) && !store_is_asking_for_space(engine->store) &&
           !disk_budget_must_wait(engine, 0, WRITE_REPLICATED);
}

static void enqueue(struct arrivals *arrivals, struct slice record)
{
    struct received *received = memory_allocate(sizeof *received + record.size);
    received->next = NULL;
    received->size = record.size;
    slice_copy(received->bytes, record);
    *(arrivals->first ? &arrivals->last->next : &arrivals->first) = received;
    arrivals->last = received;
    arrivals->size += sizeof *received + record.size;
}

static void dequeue(struct arrivals *arrivals)
{
    struct received *received = arrivals->first;
    arrivals->first = received->next;
    arrivals->size -= sizeof *received + received->size;
    memory_free(received);
}

static bool reserve(struct engine *engine, size_t size, uint64_t *held)
{
    return disk_budget_admits(engine, size, WRITE_REPLICATED) &&
           store_reserve_at_once(engine->store, size, false, held) == STATUS_OK;
}

bool engine_has_room_for(struct engine *engine, size_t size)
{
    uint64_t held = 0;
    bool has_room = reserve(engine, size, &held);
    store_release(engine->store, &held);
    return has_room;
}

enum status engine_receive(struct engine *engine, struct slice record, int64_t time_us, struct error *error)
{
    REQUIRE(engine->following);
    bool may_be_heavy;
    if (!inspect(record, &may_be_heavy))
        return error_set(error, STATUS_INVALID, "a record is malformed, or comes from a newer Venn");
    uint64_t held = 0;
    if (!reserve(engine, record.size, &held))
        return error_set(error, STATUS_NO_SPACE, "this server's disk has no room for the log");
    enum status status = STATUS_OK;
    if (engine->arrivals.first || engine->locks.holders.count > 0 || may_be_heavy)
        enqueue(&engine->arrivals, record);
    else
        status = engine_replay(engine, engine->last_lsn + 1, record, error);
    if (status == STATUS_OK) {
        store_set_time(engine->store, time_us);
        store_append(engine->store, record);
    }
    store_release(engine->store, &held);
    /* A record cannot be put off once it has come, so the log grows ahead of the next. */
    store_reserve_must_wait(engine->store, ROOM_AHEAD, false);
    return status;
}

static void note_read(void *context, unsigned database, const struct slice *key, enum access access)
{
    (void)database, (void)key;
    *(bool *)context |= access == ACCESS_READ;
}

/* Returns whether the record took locks. */
static bool apply_first(struct engine *engine, struct job *job)
{
    struct arrivals *arrivals = &engine->arrivals;
    struct work *work = &arrivals->work;
    struct transaction *replayer = engine->replayer;
    replayer->job = job;
    work->transaction = NULL;
    bool reads = false;
    visit_keys(work, note_read, &reads);
    /* A reader may mask members of an input meanwhile. */
    if (reads) {
        transaction_begin(replayer, 0, 0);
        lock_keys(work);
        scheduler_freeze_inputs(work);
    }
    arrivals->is_applying = true;
    arrivals->status = engine_replay(engine, engine->last_lsn + 1, first_record(arrivals), &arrivals->error);
    arrivals->is_applying = false;
    replayer->job = NULL;
    dequeue(arrivals);
    snapshots_note_applied(engine);
    frozen_release(replayer, job);
    return work->transaction;
}

static bool may_apply_first(struct engine *engine)
{
    struct arrivals *arrivals = &engine->arrivals;
    return arrivals->first && arrivals->status == STATUS_OK &&
           !key_locks_obstacle(&arrivals->work, engine->replayer);
}

/* It stops after a record that had locks for more than a slice: a script may have made it run, or readers may
 * have waited. */
static void apply_queue(struct job *job, void *argument)
{
    struct engine *engine = argument;
    while (may_apply_first(engine)) {
        uint64_t slices = engine->arrivals.work.slices;
        if (apply_first(engine, job) && engine->arrivals.work.slices != slices)
            return;
        job_spend(job, RECORD_WORK);
    }
}

enum status engine_apply_work(struct engine *engine, struct error *error)
{
    struct arrivals *arrivals = &engine->arrivals;
    struct work *work = &arrivals->work;
    if (arrivals->first && (!work->job || job_ended(work->job))) {
        *work = (struct work){&record_type, .cost.intent = INTENT_ADD, .logs_reads = true, .engine = engine,
                              .job = scheduler_make_job(engine, work->job, apply_queue, engine)};
    }
    /* Applying takes longer than receiving, and readers should find what has been acknowledged. A long record
     * gets one share. */
    for (int left = MOST_SHARES; left > 0 && work->job && !job_ended(work->job) && job_can_run(work->job);
         left--) {
        uint64_t lsn_before = engine->last_lsn;
        work_run_slice(work, engine_share_ns(engine));
        if (engine->last_lsn == lsn_before)
            break;
    }
    if (arrivals->status != STATUS_OK)
        *error = arrivals->error;
    return arrivals->status;
}

bool arrivals_can_go_on(const struct engine *engine)
{
    struct job *job = engine->arrivals.work.job;
    return job && !job_ended(job) ? job_can_run(job) : engine->arrivals.first != NULL;
}

static void finish_job(struct engine *engine)
{
    key_locks_clear_all(engine);
    while (engine->arrivals.work.job && !work_run_slice(&engine->arrivals.work, JOB_SLICE_NS))
        continue;
}

enum status arrivals_finish(struct engine *engine, struct error *error)
{
    enum status status;
    do {
        finish_job(engine);
        status = engine_apply_work(engine, error);
    } while (status == STATUS_OK && engine->arrivals.first);
    finish_job(engine);
    return status;
}

void arrivals_discard(struct engine *engine)
{
    struct arrivals *arrivals = &engine->arrivals;
    if (!arrivals->work.job && !arrivals->first)
        return;
    finish_job(engine);
    if (arrivals->work.job)
        job_destroy(arrivals->work.job);
    while (arrivals->first)
        dequeue(arrivals);
}

enum status engine_set_following(struct engine *engine, bool following, struct error *error)
{
    enum status status = arrivals_finish(engine, error);
    engine->following = following;
    if (engine->store)
        store_set_following(engine->store, following);
    return status;
}

void engine_set_confirmed_lsn(struct engine *engine, uint64_t lsn)
{
    engine->confirmed_lsn = lsn;
    store_keep_rewindable(engine->store, lsn);
    engine->durable_lsn = MIN(engine->durable_lsn, lsn);
}
