#include "engine/scheduler/key_locks.h"

#include "base/require.h"
#include "engine/engine_internal.h"

enum {
    /* Work that only reads, and more keys than this, freezes their whole database instead. */
    WIDE_READ = 1024
};

#define FOR_EACH_CLAIMANT(each, list)                                                                        \
    for (struct link *link_ = (list)->first; link_; link_ = link_->next)                                     \
        for (struct work * (each) = CONTAINER_OF(link_, struct work, claim); (each); (each) = NULL)

static enum lock_mode strongest(const uint16_t masks[LOCK_WRITE + 1], unsigned database)
{
    return masks[LOCK_WRITE] >> database & 1  ? LOCK_WRITE
           : masks[LOCK_READ] >> database & 1 ? LOCK_READ
                                              : LOCK_NONE;
}

/* Of a key, or with NULL of any in the database. */
static enum lock_mode claimed_mode(const struct claims *claims, unsigned database,
                                   const struct hashed_key *key)
{
    enum lock_mode mode = strongest(claims->some, database);
    if (key && mode != LOCK_NONE) {
        const struct key_slot *slot = key_table_find(&claims->keys, *key);
        mode = slot ? slot->mark : LOCK_NONE;
    }
    enum lock_mode whole = strongest(claims->whole, database);
    return MAX(mode, whole);
}

static enum lock_mode locked_mode(const struct work *holder, unsigned database, const struct hashed_key *key)
{
    enum lock_mode mode = claimed_mode(&holder->claims, database, key);
    return mode == LOCK_READ && holder->claims.reads_released ? LOCK_NONE : mode;
}

/* A reader of a key that a job will write comes before that job. It cannot once the job has changed
 * something, or once a write has come after the job, as the reader may know of that. */
static bool may_be_passed(const struct work *holder)
{
    return !holder->transaction->internal->changing && !holder->claims.is_overtaken;
}

/* Then whoever reads the key changes it. */
static bool is_due(const struct transaction *transaction, const struct hashed_key *key)
{
    const struct hashtable_place *place = engine_seek(transaction->engine, key->database, key->key);
    return place->found && stored_entry_due_ms(place->value) <= transaction->now_ms;
}

struct search {
    const struct work *work;
    const struct transaction *transaction;
    bool passes; /* it may come before a job that writes what it reads */
    bool queues; /* behind earlier work */
    struct work *obstacle;
};

static bool is_blocked_by(const struct search *search, const struct work *holder, enum lock_mode locked,
                          const struct hashed_key *key, enum access access)
{
    if (locked == LOCK_NONE || access == ACCESS_WRITE)
        return locked != LOCK_NONE;
    if (locked == LOCK_WRITE && !(search->passes && may_be_passed(holder)))
        return true;
    /* A reader masks what has expired, which a job that has its views does not notice. A writer must log the
     * removal. */
    bool may_mask =
        locked == LOCK_READ && holder->claims.has_views && search->work->cost.intent == INTENT_READ;
    return !may_mask && key && is_due(search->transaction, key);
}

static void find_obstacle(void *context, unsigned database, const struct slice *name, enum access access)
{
    struct search *search = context;
    if (search->obstacle)
        return;
    const struct key_locks *locks = &search->transaction->engine->locks;
    struct hashed_key hashed =
        engine_hash_key(search->transaction->engine, database, name ? *name : SLICE(""));
    const struct hashed_key *key = name ? &hashed : NULL;
    FOR_EACH_CLAIMANT (holder, &locks->holders)
        if (holder != search->work &&
            is_blocked_by(search, holder, locked_mode(holder, database, key), key, access))
            search->obstacle = holder;
    for (struct link *link = search->queues ? locks->queue.first : NULL; link && !search->obstacle;
         link = link->next) {
        struct work *waiter = CONTAINER_OF(link, struct work, claim);
        bool is_earlier = !search->work->ticket || waiter->ticket < search->work->ticket;
        if (is_earlier &&
            claimed_mode(&waiter->claims, database, key) >= (access == ACCESS_WRITE ? LOCK_READ : LOCK_WRITE))
            search->obstacle = waiter;
    }
}

struct work *key_locks_obstacle(struct work *work, const struct transaction *transaction)
{
    const struct key_locks *locks = &transaction->engine->locks;
    bool reads = work->cost.intent == INTENT_READ;
    struct search search = {work, transaction,
                            .passes = reads && work->form <= WORK_LIGHT && !transaction->roams,
                            .queues = !reads && work->form == WORK_HEAVY && locks->queue.count > 0};
    if (locks->holders.count > 0 || search.queues)
        work->type->visit_keys(work, find_obstacle, &search);
    return search.obstacle;
}

static void add_claim(void *context, unsigned database, const struct slice *key, enum access access)
{
    struct work *work = context;
    struct claims *claims = &work->claims;
    enum lock_mode mode = access == ACCESS_WRITE ? LOCK_WRITE : LOCK_READ;
    if (!key || (work->cost.intent == INTENT_READ && mode == LOCK_READ && claims->keys.count >= WIDE_READ)) {
        claims->whole[mode] |= (uint16_t)(1U << database);
        return;
    }
    struct key_slot *slot = key_table_add(&claims->keys, engine_hash_key(work->engine, database, *key));
    slot->mark = MAX(slot->mark, (uint8_t)mode);
    claims->some[mode] |= (uint16_t)(1U << database);
}

