#include "engine/scheduler/scheduler.h"

#include "base/require.h"
#include "engine/engine_internal.h"
#include "engine/keyspace/frozen.h"
#include "heap/version.h"
#include "storage/store.h"

#define FIRST_SLICE_NS (JOB_SLICE_NS / 10)
/* Views may keep this much memory alive for jobs that stand by, or a share of the data if that is more. */
#define LEAST_VIEW_LIMIT (64 * MIB)

enum {
    DATA_PER_VIEW_LIMIT = 4,
    MOST_SHARES = 8,
};

static struct work *work_at(struct link *link)
{
    return link ? CONTAINER_OF(link, struct work, state) : NULL;
}

static void move_to(struct linked_list *list, struct work *work)
{
    linked_list_remove(&work->state);
    linked_list_append(list, &work->state);
}

static void take_ticket(struct work *work)
{
    if (!work->ticket)
        work->ticket = ++work->engine->scheduler.last_ticket;
}

static enum verdict wait_in(struct linked_list *list, struct work *work)
{
    take_ticket(work);
    key_locks_release(work);
    linked_list_append(list, &work->state);
    return VERDICT_WAIT;
}

struct expiry_search {
    struct transaction *transaction;
    bool is_heavy;
};

static void look_for_heavy_expiry(void *context, unsigned database, const struct slice *key,
                                  enum access access)
{
    struct expiry_search *search = context;
    (void)access;
    search->is_heavy = search->is_heavy || (key && expiry_is_heavy(search->transaction, database, *key));
}

static inline bool members_may_be_due(const struct transaction *transaction)
{
    const struct engine *engine = transaction->engine;
    return engine->has_member_deadlines && engine->member_due_ms <= transaction->now_ms;
}

/* Reading a key first removes its expired members, and there may be many. */
static bool is_heavy(struct work *work, struct transaction *transaction)
{
    struct expiry_search search = {transaction, work->cost.work >= HEAVY_WORK};
    if (!search.is_heavy && members_may_be_due(transaction))
        work->type->visit_keys(work, look_for_heavy_expiry, &search);
    return search.is_heavy;
}

/* Jobs that overlap in their changes would never leave a snapshot a moment to cut at. */
static bool background_is_behind(const struct engine *engine)
{
    return engine->snapshots.awaits_jobs || garbage_is_behind(&engine->garbage) ||
           engine->scheduler.holds_heavy_writers;
}

void engine_hold_heavy_writers(struct engine *engine, bool holds)
{
    engine->scheduler.holds_heavy_writers = holds;
}

NOT_INLINED static enum verdict take_turn(struct work *work, struct transaction *transaction)
{
    struct scheduler *scheduler = &work->engine->scheduler;
    struct work *obstacle = key_locks_obstacle(work, transaction);
    if (!obstacle && (work->form == WORK_LIGHT || work->form == WORK_BLOCK) && is_heavy(work, transaction)) {
        work->form = WORK_HEAVY;
        obstacle = key_locks_obstacle(work, transaction);
    }
    bool is_next = work->is_next;
    work->is_next = false;
    if (obstacle) {
        take_ticket(work);
        key_locks_wait(work, obstacle);
        return VERDICT_WAIT;
    }
    key_locks_release(work);
    if (work->form != WORK_HEAVY)
        return VERDICT_RUN;
    if (work->cost.intent != INTENT_READ && background_is_behind(work->engine))
        return wait_in(&scheduler->awaiting_background, work);
    if (scheduler->running.count >= JOB_LIMIT || (scheduler->awaiting_place.count > 0 && !is_next))
        return wait_in(&scheduler->awaiting_place, work);
    return VERDICT_JOB;
}

enum verdict scheduler_submit(struct work *work, struct transaction *transaction)
{
    struct engine *engine = work->engine = transaction->engine;
    bool writes = work->cost.intent != INTENT_READ;
    linked_list_remove(&work->state);
    if (writes && !work->is_urgent && admission_must_wait(engine, &work->cost))
        return wait_in(&engine->scheduler.awaiting_disk, work);
    bool is_plain = engine->locks.holders.count == 0 && !work->ticket && work->form != WORK_HEAVY &&
                    work->cost.work < HEAVY_WORK && !members_may_be_due(transaction);
    enum verdict verdict = is_plain ? VERDICT_RUN : take_turn(work, transaction);
    if (verdict == VERDICT_WAIT || work->cost.intent <= INTENT_MAY_WRITE)
        return verdict;
    return transaction_admit(transaction, &work->cost, &work->refusal) ? verdict : VERDICT_REFUSED;
}

