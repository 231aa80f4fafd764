/* An engine in the test's own process, with a clock that the test sets, and commands run straight on it. */
#pragma once

#include "commands/table.h"
#include "engine/engine.h"
#include "tests/support/test.h"

struct workbench {
    struct clock clock;
    _Atomic int64_t now_ms; /* the store's threads read it too */
    const char *directory;
    struct engine *engine;
    struct transaction *transaction;
    struct command_table *table;
    struct buffer reply;
    bool open_transaction;
};

void workbench_open(struct workbench *bench);
void workbench_close(struct workbench *bench);
/* Makes the log durable and starts again, with no last snapshot. */
void workbench_restart(struct workbench *bench);

/* Runs a command in the open transaction, beginning one if need be. Returns the RESP2 reply, which lasts
 * until the next. */
PRINTF_LIKE(3) const char *workbench_run(struct workbench *bench, unsigned database, const char *format, ...);
void workbench_commit(struct workbench *bench);

/* One slice of background work. */
void workbench_work(struct workbench *bench);
struct engine_stats workbench_stats(struct workbench *bench);
void workbench_save(struct workbench *bench);
void workbench_check(struct workbench *bench);
