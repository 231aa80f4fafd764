#include "engine/persistence/loading.h"

#include "engine/engine_internal.h"
#include "engine/expiry/masked_members.h"
#include "engine/format1/format1.h"
#include "engine/keyspace/root.h"
#include "heap/heap_load.h"

#include "engine/changes/record.h"
#include <inttypes.h>

void engine_create_data(struct engine *engine, struct hash_key hash_key)
{
    value_space_create(&engine->space, heap_create(hash_key));
    for (size_t i = 0; i < DATABASE_COUNT; i++)
        engine->databases[i] = database_create(&engine->space);
}

void engine_drop_data(struct engine *engine)
{
    format1_destroy(engine->old_snapshot);
    engine->old_snapshot = NULL;
    if (!engine->space.heap)
        return;
    garbage_finish(&engine->garbage);
    for (size_t i = 0; i < DATABASE_COUNT; i++) {
        if (engine->databases[i])
            database_destroy(engine->databases[i], NULL);
        engine->databases[i] = NULL;
    }
    value_space_destroy(&engine->space);
    engine_forget_seek(engine);
}

void engine_encode_empty_root(uint64_t seed, struct buffer *root)
{
    struct root empty = {.id_limit = 1};
    random_from_seed(seed, &empty.hash_key, sizeof empty.hash_key);
    root_encode(&empty, root);
}

enum status engine_check_root(struct slice root, struct error *error)
{
    return format1_is_root(root) ? STATUS_OK : root_decode(root, &(struct root){0}, error);
}

static enum status begin_adopting(struct engine *engine, const struct snapshot *snapshot, struct error *error)
{
    enum status status = root_decode(snapshot->root, &engine->loaded_root, error);
    if (status != STATUS_OK)
        return status;
    engine_drop_data(engine);
    value_space_create(&engine->space, heap_create(engine->loaded_root.hash_key));
    heap_load_begin(engine->space.heap, engine->loaded_root.id_limit, value_page_valid);
    return STATUS_OK;
}

/* The engine starts empty, and its next snapshot shares no chunk with this one. */
static enum status begin_converting(struct engine *engine, const struct snapshot *snapshot,
                                    struct error *error)
{
    struct format1_reader *reader;
    enum status status = format1_create(snapshot->root, &reader, error);
    if (status != STATUS_OK)
        return status;
    engine_drop_data(engine);
    engine_create_data(engine, format1_hash_key(reader));
    engine->old_snapshot = reader;
    for (size_t i = 0; i < snapshot->chunk_count; i++)
        heap_disown_chunk(engine->space.heap, snapshot->chunks[i].id);
    return STATUS_OK;
}

static enum status begin(void *context, const struct snapshot *snapshot, unsigned thread_count,
                         struct error *error)
{
    struct engine *engine = context;
    (void)thread_count;
    engine->last_lsn = snapshot->lsn;
    engine->replayed_erased = false;
    engine->loaded_log_size = 0;
    /* What the snapshot holds is durable here, but may not be on enough replicas yet. */
    for (size_t i = 0; i < DATABASE_COUNT; i++)
        engine->recent.any_key[i] = engine->recent.every_key[i] = snapshot->lsn;
    engine->snapshots.backlog = (struct backlog){0};
    engine->was_converted = format1_is_root(snapshot->root);
    return (engine->was_converted ? begin_converting : begin_adopting)(engine, snapshot, error);
}

static enum status load_chunk(void *context, unsigned thread, size_t index, struct chunk_use use,
                              struct slice bytes, struct error *error)
{
    const struct engine *engine = context;
    (void)thread;
    (void)index;
    bool is_sound = engine->old_snapshot ? format1_add_chunk(engine->old_snapshot, use.live_mask, bytes)
                                         : heap_load_chunk(engine->space.heap, use, bytes);
    return is_sound ? STATUS_OK : error_set(error, STATUS_DAMAGED, "its pages are malformed");
}

