#include "tests/fuzz/exercise.h"

#include "base/memory.h"
#include "base/require.h"
#include "engine/changes/record.h"
#include "engine/keyspace/root.h"
#include "heap/heap_snapshot.h"
#include "tests/support/in_process.h"
#include "tests/support/workload.h"

/* A few valid bytes may ask for a string of 512 MB, and the next few for copies of it. */
#define GROWTH_LIMIT (4 * MIB)

enum {
    ID_LIMIT = 512,
    SEEDS = 16, /* few, so that new coverage comes from the input */
    REQUESTS = 120,
    MOST_ITEMS = 40,
    TICK_MS = 1000,
    REQUESTS_A_TICK = 10,
};

struct engine *exercise_create_engine(void)
{
    return engine_create(&(struct engine_options){.settings = engine_default_settings(), .seed = 1});
}

struct slice exercise_take_chunk(struct reader *input, uint64_t *live_mask)
{
    struct slice chunk = input->rest;
    *live_mask = 0;
    for (unsigned page = 0; page < CHUNK_PAGES && !input->failed && input->rest.size > 0; page++) {
        read_u32(input);
        uint32_t size = read_u32(input);
        read_u8(input);
        read_bytes(input, size);
        *live_mask |= UINT64_C(1) << page;
    }
    return input->failed ? chunk : slice_of(chunk.data, chunk.size - input->rest.size);
}

enum status exercise_load_pages(struct engine *engine, struct slice pages)
{
    struct reader input = reader_of(pages);
    struct store_consumer consumer = engine_consumer(engine);
    struct root root = root_of(engine);
    struct buffer root_bytes = {0};
    struct error error;
    root.id_limit = ID_LIMIT;
    root_encode(&root, &root_bytes);
    enum status status =
        consumer.begin(engine, &(struct snapshot){.root = buffer_slice(&root_bytes)}, 1, &error);
    buffer_free(&root_bytes);
    for (size_t index = 0; status == STATUS_OK && input.rest.size > 0; index++) {
        struct chunk_use use = {.id = index + 1};
        struct slice chunk = exercise_take_chunk(&input, &use.live_mask);
        status = consumer.chunk(engine, 0, index, use, chunk, &error);
    }
    return status == STATUS_OK ? consumer.loaded(engine, &error) : status;
}

bool exercise_replay(struct engine *engine, struct slice changes)
{
    size_t memory_limit = memory_used() + GROWTH_LIMIT;
    struct reader input = reader_of(changes);
    struct error error;
    bool going = true;
    for (uint64_t lsn = 1; going && input.rest.size > 0; lsn++) {
        struct slice record = input.rest;
        struct change change;
        if (change_next(&input, &change))
            record.size -= input.rest.size;
        going = engine_replay(engine, lsn, record, &error) == STATUS_OK && memory_used() < memory_limit;
    }
    return going;
}

static void note_if_huge(void *found, struct slice key, const struct key_info *info)
{
    (void)key;
    *(bool *)found |= info->value.object && value_count(&info->value) > MIB;
}

/* A few valid bytes can stand for a string of 512 MB. */
static bool has_huge_value(struct engine *engine)
{
    bool found = false;
    struct transaction *transaction = transaction_create(engine);
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        transaction_begin(transaction, database, 0);
        transaction_scan(transaction, 0, MIB, (struct key_filter){0}, note_if_huge, &found);
    }
    transaction_destroy(transaction);
    return found;
}

void exercise(struct engine *engine, uint64_t seed)
{
    static struct command_table *commands;
    if (!commands)
        commands = command_table_create(NULL, 0);
    if (has_huge_value(engine))
        return;
    struct error error;
    bool was_sound = engine_check(engine, &error) == STATUS_OK;
    struct workload workload = {random_seeded(seed % SEEDS), MOST_ITEMS, TICK_MS};
    struct transaction *transaction = transaction_create(engine);
    struct phrase request = {0};
    struct buffer reply = {0};
    for (int64_t i = 0; i < REQUESTS; i++) {
        (random_below(&workload.random, 2) ? workload_read : workload_write)(&workload, &request);
        transaction_begin(transaction, 0, 1 + i / REQUESTS_A_TICK * TICK_MS);
        in_process_run(commands, transaction, &request, &reply);
        transaction_commit(transaction);
    }
    transaction_destroy(transaction);
    phrase_free(&request);
    buffer_free(&reply);
    if (was_sound && engine_check(engine, &error) != STATUS_OK)
        require_failed(error.text, __FILE__, __LINE__);
}
