#include "tests/simulation/operation.h"

#include "base/require.h"
#include "tests/simulation/frail_machine.h"
#include "tests/simulation/steady_clock.h"

#include <fnmatch.h>
#include <stdio.h>

struct run {
    const struct operation *operation;
    const struct cutting *cutting;
    struct cut_totals *totals;
    void *scene;
    struct random random;
};

struct trial {
    struct disk_watcher watcher;
    struct run *run;
    struct attempt attempt;
    struct name last_change;
};

static void try_on(struct run *run, struct frail_disk *disk, const struct attempt *earlier);

static bool has_violation(const struct run *run)
{
    return run->totals->violation.text[0] != '\0';
}

static void note_violation(const struct run *run, enum status status, struct error *error, const char *when)
{
    if (status != STATUS_OK && !has_violation(run) &&
        error_wrap(error, status, "%s, %s", run->operation->name, when))
        run->totals->violation = *error;
}

bool call_is_named(const char *call, const char *pattern)
{
    return pattern && fnmatch(pattern, call, 0) == 0;
}

static bool retry_is_due(const struct trial *trial)
{
    unsigned odds = trial->run->cutting->retry_odds;
    return trial->attempt.is_first && odds > 0 && random_below(&trial->run->random, odds) == 0;
}

static void cut_power(const struct trial *trial, const char *when)
{
    struct run *run = trial->run;
    struct frail_disk *disk = frail_disk_after_power_cut(trial->attempt.disk, random_next(&run->random));
    if (retry_is_due(trial))
        try_on(run, frail_disk_after_kill(disk, random_next(&run->random)), &trial->attempt);
    struct lmdb_calls calls;
    struct error error;
    run->totals->cuts++;
    lmdb_calls_enter(&calls, disk);
    note_violation(run, run->operation->check(run->scene, disk, trial->attempt.reported, &error), &error,
                   when);
    lmdb_calls_leave(&calls);
    frail_disk_destroy(disk);
}

static void note_sync(struct cut_totals *totals, const struct name *name)
{
    for (size_t i = 0; i < totals->sync_count; i++)
        if (strcmp(totals->syncs[i].text, name->text) == 0)
            return;
    REQUIRE(totals->sync_count < OPERATION_SYNC_LIMIT);
    totals->syncs[totals->sync_count++] = *name;
}

static struct name name_call(struct trial *trial, struct disk_call call)
{
    struct name change, name;
    const char *subject = strstr(call.subject, NAME_STAGING) ? "staging" : call.subject;
    if (strstr(call.name, "LMDB"))
        change = name_from(call.name);
    else
        snprintf(change.text, sizeof change.text, "%.*s %.*s", (int)strcspn(call.name, " "), call.name,
                 (int)strcspn(subject, "-"), subject);
    bool is_after = call.kind == CALL_SYNCS && call.of_directory && trial->last_change.text[0];
    snprintf(name.text, sizeof name.text, "%s%.32s%s%.32s", trial->attempt.is_in_server ? "a server: " : "",
             change.text, is_after ? " after " : "", is_after ? trial->last_change.text : "");
    trial->last_change = change;
    return name;
}

static int judge(struct disk_watcher *watcher, struct disk_call call)
{
    struct trial *trial = CONTAINER_OF(watcher, struct trial, watcher);
    struct run *run = trial->run;
    if (call.kind == CALL_LOOKS || has_violation(run))
        return RULING_GO_ON;
    struct name name = name_call(trial, call);
    char when[2 * NAME_CAPACITY];
    snprintf(when, sizeof when, "cut %sbefore \"%s\"", trial->attempt.is_first ? "" : "again ", name.text);
    cut_power(trial, when);
    if (retry_is_due(trial) || (trial->attempt.is_first && call_is_named(name.text, run->cutting->killed_at)))
        try_on(run, frail_disk_after_kill(trial->attempt.disk, random_next(&run->random)), &trial->attempt);
    if (call.kind != CALL_SYNCS)
        return RULING_GO_ON;
    note_sync(run->totals, &name);
    return call_is_named(name.text, run->cutting->skipped_sync) ? RULING_SKIP : RULING_GO_ON;
}

/* Takes over the disk. */
static void try_on(struct run *run, struct frail_disk *disk, const struct attempt *earlier)
{
    struct trial trial = {
        {judge}, run, .attempt = {disk, &run->random, !earlier, .reported = earlier ? earlier->reported : 0}};
    struct lmdb_calls calls;
    struct error error;
    run->totals->retries += earlier != NULL;
    disk->watcher = &trial.watcher;
    lmdb_calls_enter(&calls, disk);
    note_violation(run, run->operation->attempt(run->scene, &trial.attempt, &error), &error,
                   earlier ? "tried again" : "with no cut");
    if (!has_violation(run))
        cut_power(&trial, earlier ? "cut after a second attempt" : "cut at its end");
    lmdb_calls_leave(&calls);
    frail_disk_destroy(disk);
}

enum status attempt_open_engine(struct attempt *attempt, const struct clock *clock, struct engine **opened,
                                struct error *error)
{
    struct engine_options options = frail_options(attempt->disk, FRAIL_DIRECTORY, clock, attempt->random);
    attempt->is_in_server = true;
    enum status status = engine_open(&options, opened, error);
    attempt->is_in_server = false;
    return status;
}

bool operation_cut(const struct operation *operation, const struct cutting *cutting,
                   struct cut_totals *totals)
{
    struct run run = {operation, cutting, totals, .random = random_seeded(cutting->seed)};
    struct frail_disk *disk = frail_disk_create(random_next(&run.random));
    struct lmdb_calls calls;
    lmdb_calls_enter(&calls, disk);
    steady_clock_set(0);
    run.scene = operation->prepare(disk, &run.random);
    lmdb_calls_leave(&calls);
    try_on(&run, disk, NULL);
    operation->dispose(run.scene);
    return !has_violation(&run);
}
