#include "engine/transaction.h"

#include "base/memory.h"
#include "base/require.h"
#include "engine/changes/edit.h"
#include "engine/engine_internal.h"
#include "storage/store.h"
#include "structures/short_bytes.h"

enum {
    KEPT_BUFFER_SIZE = 64 * 1024,
    /* Filling new pages, and freeing them some day, for one unit of replay. */
    ALLOCATED_BYTES_A_UNIT = 16,
    /* What the store keeps for the few bytes of a flush, which reserves nothing. An empty database's flush is
     * not logged, so a repeated one follows a write, whose LOG_LENGTH_CHARGE pays for it. */
    UNRESERVED_SIZE = 2048,
    PAUSES_FOR_SPACE = 20000,
};

struct transaction *transaction_create(struct engine *engine)
{
    struct transaction *transaction = memory_allocate(sizeof *transaction);
    *transaction = (struct transaction){.engine = engine,
                                        .space = &engine->space,
                                        .internal = memory_zeroed(1, sizeof *transaction->internal)};
    return transaction;
}

void transaction_destroy(struct transaction *transaction)
{
    struct transaction_state *internal = transaction->internal;
    arena_free(&transaction->arena);
    buffer_free(&internal->record);
    buffer_free(&internal->events);
    buffer_free(&internal->scratch);
    memory_free(internal);
    memory_free(transaction);
}

inline void transaction_begin(struct transaction *transaction, unsigned database, int64_t now_ms)
{
    struct transaction_state *internal = transaction->internal;
    transaction->database = database;
    transaction->now_ms = now_ms;
    transaction->roams = transaction->logs_no_reads = transaction->is_last_write = false;
    transaction->result_deadline_ms = NO_DEADLINE;
    internal->logs = internal->role != ROLE_REPLAY && transaction->engine->store;
    internal->written = internal->was_admitted = false;
    internal->growth = 0;
    internal->allocated_before = transaction->space->heap->allocated_size;
    heap_claim_hints(transaction->space->heap);
}

void transaction_next_command(struct transaction *transaction)
{
    if (transaction->arena.used)
        arena_reset(&transaction->arena);
}

bool transaction_has_written(const struct transaction *transaction)
{
    return transaction->internal->written;
}

enum status transaction_reserve(struct transaction *transaction, size_t size, bool only_removes)
{
    struct transaction_state *internal = transaction->internal;
    if (!internal->logs || size == 0)
        return STATUS_OK;
    if (size <= STORE_RECORD_LIMIT &&
        !disk_budget_admits(transaction->engine, size, only_removes ? WRITE_REMOVES : WRITE_ADDS))
        return STATUS_NO_SPACE;
    struct store *store = transaction->engine->store;
    if (store_reserve(store, size, only_removes, &internal->reserved) == STATUS_OK)
        return STATUS_OK;
    /* The log has to grow. A job lets others be served meanwhile. */
    for (int left = transaction->job ? PAUSES_FOR_SPACE : 0;
         left > 0 && store_reserve_must_wait(store, size, only_removes); left--)
        job_pause(transaction->job);
    return store_reserve_at_once(store, size, only_removes, &internal->reserved);
}

bool transaction_has_room(struct transaction *transaction, uint64_t size)
{
    struct transaction_state *internal = transaction->internal;
    if (!internal->logs)
        return true;
    if (!disk_budget_admits_growth(transaction->engine, size))
        return false;
    internal->growth += size;
    disk_budget_note_growth(transaction->engine, internal->growth);
    return true;
}

struct reservation_mark transaction_mark_reservation(const struct transaction *transaction)
{
    return (struct reservation_mark){transaction->internal->reserved, transaction->internal->record.size};
}

void transaction_release_unused(struct transaction *transaction, struct reservation_mark since)
{
    struct transaction_state *internal = transaction->internal;
    if (internal->reserved > since.reserved)
        store_release_unused(transaction->engine->store, since.reserved,
                             internal->record.size - since.record_size, &internal->reserved);
}

void transaction_add_replay_cost(struct transaction *transaction, uint64_t work)
{
    transaction->internal->replay_cost += work;
}

inline void transaction_open_change(struct transaction *transaction, uint8_t op, struct slice key)
{
    struct transaction_state *internal = transaction->internal;
    struct buffer *record = &internal->record;
    uint8_t *at = buffer_reserve(record, 1 + 2 * VARINT_MAX_SIZE + key.size + sizeof(uint32_t));
    at[0] = op;
    at = store_varint(at + 1, transaction->database);
    at = short_copy(store_varint(at, key.size), key) + sizeof(uint32_t);
    internal->change_start = record->size;
    internal->fields_start = record->size = (size_t)(at - record->data);
}

void transaction_close_change(struct transaction *transaction)
{
    struct transaction_state *internal = transaction->internal;
    size_t size = internal->record.size - internal->fields_start;
    REQUIRE(size <= UINT32_MAX);
    store_u32(internal->record.data + internal->fields_start - sizeof(uint32_t), (uint32_t)size);
    internal->fields_start = 0;
}

struct hashed_key transaction_hash_key(const struct transaction *transaction, unsigned database,
                                       struct slice key)
{
    return engine_hash_key(transaction->engine, database, key);
}

