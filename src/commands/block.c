#include "commands/block.h"

#include "base/memory.h"
#include "base/number.h"
#include "engine/changes/temporary_keys.h"

void block_add(struct block *block, const struct request *request)
{
    unsigned flags = request->entry->command->flags;
    struct cost cost = request_cost(request);
    block->is_fast = (block->is_fast || block->count == 0) && (flags & FAST);
    block->requests =
        memory_grow(block->requests, &block->capacity, block->count + 1, sizeof *block->requests);
    block->requests[block->count++] = request_copy(request, true);
    block->flags |= flags;
    block->replaces_databases |= (flags & WRITES_DATABASES) && !request->entry->command->target_database;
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

/* The marks of the table's keys. */
enum fate {
    LASTS,
    IS_DELETED,                   /* by the last command that writes it */
    IS_TEMPORARY = TEMPORARY_KEY, /* and before that, it is made from other keys */
    FATE_COUNT,
};

struct search {
    const struct transaction *transaction;
    struct key_table *keys;
    /* Of the command at hand. */
    unsigned flags;
    bool writes[FATE_COUNT];
};

static struct key_slot *written_slot(struct search *search, unsigned database, const struct slice *key,
                                     enum access access)
{
    if (!key || access != ACCESS_WRITE)
        return NULL;
    struct hashed_key hashed = transaction_hash_key(search->transaction, database, *key);
    return search->flags & DELETES ? key_table_add(search->keys, hashed)
                                   : key_table_find(search->keys, hashed);
}

static bool derives(unsigned flags)
{
    return flags & (STORES_FIRST | READS_FIRST);
}

static void mark_deleted(void *context, unsigned database, const struct slice *key, enum access access)
{
    struct search *search = context;
    struct key_slot *slot = written_slot(search, database, key, access);
    if (slot)
        slot->mark = search->flags & DELETES ? IS_DELETED : LASTS;
}

static void mark_temporary(void *context, unsigned database, const struct slice *key, enum access access)
{
    struct search *search = context;
    struct key_slot *slot = written_slot(search, database, key, access);
    if (slot && slot->mark == IS_DELETED && derives(search->flags))
        slot->mark = IS_TEMPORARY;
}

static void note_fate(void *context, unsigned database, const struct slice *key, enum access access)
{
    struct search *search = context;
    const struct key_slot *slot = written_slot(search, database, key, access);
    search->writes[slot ? slot->mark : LASTS] |= access == ACCESS_WRITE;
}

/* False once a command would carry what was read, or a temporary key, over to another. */
static bool pass(const struct block *block, unsigned database, struct search search, access_visitor *visit)
{
    for (size_t i = 0; i < block->writes_end; i++) {
        search = (struct search){search.transaction, search.keys,
                                 .flags = block->requests[i]->entry->command->flags};
        request_visit_keys(block->requests[i], database, visit, &search);
        database = database_after(block->requests[i], database);
        bool writes_other = search.writes[LASTS] || search.writes[IS_DELETED];
        if (writes_other && !(search.flags & DELETES) &&
            (derives(search.flags) || search.writes[IS_TEMPORARY]))
            return false;
    }
    return true;
}

bool block_find_temporary_keys(const struct block *block, unsigned database,
                               const struct transaction *transaction, struct key_table *keys)
{
    if (!derives(block->flags))
        return true;
    struct search search = {transaction, keys, .flags = 0};
    bool fits = !block->replaces_databases && pass(block, database, search, mark_deleted) &&
                pass(block, database, search, mark_temporary) && pass(block, database, search, note_fate);
    if (!fits)
        key_table_free(keys);
    return fits;
}