static void wake_waiters(struct work *work)
{
    for (struct link *link; (link = linked_list_pop(&work->waiters));)
        linked_list_append(&work->engine->locks.woken, link);
}

void key_locks_wait(struct work *work, struct work *obstacle)
{
    if (!work->claim.linked_list) {
        work->type->visit_keys(work, add_claim, work);
        linked_list_append(&work->engine->locks.queue, &work->claim);
    }
    linked_list_append(&obstacle->waiters, &work->state);
}

/* Whoever comes after this job comes after those whose inputs it writes, even before it has changed them. */
static void add_lock(void *context, unsigned database, const struct slice *key, enum access access)
{
    struct work *work = context;
    add_claim(work, database, key, access);
    if (access == ACCESS_WRITE && work->engine->locks.holders.count > 0) {
        struct hashed_key hashed = engine_hash_key(work->engine, database, key ? *key : SLICE(""));
        key_locks_note_change(work->engine, database, key ? &hashed : NULL);
    }
}

void key_locks_take(struct work *work, struct transaction *transaction)
{
    key_locks_release(work);
    work->type->visit_keys(work, add_lock, work);
    /* It may have removed what had expired from a key that it only reads. */
    struct slice events = buffer_slice(&transaction->internal->events);
    for (struct event event; events_next(&events, &event);)
        add_claim(work, event.database, event_is_on_database(&event) ? NULL : &event.key, ACCESS_WRITE);
    work->transaction = transaction;
    transaction->internal->work = work;
    linked_list_append(&work->engine->locks.holders, &work->claim);
}

void key_locks_note_views(struct work *work)
{
    work->claims.has_views = true;
    wake_waiters(work);
}

void key_locks_release_reads(struct work *work)
{
    if (!work->claims.some[LOCK_WRITE] && !work->claims.whole[LOCK_WRITE])
        key_locks_release(work);
    work->claims.reads_released = true;
    wake_waiters(work);
}

void key_locks_release(struct work *work)
{
    if (!work->claim.linked_list)
        return;
    linked_list_remove(&work->claim);
    key_table_free(&work->claims.keys);
    work->claims = (struct claims){0};
    wake_waiters(work);
}

bool transaction_meets_lock(const struct transaction *transaction, struct slice key)
{
    const struct linked_list *holders = &transaction->engine->locks.holders;
    if (holders->count == 0)
        return false;
    struct hashed_key hashed = engine_hash_key(transaction->engine, transaction->database, key);
    FOR_EACH_CLAIMANT (holder, holders)
        if (holder->transaction != transaction && locked_mode(holder, hashed.database, &hashed) != LOCK_NONE)
            return true;
    return false;
}

bool work_run_slice(struct work *work, int64_t slice_ns)
{
    if (job_ended(work->job))
        return true;
    if (work->type->enter)
        work->type->enter(work);
    bool ended = job_run(work->job, slice_ns);
    work->slices++;
    if (work->type->leave)
        work->type->leave(work);
    return ended;
}

/* One that roams cannot come before a job, as its next key may force that job to come first. */
static struct work *holder_in_way(const struct transaction *transaction, unsigned database,
                                  const struct hashed_key *key, enum lock_mode tolerated)
{
    FOR_EACH_CLAIMANT (holder, &transaction->engine->locks.holders) {
        enum lock_mode locked =
            holder->transaction == transaction ? LOCK_NONE : locked_mode(holder, database, key);
        bool lacks_views = locked == LOCK_READ && tolerated == LOCK_READ && !holder->claims.has_views;
        if (locked > tolerated || lacks_views ||
            (locked == LOCK_WRITE && (transaction->roams || !may_be_passed(holder))))
            return holder;
    }
    return NULL;
}

/* The job's record is logged before the transaction's. That order is right even if the transaction has read
 * or changed things already: had any of them concerned the job, it would have been run then. */
void key_locks_clear_way(struct transaction *transaction, unsigned database, const struct slice *key,
                         enum lock_mode tolerated)
{
    struct hashed_key hashed = engine_hash_key(transaction->engine, database, key ? *key : SLICE(""));
    for (struct work *holder;
         (holder = holder_in_way(transaction, database, key ? &hashed : NULL, tolerated));)
        work_run_slice(holder, JOB_SLICE_NS);
}

void key_locks_clear_all(struct engine *engine)
{
    while (engine->locks.holders.first)
        work_run_slice(CONTAINER_OF(engine->locks.holders.first, struct work, claim), JOB_SLICE_NS);
}

void key_locks_note_change(struct engine *engine, unsigned database, const struct hashed_key *key)
{
    FOR_EACH_CLAIMANT (holder, &engine->locks.holders) {
        struct claims *claims = &holder->claims;
        if (claims->has_views && !claims->is_overtaken)
            claims->is_overtaken = claimed_mode(claims, database, key) != LOCK_NONE;
    }
}

bool key_locks_any_changing(const struct engine *engine)
{
    FOR_EACH_CLAIMANT (holder, &engine->locks.holders)
        if (holder->transaction->internal->changing)
            return true;
    return false;
}

bool key_locks_allow_cut(const struct engine *engine)
{
    FOR_EACH_CLAIMANT (holder, &engine->locks.holders)
        if (holder->transaction->internal->placed_lsn)
            return false;
    return !key_locks_any_changing(engine);
}