uint64_t transaction_awaited_lsn(const struct transaction *transaction)
{
    return transaction->internal->awaited_lsn;
}

inline void transaction_add_event(struct transaction *transaction, const struct event *event)
{
    struct engine *engine = transaction->engine;
    transaction->internal->written = transaction->internal->changing = true;
    events_append(&transaction->internal->events, event);
    if (engine->locks.holders.count > 0)
        key_locks_note_change(engine, event->database,
                              event_is_on_database(event)
                                  ? NULL
                                  : &(struct hashed_key){event->database, event->key, event->hash});
}

static void note_record(struct transaction *transaction, uint64_t lsn)
{
    struct engine *engine = transaction->engine;
    engine->last_lsn = lsn;
    engine->snapshots.backlog.records++;
    engine->final_expiries = transaction->internal->role == ROLE_EXPIRY ? engine->final_expiries + 1 : 0;
}

static void note_changes(struct transaction *transaction, uint64_t lsn)
{
    struct engine *engine = transaction->engine;
    struct transaction_state *internal = transaction->internal;
    /* Whatever the changes were, a replay makes these pages again. A job counts others' too, which is safe.
     */
    uint64_t allocated = engine->space.heap->allocated_size - internal->allocated_before;
    engine->snapshots.backlog.replay_cost += internal->replay_cost + allocated / ALLOCATED_BYTES_A_UNIT;
    /* Nobody waits for an expiry: were it lost, the deadline would still have passed. */
    if (internal->role == ROLE_EXPIRY)
        return;
    transaction_await(transaction, lsn);
    struct recent_writes *recent = &engine->recent;
    struct slice events = buffer_slice(&internal->events);
    for (struct event event; events_next(&events, &event);) {
        uint64_t *own = event_is_on_database(&event) ? &recent->every_key[event.database]
                                                     : &recent->keys[recent_slot(event.database, event.hash)];
        *own = MAX(*own, lsn);
        recent->any_key[event.database] = MAX(recent->any_key[event.database], lsn);
    }
}

uint64_t transaction_settle(struct transaction *transaction, uint64_t lsn)
{
    struct transaction_state *internal = transaction->internal;
    const struct engine_listener *listener = &transaction->engine->listener;
    if (lsn)
        note_record(transaction, lsn);
    lsn = lsn ? lsn : internal->placed_lsn;
    if (lsn)
        note_changes(transaction, lsn);
    if (internal->reserved)
        store_release(transaction->engine->store, &internal->reserved);
    if (internal->changing) {
        if (internal->events.size > 0 && listener->committed)
            listener->committed(listener->context, buffer_slice(&internal->events), lsn);
        buffer_reset(&internal->record, KEPT_BUFFER_SIZE);
        buffer_reset(&internal->events, KEPT_BUFFER_SIZE);
        buffer_reset(&internal->scratch, KEPT_BUFFER_SIZE);
        internal->replay_cost = 0;
        internal->changing = false;
    }
    if (internal->work) {
        key_locks_release(internal->work);
        internal->work = NULL;
        internal->placed_lsn = 0;
    }
    transaction_next_command(transaction);
    uint64_t awaited_lsn = internal->awaited_lsn;
    internal->awaited_lsn = 0;
    return awaited_lsn;
}

static uint64_t append_record(struct transaction *transaction)
{
    struct transaction_state *internal = transaction->internal;
    struct buffer *record = &internal->record;
    struct store *store = transaction->engine->store;
    REQUIRE(!transaction->engine->following);
    REQUIRE(!internal->was_admitted || record->size <= internal->reserved + UNRESERVED_SIZE);
    if (record->size <= KEPT_BUFFER_SIZE)
        return store_append(store, buffer_slice(record));
    /* A script's request tells nothing of its record, which goes to the log and then to a snapshot. */
    if (transaction->roams || internal->growth)
        disk_budget_note_growth(transaction->engine, internal->growth + 2 * record->size);
    return store_append_buffer(store, record);
}

inline uint64_t transaction_commit(struct transaction *transaction)
{
    return transaction_settle(transaction,
                              transaction->internal->record.size ? append_record(transaction) : 0);
}

void transaction_place(struct transaction *transaction)
{
    struct transaction_state *internal = transaction->internal;
    internal->placed_lsn = append_record(transaction);
    note_record(transaction, internal->placed_lsn);
    internal->record.size = 0;
    internal->logs = false;
    internal->changing = internal->events.size > 0;
    key_locks_release_reads(internal->work);
}

bool transaction_is_logged(const struct transaction *transaction)
{
    return transaction->internal->placed_lsn;
}

void transaction_end_writes(struct transaction *transaction)
{
    struct transaction_state *internal = transaction->internal;
    if (!internal->work || !internal->work->logs_reads)
        return;
    if (internal->record.size > 0)
        transaction_place(transaction);
    else
        key_locks_release_reads(internal->work);
}

void transaction_log_no_reads(struct transaction *transaction)
{
    struct transaction_state *internal = transaction->internal;
    transaction->logs_no_reads = true;
    if (internal->work && transaction->is_last_write && internal->record.size == 0)
        key_locks_release_reads(internal->work);
}