static enum status adopt(struct engine *engine, struct error *error)
{
    engine->budget.stored_raw_size = heap_sizes(engine->space.heap).stored;
    engine->budget.peak_raw_size = heap_sizes(engine->space.heap).live;
    heap_load_index(engine->space.heap);
    if (!value_space_adopt(&engine->space))
        return error_set(error, STATUS_DAMAGED, "the pages that its keys share do not fit together");
    for (unsigned i = 0; i < DATABASE_COUNT; i++) {
        const uint32_t *ids = engine->loaded_root.table_ids[i];
        if (ids[TABLE_KEYS] && !(engine->databases[i] = database_adopt(&engine->space, ids)))
            return error_set(error, STATUS_DAMAGED, "the pages of database %u do not fit together", i);
        if (ids[TABLE_KEYS] && !member_deadlines_valid(engine->databases[i]))
            return error_set(error, STATUS_DAMAGED, "the member deadlines of database %u are malformed", i);
    }
    if (!value_space_finish_load(&engine->space))
        return error_set(error, STATUS_DAMAGED, "a value refers to a shared text that is missing");
    for (unsigned i = 0; i < DATABASE_COUNT; i++) {
        if (!engine->databases[i])
            engine->databases[i] = database_create(&engine->space);
        engine->has_member_deadlines |=
            hashtable_count(&engine->databases[i]->tables[TABLE_MEMBER_DEADLINES]) > 0;
        engine->member_due_ms = 0;
        transaction_begin(engine->replayer, i, 0);
        masked_members_restore_all(engine->replayer);
    }
    return STATUS_OK;
}

static enum status convert(struct engine *engine, struct error *error)
{
    struct format1_observer observer = {.context = engine->progress_context, .progress = engine->progress};
    engine->budget.stored_raw_size = format1_size(engine->old_snapshot);
    enum status status = format1_convert(engine->old_snapshot, engine->replayer, observer, error);
    format1_destroy(engine->old_snapshot);
    engine->old_snapshot = NULL;
    return status;
}

static enum status finish_loading(void *context, struct error *error)
{
    struct engine *engine = context;
    return engine->old_snapshot ? convert(engine, error) : adopt(engine, error);
}

static enum status replay_changes(struct transaction *replayer, struct slice record, struct error *error)
{
    for (struct reader reader = reader_of(record); reader.rest.size;) {
        struct change change;
        if (!change_next(&reader, &change))
            return error_set(error, STATUS_DAMAGED,
                             "a change with op %u is malformed, or comes from a newer Venn", change.op);
        replayer->database = change.database;
        if (masked_members_replay(replayer, &change) != STATUS_OK)
            return error_set(error, STATUS_DAMAGED, "its %s does not fit the data before it",
                             change.kind->name);
        transaction_next_command(replayer);
    }
    return STATUS_OK;
}

enum status engine_replay(struct engine *engine, uint64_t lsn, struct slice record, struct error *error)
{
    transaction_begin(engine->replayer, 0, 0);
    enum status status = replay_changes(engine->replayer, record, error);
    transaction_settle(engine->replayer, lsn);
    return status == STATUS_OK ? status : error_wrap(error, status, "record %" PRIu64, lsn);
}

void engine_free_garbage(struct engine *engine)
{
    garbage_finish(&engine->garbage);
    reclaim_finish(engine, GARBAGE_OVERDUE);
}

static enum status replay_record(void *context, const struct log_record *record, struct error *error)
{
    struct engine *engine = context;
    enum status status = engine_replay(engine, record->lsn, record->bytes, error);
    engine->loaded_log_size += record->bytes.size;
    engine_free_garbage(engine);
    return status;
}

static void report_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    const struct engine *engine = context;
    if (engine->progress)
        engine->progress(engine->progress_context, stage, done, total);
}

struct store_consumer engine_consumer(struct engine *engine)
{
    return (struct store_consumer){engine, begin, load_chunk, finish_loading, replay_record, report_progress};
}
