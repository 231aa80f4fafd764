#include "engine/replica/replication.h"

#include "base/memory.h"
#include "base/require.h"
#include "engine/changes/record.h"
#include "engine/engine_internal.h"
#include "engine/expiry/masked_members.h"
#include "engine/persistence/loading.h"
#include "storage/store.h"

#define ROOM_AHEAD (256 * KIB)
#define QUEUE_LIMIT (64 * MIB)
/* Of a record that takes about as long as a light command may. */
#define LIGHT_SIZE (16 * KIB)

struct received {
    struct received *next;
    size_t size;
    uint8_t bytes[];
};

/* A walk over all that a record will touch. A NULL key is a whole database. */
struct walk {
    void (*visit)(struct walk *walk, unsigned database, const struct slice *key, enum access access);
    struct engine *engine;
    bool as_job;
    bool must_wait;
    bool reads_other_keys; /* so its size tells nothing of its cost */
};

static void visit_key(void *context, unsigned database, const struct slice *key, enum access access)
{
    struct walk *walk = context;
    walk->reads_other_keys |= access == ACCESS_READ;
    walk->visit(walk, database, key, access);
}

/* False if the record is malformed. */
static bool walk_record(struct walk *walk, struct slice record)
{
    for (struct reader reader = reader_of(record); reader.rest.size;) {
        struct change change;
        if (!change_next(&reader, &change))
            return false;
        change_visit_keys(&change, visit_key, walk);
        walk->reads_other_keys |= change.kind->source != SOURCE_NONE;
    }
    return true;
}

/* Even reading a key puts back the members that a reader has masked. */
static void check_hold(struct walk *walk, unsigned database, const struct slice *key, enum access access)
{
    struct engine *engine = walk->engine;
    if (engine->holds.count == 0 || walk->must_wait)
        return;
    if (key && masked_members_exist(engine->databases[database], *key))
        access = ACCESS_WRITE;
    walk->must_wait = engine_must_wait(engine, database, key, access, walk->as_job);
}

static void take_hold(struct walk *walk, unsigned database, const struct slice *key, enum access access)
{
    transaction_hold(walk->engine->replayer, database, key, access);
}

static struct walk inspect(struct engine *engine, struct slice record, bool as_job, bool *well_formed)
{
    struct walk walk = {.visit = check_hold, .engine = engine, .as_job = as_job};
    *well_formed = record.size > 0 && walk_record(&walk, record);
    return walk;
}

static bool is_heavy(const struct walk *walk, struct slice record)
{
    return record.size > LIGHT_SIZE || walk->reads_other_keys;
}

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
    /* A snapshot cuts only where all that was logged has been applied. */
    size_t limit = engine->snapshots.stage == SNAPSHOT_PREPARING ? 1 : QUEUE_LIMIT;
    return engine->arrivals.size < limit && !store_log_is_behind(engine->store) &&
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
    bool well_formed;
    struct walk walk = inspect(engine, record, false, &well_formed);
    if (!well_formed)
        return error_set(error, STATUS_INVALID, "a record is malformed, or comes from a newer Venn");
    uint64_t held = 0;
    if (!reserve(engine, record.size, &held))
        return error_set(error, STATUS_NO_SPACE, "this server's disk has no room for the log");
    enum status status = STATUS_OK;
    if (engine->arrivals.first || walk.must_wait || is_heavy(&walk, record))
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

static struct slice first_record(const struct arrivals *arrivals)
{
    return slice_of(arrivals->first->bytes, arrivals->first->size);
}

static void apply_first(struct job *job, void *argument)
{
    (void)job;
    struct engine *engine = argument;
    struct arrivals *arrivals = &engine->arrivals;
    arrivals->status = engine_replay(engine, engine->last_lsn + 1, first_record(arrivals), &arrivals->error);
}

/* False if it must wait for the jobs of readers. */
static bool begin_first(struct engine *engine)
{
    struct transaction *replayer = engine->replayer;
    struct slice record = first_record(&engine->arrivals);
    bool well_formed;
    struct walk walk = inspect(engine, record, true, &well_formed);
    if (walk.must_wait)
        return false;
    if (!is_heavy(&walk, record)) {
        apply_first(NULL, engine);
        return true;
    }
    replayer->job = job_create(apply_first, engine);
    walk_record(&(struct walk){.visit = take_hold, .engine = engine}, record);
    /* The write may have been acknowledged, so readers of its keys wait for it from the start. */
    replayer->internal->changing = true;
    return true;
}

static void end_first(struct engine *engine)
{
    if (engine->replayer->job)
        job_destroy(engine->replayer->job);
    engine->replayer->job = NULL;
    dequeue(&engine->arrivals);
}

static enum status outcome(const struct arrivals *arrivals, struct error *error)
{
    if (arrivals->status != STATUS_OK)
        *error = arrivals->error;
    return arrivals->status;
}

enum status engine_apply_work(struct engine *engine, enum applying *state, struct error *error)
{
    struct arrivals *arrivals = &engine->arrivals;
    *state = APPLYING_NOTHING;
    int64_t stop_ns = arrivals->first ? clock_steady_ns() + JOB_SLICE_NS : 0;
    while (arrivals->first && arrivals->status == STATUS_OK) {
        if (!engine->replayer->job && !begin_first(engine)) {
            *state = *state == APPLYING_MOVED_ON ? APPLYING_MOVED_ON : APPLYING_AWAITS_JOBS;
            break;
        }
        struct job *job = engine->replayer->job;
        if (job && !job_ended(job) && !job_run(job, JOB_SLICE_NS)) {
            *state = APPLYING_HOLDS_KEYS;
            break;
        }
        end_first(engine);
        *state = APPLYING_MOVED_ON;
        /* Those who waited for a job get their turn before the next. */
        if (job || clock_steady_ns() >= stop_ns)
            break;
    }
    return outcome(arrivals, error);
}

enum status arrivals_finish(struct engine *engine, struct error *error)
{
    holds_finish_all(engine);
    enum status status = outcome(&engine->arrivals, error);
    for (enum applying state; engine->arrivals.first && status == STATUS_OK;)
        status = engine_apply_work(engine, &state, error);
    return status;
}

void arrivals_discard(struct engine *engine)
{
    if (engine->replayer->job)
        job_finish(engine->replayer->job);
    while (engine->arrivals.first)
        end_first(engine);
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
    engine->durable_lsn = MIN(engine->durable_lsn, lsn);
}
