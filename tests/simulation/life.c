#include "tests/simulation/life.h"

#include "base/memory.h"
#include "engine/persistence/loading.h"
#include "storage/replica_reader.h"
#include "storage/store.h"
#include "tests/simulation/frail_machine.h"

#include <inttypes.h>

enum {
    MOST_ITEMS = 400,
    TICK_MS = 1000,
    MOST_REQUESTS = 5, /* of a transaction */
};

static int64_t read_clock(const struct clock *clock)
{
    return CONTAINER_OF(clock, const struct life, clock)->now_ms * 1000;
}

static uint64_t below(struct life *life, uint64_t bound)
{
    return random_below(&life->workload.random, bound);
}

static void add_state(struct life *life, struct state state)
{
    life->states = memory_grow(life->states, &life->state_capacity, life->state_count + 1, sizeof state);
    life->states[life->state_count++] = state;
}

static void note_state(struct life *life)
{
    add_state(life, (struct state){engine_last_lsn(life->engine), life->now_ms,
                                   in_process_digest(life->engine, life->now_ms)});
}

void life_begin(struct life *life, const struct life *earlier, struct frail_disk *disk,
                const struct command_table *commands, uint64_t seed)
{
    static const int64_t histories_ms[] = {0, 0, 3 * TICK_MS, INT32_MAX};
    *life = (struct life){.disk = disk,
                          .directory = text_format("%s/" FRAIL_DATA, disk->root.text),
                          .commands = commands,
                          .workload = {random_seeded(seed), MOST_ITEMS, TICK_MS},
                          .clock = {read_clock},
                          .now_ms = earlier ? earlier->now_ms : TICK_MS,
                          .settings = engine_default_settings()};
    life->settings.history_ms = histories_ms[below(life, COUNT_OF(histories_ms))];
    life->settings.limits.set_intset_entries >>= below(life, 4);
    life->settings.limits.zset_ziplist_entries >>= below(life, 4);
    if (!earlier) {
        add_state(life, (struct state){0});
        return;
    }
    life->inherited_lsn = earlier->engine ? engine_durable_lsn(earlier->engine) : earlier->inherited_lsn;
    for (size_t i = 0; i < earlier->state_count; i++)
        add_state(life, earlier->states[i]);
}

void life_end(struct life *life)
{
    if (life->engine)
        engine_destroy(life->engine);
    memory_free(life->states);
    memory_free(life->directory);
}

static enum status compare_with_model(struct life *life, struct error *error)
{
    uint64_t lsn = engine_last_lsn(life->engine);
    if (lsn < life->inherited_lsn)
        return error_set(error, STATUS_INVALID,
                         "LSN %" PRIu64 " was acknowledged, but the log ends at %" PRIu64,
                         life->inherited_lsn, lsn);
    while (life->states[life->state_count - 1].lsn > lsn)
        life->state_count--;
    const struct state *state = &life->states[life->state_count - 1];
    if (in_process_digest(life->engine, state->now_ms) != state->digest)
        return error_set(error, STATUS_INVALID, "the data is not what it was at LSN %" PRIu64, lsn);
    return engine_check(life->engine, error) == STATUS_OK ? STATUS_OK : STATUS_INVALID;
}

enum status life_recover(struct life *life, struct error *error)
{
    struct engine_options options =
        frail_options(life->disk, life->directory, &life->clock, &life->workload.random);
    options.settings = life->settings;
    enum status status = engine_open(&options, &life->engine, error);
    if (status == STATUS_OK)
        status = compare_with_model(life, error);
    if (status == STATUS_OK && life->states[life->state_count - 1].now_ms != life->now_ms)
        note_state(life);
    return status;
}

static void transact(struct life *life)
{
    struct transaction *transaction = transaction_create(life->engine);
    struct phrase request = {0};
    struct buffer reply = {0};
    transaction_begin(transaction, 0, life->now_ms);
    for (uint64_t count = 1 + below(life, MOST_REQUESTS); count > 0; count--) {
        transaction->database = (unsigned)below(life, WORKLOAD_DATABASES);
        workload_write(&life->workload, &request);
        in_process_run(life->commands, transaction, &request, &reply);
    }
    transaction_commit(transaction);
    transaction_destroy(transaction);
    phrase_free(&request);
    buffer_free(&reply);
    note_state(life);
}

/* The threads of a server take their turns in any order, so each is left out now and then. */
enum status life_step(struct life *life, struct error *error)
{
    struct store *store = engine_store(life->engine);
    if (below(life, 4) != 0)
        transact(life);
    if (below(life, 8) == 0) {
        life->now_ms += TICK_MS;
        note_state(life);
    }
    if (below(life, 8) == 0)
        engine_request_snapshot(life->engine);
    if (below(life, 4) != 0)
        engine_flush_log(life->engine);
    for (enum store_thread thread = STORE_THREAD_LOG; thread <= STORE_THREAD_UPKEEP; thread++)
        if (below(life, 2) != 0)
            store_step(store, thread);
    int64_t sleep_ms;
    return engine_work(life->engine, 0, &sleep_ms, error);
}

enum status life_settle(struct life *life, bool with_snapshot, struct error *error)
{
    struct store *store = engine_store(life->engine);
    uint64_t wanted = with_snapshot ? engine_request_snapshot(life->engine) : 0;
    for (;;) {
        int64_t sleep_ms;
        struct engine_stats stats;
        enum status status = engine_work(life->engine, 0, &sleep_ms, error);
        engine_stats(life->engine, &stats);
        if (status != STATUS_OK || stats.snapshots_ended >= wanted)
            return status == STATUS_OK ? store_sync(store, error) : status;
        engine_flush_log(life->engine);
        for (enum store_thread thread = STORE_THREAD_LOG; thread <= STORE_THREAD_UPKEEP; thread++)
            store_step(store, thread);
    }
}

enum status life_copy_to(const struct life *life, struct full_copy_writer *writer, struct error *error)
{
    struct replica_reader reader = {0};
    struct slice blob;
    enum status status = replica_reader_begin_copy(&reader, &life->disk->disk, life->directory, error);
    for (bool rests = false; status == STATUS_OK; rests = !rests) {
        status = replica_reader_next_blob(&reader, &blob, error);
        if (status == STATUS_OK)
            status = full_copy_take(writer, blob, error);
        if (status == STATUS_OK && rests)
            status = full_copy_rest(writer, error);
    }
    replica_reader_unpin(&reader);
    return status == STATUS_NOT_FOUND ? full_copy_finish(writer, error) : status;
}

struct identity life_identity(const struct life *life, uint64_t file_set)
{
    struct store_stats stats;
    store_stats(engine_store(life->engine), &stats);
    return (struct identity){.id = stats.id, .file_set = file_set, .timeline = stats.timeline};
}
