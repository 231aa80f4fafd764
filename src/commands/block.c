#include "commands/block.h"

#include "base/memory.h"
#include "base/number.h"
#include "commands/call.h"
#include "engine/changes/temporary_keys.h"

enum {
    FEW_REQUESTS = 256,
    WORD_BITS = 64,
};

void block_add(struct block *block, const struct request *request)
{
    unsigned flags = request->entry->command->flags;
    struct cost cost = request_cost(request);
    block->is_fast = (block->is_fast || block->count == 0) && (flags & FAST) && block->count < FEW_REQUESTS;
    block->commands |= UINT64_C(1) << request->entry->index % WORD_BITS;
    block->requests =
        memory_grow(block->requests, &block->capacity, block->count + 1, sizeof *block->requests);
    block->requests[block->count++] = request_copy(request, true);
    block->flags |= flags;
    block->cost.intent = MAX(block->cost.intent, cost.intent);
    block->cost.log_size += flags & WRITES ? cost.log_size : 0;
    block->cost.memory_size += cost.memory_size;
    if (cost.intent != INTENT_READ)
        block->writes_end = block->count;
}

void block_free(struct block *block)
{
    for (size_t i = 0; i < block->count; i++)
        memory_free(block->requests[i]);
    memory_free(block->requests);
    *block = (struct block){0};
}

unsigned block_shape(const struct block *block)
{
    unsigned magnitude = (unsigned)__builtin_clzll(block->count + 1);
    return (unsigned)((block->commands % BLOCK_SHAPES * WORD_BITS + magnitude) % BLOCK_SHAPES);
}

static unsigned database_after(const struct request *request, unsigned database)
{
    int64_t selected;
    bool selects = (request->entry->command->flags & SELECTS) &&
                   integer_parse(request->words[1], &selected) && selected >= 0 && selected < DATABASE_COUNT;
    return selects ? (unsigned)selected : database;
}

struct relay {
    access_visitor *visit;
    void *context;
};

/* A block must see its own writes, so it cannot read a whole database as it was at the start. */
static void relay_for_writer(void *context, unsigned database, const struct slice *key, enum access access)
{
    const struct relay *relay = context;
    relay->visit(relay->context, database, key, key ? access : ACCESS_WRITE);
}

void block_visit_keys(const struct block *block, unsigned database, access_visitor *visit, void *context)
{
    struct relay relay = {visit, context};
    bool writes = block->cost.intent != INTENT_READ;
    for (size_t i = 0; i < block->count; i++) {
        request_visit_keys(block->requests[i], database, writes ? relay_for_writer : visit,
                           writes ? &relay : context);
        database = database_after(block->requests[i], database);
    }
}

static void note_written(void *context, size_t index, bool written)
{
    if (written)
        *(size_t *)context = index;
}

/* For a STORE after which the block only reads, and gives the result a deadline. */
static int64_t result_deadline(const struct block *block, size_t index, struct transaction *transaction)
{
    const struct request *store = block->requests[index], *last = block->requests[block->writes_end - 1];
    const struct command *command = last->entry->command;
    if (!(store->entry->command->flags & STORES_FIRST) || !command->foresee_deadline)
        return NO_DEADLINE;
    for (size_t i = index + 1; i + 1 < block->writes_end; i++)
        if (block->requests[i]->entry->command->flags & (WRITES | MAY_WRITE | SELECTS))
            return NO_DEADLINE;
    size_t destination = 0;
    command_visit_keys(store->entry->command, request_args(store), request_arg_count(store), note_written,
                       &destination);
    if (!slice_equal(request_args(store)[destination], request_args(last)[0]))
        return NO_DEADLINE;
    struct reply unheard = {.out = &(struct buffer){0}};
    return command->foresee_deadline(
        &(struct call){command, request_args(last), request_arg_count(last), transaction, .reply = &unheard});
}

void block_prepare(const struct block *block, size_t index, struct transaction *transaction)
{
    bool looks_ahead = transaction->job && index + 1 < block->writes_end;
    transaction->result_deadline_ms = looks_ahead ? result_deadline(block, index, transaction) : NO_DEADLINE;
    transaction->is_last_write =
        index + 1 == block->writes_end || transaction->result_deadline_ms != NO_DEADLINE;
    if (index >= block->writes_end)
        transaction_end_writes(transaction);
}

struct search {
    const struct transaction *transaction;
    struct key_table *keys;
    bool deletes; /* the command at hand */
    bool writes_database;
};

/* The last command that writes a key decides its mark. */
static void mark_if_deleted(void *context, unsigned database, const struct slice *key, enum access access)
{
    struct search *search = context;
    search->writes_database |= !key;
    if (key && access == ACCESS_WRITE)
        key_table_add(search->keys, transaction_hash_key(search->transaction, database, *key))->mark =
            search->deletes;
}

bool block_leaves_nothing(const struct block *block, unsigned database, struct transaction *transaction,
                          struct key_table *keys)
{
    if (block->cost.intent == INTENT_READ)
        return true;
    if (!(block->requests[block->writes_end - 1]->entry->command->flags & DELETES))
        return false;
    struct search search = {transaction, keys, .deletes = false};
    for (size_t i = 0; i < block->count; i++) {
        search.deletes = block->requests[i]->entry->command->flags & DELETES;
        request_visit_keys(block->requests[i], database, mark_if_deleted, &search);
        database = database_after(block->requests[i], database);
    }
    bool deletes_all = !search.writes_database;
    FOR_EACH_KEY_SLOT (slot, keys)
        deletes_all &= slot->mark != 0;
    if (deletes_all && transaction_began_without(transaction, keys))
        return true;
    key_table_free(keys);
    return false;
}
