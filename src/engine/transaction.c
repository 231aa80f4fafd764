#include "engine/transaction.h"

#include "base/memory.h"
#include "base/require.h"
#include "engine/changes/edit.h"
#include "engine/engine_internal.h"
#include "storage/store.h"

enum {
    KEPT_BUFFER_SIZE = 64 * 1024,
    /* Filling new pages, and freeing them some day, for one unit of replay. */
    ALLOCATED_BYTES_A_UNIT = 16,
};

struct transaction *transaction_create(struct engine *engine)
{
    struct transaction *transaction = memory_allocate(sizeof *transaction);
    *transaction = (struct transaction){
        .engine = engine, .space = &engine->space, .books = memory_zeroed(1, sizeof *transaction->books)};
    return transaction;
}

void transaction_destroy(struct transaction *transaction)
{
    struct transaction_books *books = transaction->books;
    holds_release(transaction);
    arena_free(&transaction->arena);
    buffer_free(&books->record);
    buffer_free(&books->touched);
    buffer_free(&books->scratch);
    memory_free(books);
    memory_free(transaction);
}

void transaction_begin(struct transaction *transaction, unsigned database, int64_t now_ms)
{
    struct transaction_books *books = transaction->books;
    transaction->database = database;
    transaction->now_ms = now_ms;
    transaction->roams = transaction->logs_no_reads = false;
    books->logs = books->role != ROLE_REPLAY && transaction->engine->store;
    books->written = false;
    books->growth = 0;
    books->allocated_before = transaction->space->heap->allocated_size;
}

void transaction_next_command(struct transaction *transaction)
{
    if (transaction->arena.used)
        arena_reset(&transaction->arena);
}

bool transaction_has_written(const struct transaction *transaction)
{
    return transaction->books->written;
}

enum status transaction_reserve(struct transaction *transaction, size_t size, bool only_removes)
{
    struct transaction_books *books = transaction->books;
    if (!books->logs || size == 0)
        return STATUS_OK;
    if (size <= STORE_RECORD_LIMIT &&
        !disk_budget_admits(transaction->engine, size, only_removes ? WRITE_REMOVES : WRITE_ADDS))
        return STATUS_NO_SPACE;
    return store_reserve(transaction->engine->store, size, only_removes, &books->reserved);
}

bool transaction_has_room(struct transaction *transaction, uint64_t size)
{
    struct transaction_books *books = transaction->books;
    if (!books->logs)
        return true;
    if (!disk_budget_admits_growth(transaction->engine, size))
        return false;
    books->growth += size;
    disk_budget_note_growth(transaction->engine, books->growth);
    return true;
}

struct reservation_mark transaction_mark_reservation(const struct transaction *transaction)
{
    return (struct reservation_mark){transaction->books->reserved, transaction->books->record.size};
}

void transaction_release_unused(struct transaction *transaction, struct reservation_mark since)
{
    struct transaction_books *books = transaction->books;
    if (books->reserved > since.reserved)
        store_release_unused(transaction->engine->store, since.reserved,
                             books->record.size - since.record_size, &books->reserved);
}

void transaction_add_replay_cost(struct transaction *transaction, uint64_t work)
{
    transaction->books->replay_cost += work;
}

void transaction_open_change(struct transaction *transaction, uint8_t op, struct slice key)
{
    struct transaction_books *books = transaction->books;
    struct buffer *record = &books->record;
    uint8_t *at = buffer_reserve(record, 2 + VARINT_MAX_SIZE + key.size + sizeof(uint32_t));
    at[0] = op;
    at[1] = (uint8_t)transaction->database;
    at = slice_copy(store_varint(at + 2, key.size), key) + sizeof(uint32_t);
    books->change_start = record->size;
    books->fields_start = record->size = (size_t)(at - record->data);
}

void transaction_close_change(struct transaction *transaction)
{
    struct transaction_books *books = transaction->books;
    size_t size = books->record.size - books->fields_start;
    REQUIRE(size <= UINT32_MAX);
    store_u32(books->record.data + books->fields_start - sizeof(uint32_t), (uint32_t)size);
    books->fields_start = 0;
}

static void mark_databases(uint64_t lsns[DATABASE_COUNT], unsigned databases, uint64_t lsn)
{
    for (; databases; databases &= databases - 1)
        lsns[__builtin_ctz(databases)] = lsn;
}

static void note_record(struct transaction *transaction, uint64_t lsn)
{
    struct engine *engine = transaction->engine;
    struct transaction_books *books = transaction->books;
    engine->last_lsn = lsn;
    /* Whatever the changes were, a replay makes these pages again. A job counts others' too, which is safe.
     */
    uint64_t allocated = engine->space.heap->allocated_size - books->allocated_before;
    snapshots_note_record(&engine->snapshots, books->replay_cost + allocated / ALLOCATED_BYTES_A_UNIT);
    engine->final_expiries = books->role == ROLE_EXPIRY ? engine->final_expiries + 1 : 0;
    /* Nobody waits for an expiry: were it lost, the deadline would still have passed. */
    if (books->role == ROLE_EXPIRY)
        return;
    books->awaited_lsn = lsn;
    for (size_t at = 0; at < books->touched.size; at += sizeof(uint16_t))
        engine->recent.keys[load_u16(books->touched.data + at)] = lsn;
    mark_databases(engine->recent.any_key, books->changed_databases, lsn);
    mark_databases(engine->recent.every_key, books->replaced_databases, lsn);
}

uint64_t transaction_settle(struct transaction *transaction, uint64_t lsn)
{
    struct transaction_books *books = transaction->books;
    if (lsn)
        note_record(transaction, lsn);
    if (books->reserved)
        store_release(transaction->engine->store, &books->reserved);
    if (books->changing) {
        buffer_reset(&books->record, KEPT_BUFFER_SIZE);
        buffer_reset(&books->touched, KEPT_BUFFER_SIZE);
        buffer_reset(&books->scratch, KEPT_BUFFER_SIZE);
        books->changed_databases = books->replaced_databases = 0;
        books->replay_cost = 0;
        books->changing = false;
    }
    if (books->holds.listed)
        holds_release(transaction);
    transaction_next_command(transaction);
    uint64_t awaited_lsn = books->awaited_lsn;
    books->awaited_lsn = 0;
    return awaited_lsn;
}

uint64_t transaction_commit(struct transaction *transaction)
{
    struct buffer *record = &transaction->books->record;
    struct store *store = transaction->engine->store;
    uint64_t lsn = 0;
    REQUIRE(record->size == 0 || !transaction->engine->following);
    if (record->size > KEPT_BUFFER_SIZE) {
        /* A script's request tells nothing of its record, which goes to the log and then to a snapshot. */
        if (transaction->roams || transaction->books->growth)
            disk_budget_note_growth(transaction->engine, transaction->books->growth + 2 * record->size);
        lsn = store_append_buffer(store, record);
    } else if (record->size) {
        lsn = store_append(store, buffer_slice(record));
    }
    return transaction_settle(transaction, lsn);
}