void scheduler_freeze_inputs(struct work *work)
{
    struct transaction *transaction = work->transaction;
    const struct claims *claims = &work->claims;
    unsigned selected = transaction->database;
    unsigned whole = claims->whole[LOCK_READ] | claims->whole[LOCK_WRITE];
    for (unsigned left = claims->whole[LOCK_READ] & ~(unsigned)claims->whole[LOCK_WRITE]; left;
         left &= left - 1)
        frozen_add_database(transaction, (unsigned)__builtin_ctz(left));
    FOR_EACH_KEY_SLOT (slot, &claims->keys) {
        if (slot->mark != LOCK_READ || whole >> slot->database & 1)
            continue;
        transaction->database = slot->database;
        transaction_freeze(transaction, slot->key, work->logs_reads);
    }
    transaction->database = selected;
    key_locks_note_views(work);
    if (!work->logs_reads)
        key_locks_release_reads(work);
}

static void run_work(struct job *job, void *argument)
{
    struct work *work = argument;

    scheduler_freeze_inputs(work);
    work->type->run(work);
    work->lsn = transaction_commit(work->transaction);
    work->has_committed = true;
    frozen_release(work->transaction, job);
    move_to(&work->engine->scheduler.ended, work);
}

struct job *scheduler_make_job(struct engine *engine, struct job *job, job_body *body, void *argument)
{
    if (job)
        job_restart(job, body, argument);
    else
        job = job_create(body, argument);
    job->workers = engine->scheduler.workers;
    job->pauses = engine->scheduler.pauses;
    return job;
}

static bool locks_inputs(const struct work *work)
{
    return work->claim.linked_list && !work->claims.reads_released &&
           (work->claims.some[LOCK_READ] || work->claims.whole[LOCK_READ]);
}

void scheduler_start(struct work *work, struct transaction *transaction)
{
    struct scheduler *scheduler = &work->engine->scheduler;
    transaction->job = work->job = scheduler_make_job(work->engine, scheduler->spare_job, run_work, work);
    scheduler->spare_job = NULL;
    work->slices = 0;
    work->has_committed = false;
    key_locks_take(work, transaction);
    linked_list_append(&scheduler->running, &work->state);
    do
        work_run_slice(work, FIRST_SLICE_NS);
    while (locks_inputs(work) && !scheduler->pauses && work->slices < JOB_SLICE_NS / FIRST_SLICE_NS &&
           job_can_run(work->job));
}

struct work *scheduler_take(struct engine *engine)
{
    struct scheduler *scheduler = &engine->scheduler;
    struct work *work = work_at(linked_list_pop(&scheduler->ended));
    if (!work)
        return work_at(linked_list_pop(&engine->locks.woken));
    if (scheduler->spare_job)
        job_destroy(scheduler->spare_job);
    scheduler->spare_job = work->job;
    work->job = work->transaction->job = NULL;
    return work;
}

void scheduler_forget(struct work *work)
{
    REQUIRE(!work->job);
    linked_list_remove(&work->state);
    key_locks_release(work);
    work->ticket = 0;
    work->is_next = false;
    work->transaction = NULL;
}

static size_t viewed_size(const struct engine *engine)
{
    return heap_viewed_size(engine->space.heap) + engine->frozen_size;
}

static bool views_keep_too_much(const struct engine *engine)
{
    struct heap_sizes heap = heap_sizes(engine->space.heap);
    return viewed_size(engine) > MAX(LEAST_VIEW_LIMIT, (heap.live + heap.dirty) / DATA_PER_VIEW_LIMIT);
}

bool scheduler_stand_by(struct work *work)
{
    if (work->claim.linked_list || work->has_committed || views_keep_too_much(work->engine))
        return false;
    move_to(&work->engine->scheduler.standing_by, work);
    return true;
}

bool scheduler_is_standing_by(const struct work *work)
{
    return work->job && work->state.linked_list == &work->engine->scheduler.standing_by;
}

void scheduler_go_on(struct work *work)
{
    if (scheduler_is_standing_by(work))
        move_to(&work->engine->scheduler.running, work);
}

