#include "tests/support/workbench.h"

#include "engine/persistence/loading.h"
#include "tests/support/in_process.h"

#include <stdio.h>

#define SUCCEED(call)                                                                                        \
    do {                                                                                                     \
        if ((call) != STATUS_OK)                                                                             \
            FAIL("%s", error.text);                                                                          \
    } while (0)

static int64_t read_clock(const struct clock *clock)
{
    return CONTAINER_OF(clock, const struct workbench, clock)->now_ms * 1000;
}

static void start(struct workbench *bench)
{
    struct error error;
    struct engine_options options = {.directory = bench->directory,
                                     .settings = engine_default_settings(),
                                     .clock = &bench->clock,
                                     .seed = test_seed() | 1};
    SUCCEED(engine_open(&options, &bench->engine, &error));
    bench->transaction = transaction_create(bench->engine);
}

static void stop(struct workbench *bench)
{
    struct error error;
    workbench_commit(bench);
    SUCCEED(engine_stop(bench->engine, false, &error));
    transaction_destroy(bench->transaction);
    engine_destroy(bench->engine);
}

void workbench_open(struct workbench *bench)
{
    *bench = (struct workbench){.clock = {read_clock},
                                .now_ms = 1000000,
                                .directory = test_directory(),
                                .table = command_table_create(NULL, 0)};
    start(bench);
}

void workbench_close(struct workbench *bench)
{
    stop(bench);
    command_table_destroy(bench->table);
    buffer_free(&bench->reply);
}

void workbench_restart(struct workbench *bench)
{
    stop(bench);
    start(bench);
}

const char *workbench_run(struct workbench *bench, unsigned database, const char *format, ...)
{
    char line[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    struct phrase phrase = {0};
    phrase_split(&phrase, line);
    if (!bench->open_transaction)
        transaction_begin(bench->transaction, database, bench->now_ms);
    bench->open_transaction = true;
    bench->transaction->database = database;
    assert_true(in_process_run(bench->table, bench->transaction, &phrase, &bench->reply));
    phrase_free(&phrase);
    buffer_append_byte(&bench->reply, '\0');
    return (const char *)bench->reply.data;
}

void workbench_commit(struct workbench *bench)
{
    if (bench->open_transaction)
        transaction_commit(bench->transaction);
    bench->open_transaction = false;
}

void workbench_work(struct workbench *bench)
{
    struct error error;
    int64_t sleep_ms;
    workbench_commit(bench);
    engine_flush_log(bench->engine);
    SUCCEED(engine_work(bench->engine, 0, &sleep_ms, &error));
}

struct engine_stats workbench_stats(struct workbench *bench)
{
    struct engine_stats stats;
    workbench_work(bench);
    engine_stats(bench->engine, &stats);
    return stats;
}

void workbench_save(struct workbench *bench)
{
    workbench_commit(bench);
    uint64_t ticket = engine_request_snapshot(bench->engine);
    WAIT_UNTIL(workbench_stats(bench).snapshots_ended >= ticket);
    assert_null(workbench_stats(bench).snapshot_error);
}

void workbench_check(struct workbench *bench)
{
    struct error error;
    workbench_commit(bench);
    SUCCEED(engine_check(bench->engine, &error));
}