static void wake_some(struct engine *engine, struct linked_list *list, size_t count)
{
    for (; count > 0 && list->first; count--) {
        work_at(list->first)->is_next = list == &engine->scheduler.awaiting_place;
        move_to(&engine->locks.woken, work_at(list->first));
    }
}

void scheduler_wake(struct engine *engine)
{
    struct scheduler *scheduler = &engine->scheduler;
    if (scheduler->awaiting_disk.count > 0 && !admission_is_behind(engine))
        wake_some(engine, &scheduler->awaiting_disk, SIZE_MAX);
    if (!background_is_behind(engine))
        wake_some(engine, &scheduler->awaiting_background, SIZE_MAX);
    wake_some(engine, &scheduler->awaiting_place, JOB_LIMIT - MIN(JOB_LIMIT, scheduler->running.count));
    if (scheduler->standing_by.count > 0 && scheduler->running.count < JOB_LIMIT &&
        views_keep_too_much(engine))
        scheduler_go_on(work_at(scheduler->standing_by.first));
}

int64_t scheduler_share_ns(const struct engine *engine, uint64_t backlog)
{
    /* In a simulation each takes one step, so that the clock decides nothing. */
    if (engine->scheduler.pauses)
        return 0;
    return MAX(JOB_SLICE_NS, engine->served_ns * (int64_t)MIN(1 + backlog, MOST_SHARES));
}

int64_t engine_share_ns(const struct engine *engine)
{
    return scheduler_share_ns(engine, 0);
}

/* A change may reach pages that the running snapshot has yet to copy, which adds to its queue. */
static bool can_run(const struct work *work)
{
    return job_can_run(work->job) &&
           !(work->transaction->internal->changing && store_snapshot_is_behind(work->engine->store));
}

/* The first that can run, which goes to the back. */
static struct work *next_job(struct scheduler *scheduler)
{
    for (size_t left = scheduler->running.count; left > 0; left--) {
        struct work *work = work_at(scheduler->running.first);
        move_to(&scheduler->running, work);
        if (can_run(work))
            return work;
    }
    return NULL;
}

void scheduler_run_jobs(struct engine *engine, int64_t share_ns)
{
    struct scheduler *scheduler = &engine->scheduler;
    int64_t stop_ns = scheduler->running.count > 0 ? clock_steady_ns() + share_ns : 0;
    for (struct work *work; (work = next_job(scheduler));) {
        work_run_slice(work, MIN(share_ns, JOB_SLICE_NS));
        share_ns = stop_ns - clock_steady_ns();
        /* Those who waited for a job get their turn before the next slice. */
        if (share_ns <= 0 || engine->locks.woken.count > 0)
            break;
    }
}

bool scheduler_is_busy(const struct engine *engine)
{
    const struct scheduler *scheduler = &engine->scheduler;
    for (struct link *link = scheduler->running.first; link; link = link->next)
        if (can_run(work_at(link)))
            return true;
    return scheduler->ended.count + engine->locks.woken.count > 0 ||
           (scheduler->awaiting_place.count > 0 && scheduler->running.count < JOB_LIMIT);
}

bool engine_has_writers(const struct engine *engine)
{
    for (struct link *link = engine->scheduler.running.first; link; link = link->next)
        if (work_at(link)->cost.intent != INTENT_READ && !transaction_is_logged(work_at(link)->transaction))
            return true;
    return false;
}

void scheduler_finish_all(struct engine *engine)
{
    struct scheduler *scheduler = &engine->scheduler;
    key_locks_clear_all(engine);
    while (scheduler->running.count + scheduler->standing_by.count > 0) {
        struct work *work =
            work_at(scheduler->running.first ? scheduler->running.first : scheduler->standing_by.first);
        work_run_slice(work, JOB_SLICE_NS);
    }
    wake_some(engine, &scheduler->awaiting_disk, SIZE_MAX);
    wake_some(engine, &scheduler->awaiting_background, SIZE_MAX);
    wake_some(engine, &scheduler->awaiting_place, SIZE_MAX);
}

struct scheduler_stats scheduler_stats(const struct engine *engine)
{
    const struct scheduler *scheduler = &engine->scheduler;
    return (struct scheduler_stats){
        .jobs = scheduler->running.count + scheduler->standing_by.count,
        .standing_by = scheduler->standing_by.count,
        .waiting = engine->locks.queue.count + scheduler->awaiting_disk.count +
                   scheduler->awaiting_background.count + scheduler->awaiting_place.count,
        .viewed_size = viewed_size(engine),
    };
}
