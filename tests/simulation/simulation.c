#include "tests/simulation/simulation.h"

#include "base/require.h"
#include "storage/store.h"
#include "tests/simulation/life.h"
#include "tests/simulation/lmdb_calls.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

enum {
    SEQUEL_STEPS = 16,
    /* After one crash in so many, the next life works on and has its power cut at each point as well. */
    SEQUEL_ODDS = 24,
    DEEPEST_SEQUEL = 2,
};

struct run {
    const struct plan *plan;
    struct run_totals *totals;
    struct command_table *commands;
    struct random random;
    uint64_t calls_seen; /* that the mishap could befall */
    bool mishap_pending;
    unsigned prelude_left; /* syncs */
};

/* A life, and what is done to it. */
struct trial {
    struct disk_watcher watcher;
    struct run *run;
    struct life life;
    unsigned depth;
    bool gets_cuts;
    bool met_failure;
    bool over; /* a crash has ended it for good */
};

static void live(struct run *run, const struct trial *earlier, struct frail_disk *disk, unsigned steps);

static bool has_violation(const struct run *run)
{
    return run->totals->violation.text[0] != '\0';
}

static bool one_in(struct run *run, unsigned odds)
{
    return odds == 0 || random_below(&run->random, odds) == 0;
}

/* What recovery has set aside must be whole, if it is there. */
static bool lost_a_torn_tail(const struct frail_disk *before, const struct frail_disk *after)
{
    const struct frail_node *data = frail_disk_node_at(after, FRAIL_DIRECTORY);
    for (size_t i = 0; data && i < data->directory.shown.count; i++) {
        const char *name = data->directory.shown.entries[i].name.text;
        const struct frail_file *was = frail_disk_find(before, name);
        if (strstr(name, "torn-") == name && was &&
            !slice_equal(buffer_slice(&was->shown), buffer_slice(&frail_disk_find(after, name)->shown)))
            return true;
    }
    return false;
}

static void rot(struct run *run, struct frail_disk *disk)
{
    struct frail_file *file = frail_disk_find(disk, name_of_snapshots(1).text);
    if (!file)
        return;
    uint64_t page = random_below(&run->random, file->size / DISK_BLOCK_SIZE);
    frail_file_zero(file, page * DISK_BLOCK_SIZE, SECTOR_SIZE);
    frail_file_sync(file);
}

static void cut_power(const struct trial *trial, unsigned steps)
{
    struct run *run = trial->run;
    struct frail_disk *disk = frail_disk_after_power_cut(trial->life.disk, random_next(&run->random));
    struct engine_stats stats = {0};
    if (trial->life.engine)
        engine_stats(trial->life.engine, &stats);
    run->totals->cuts++;
    run->totals->cuts_in_recovery += !trial->life.engine;
    run->totals->cuts_in_snapshot += stats.snapshot_running;
    if (lost_a_torn_tail(trial->life.disk, disk))
        snprintf(run->totals->violation.text, sizeof(struct error), "a torn tail's copy is not whole");
    if (run->plan->mishap == MISHAP_ROT && trial->depth == 0)
        rot(run, disk);
    live(run, trial, disk, steps);
}

static void kill_process(const struct trial *trial)
{
    struct run *run = trial->run;
    run->totals->kills++;
    live(run, trial, frail_disk_after_kill(trial->life.disk, random_next(&run->random)), SEQUEL_STEPS);
}

static void crash(const struct trial *trial)
{
    struct run *run = trial->run;
    if (!trial->gets_cuts || run->mishap_pending || !one_in(run, run->plan->cut_odds))
        return;
    unsigned odds = SEQUEL_ODDS << 2 * trial->depth;
    bool has_sequels = run->plan->mishap == MISHAP_NONE && trial->depth < DEEPEST_SEQUEL;
    cut_power(trial, has_sequels && one_in(run, odds) ? SEQUEL_STEPS : 0);
    if (has_sequels && one_in(run, 2 * odds))
        kill_process(trial);
}

static bool mishap_is_due(struct run *run, struct disk_call call, const char *name)
{
    const struct plan *plan = run->plan;
    bool may_befall = plan->mishap == MISHAP_SHORT_WRITE
                          ? call.kind == CALL_WRITES
                          : plan->mishap == MISHAP_IO_ERROR || call.kind != CALL_LOOKS;
    return run->mishap_pending && may_befall &&
           (!plan->mishap_name || strcmp(plan->mishap_name, name) == 0) &&
           run->calls_seen++ == plan->mishap_number;
}

static int befall(struct trial *trial)
{
    struct run *run = trial->run;
    enum mishap mishap = run->plan->mishap;
    run->mishap_pending = false;
    run->totals->mishaps++;
    if (mishap <= MISHAP_ROT) {
        if (mishap == MISHAP_KILL)
            kill_process(trial);
        else
            cut_power(trial, SEQUEL_STEPS);
        trial->over = true;
        return RULING_GO_ON;
    }
    trial->met_failure = true;
    return mishap == MISHAP_SHORT_WRITE ? RULING_SHORT : mishap == MISHAP_NO_SPACE ? ENOSPC : EIO;
}

static void note_sync(struct run_totals *totals, const struct name *name)
{
    for (size_t i = 0; i < totals->sync_count; i++)
        if (strcmp(totals->syncs[i].text, name->text) == 0)
            return;
    REQUIRE(totals->sync_count < SYNC_NAME_LIMIT);
    totals->syncs[totals->sync_count++] = *name;
}

static int judge(struct disk_watcher *watcher, struct disk_call call)
{
    struct trial *trial = CONTAINER_OF(watcher, struct trial, watcher);
    struct run *run = trial->run;
    if (trial->over || has_violation(run))
        return RULING_GO_ON;
    bool settles =
        !trial->life.engine && (strcmp(call.name, "sync log") == 0 || strcmp(call.name, "sync control") == 0);
    struct name name;
    snprintf(name.text, sizeof name.text, "%s%s", call.name, settles ? " on opening" : "");
    if (run->prelude_left > 0) {
        trial->over = call.kind == CALL_SYNCS && --run->prelude_left == 0;
        if (trial->over)
            cut_power(trial, run->plan->steps);
        return RULING_GO_ON;
    }
    if (call.kind != CALL_LOOKS)
        crash(trial);
    if (mishap_is_due(run, call, name.text))
        return befall(trial);
    if (call.kind != CALL_SYNCS)
        return RULING_GO_ON;
    note_sync(run->totals, &name);
    const char *skipped = run->plan->skipped_sync;
    return skipped && strcmp(skipped, name.text) == 0 ? RULING_SKIP : RULING_GO_ON;
}

static enum status work(struct trial *trial, unsigned steps, struct error *error)
{
    bool may_rot = trial->run->plan->mishap == MISHAP_ROT;
    if (may_rot)
        trial->life.settings.history_ms = INT32_MAX;
    enum status status = life_recover(&trial->life, error);
    if (status == STATUS_OK && !may_rot && !trial->met_failure &&
        store_wants_snapshot(engine_store(trial->life.engine)))
        return error_set(error, STATUS_INVALID, "the crash left the snapshot file damaged");
    for (; steps > 0 && status == STATUS_OK && !trial->over && !has_violation(trial->run); steps--) {
        /* What a failure leads to shows soon after it. */
        if (trial->met_failure)
            steps = MIN(steps, 2 * SEQUEL_STEPS);
        status = life_step(&trial->life, error);
    }
    return status;
}

/* Takes over the disk. */
static void live(struct run *run, const struct trial *earlier, struct frail_disk *disk, unsigned steps)
{
    struct trial trial = {
        .watcher = {judge}, .run = run, .depth = earlier ? earlier->depth + 1 : 0, .gets_cuts = steps > 0};
    struct lmdb_calls calls;
    struct error error;
    disk->watcher = &trial.watcher;
    lmdb_calls_enter(&calls, disk);
    life_begin(&trial.life, earlier ? &earlier->life : NULL, disk, run->commands, random_next(&run->random));
    enum status status = has_violation(run) ? STATUS_OK : work(&trial, steps, &error);
    /* A chunk that cannot be read counts as damage, which only history can heal. */
    bool unreadable = status == STATUS_DAMAGED && strstr(error.text, strerror(EIO));
    bool exits = trial.met_failure && (status == STATUS_IO || status == STATUS_NO_SPACE || unreadable);
    if (exits) {
        run->totals->exits++;
        cut_power(&trial, 0);
        kill_process(&trial);
    } else if (status != STATUS_OK && !has_violation(run)) {
        run->totals->violation = error;
    } else if (trial.gets_cuts && !trial.over && !run->mishap_pending) {
        cut_power(&trial, 0);
    }
    trial.over = true;
    life_end(&trial.life);
    lmdb_calls_leave(&calls);
    frail_disk_destroy(disk);
}

bool simulate(const struct plan *plan, struct run_totals *totals)
{
    struct run run = {.plan = plan,
                      .totals = totals,
                      .commands = command_table_create(NULL, 0),
                      .random = random_seeded(plan->seed),
                      .mishap_pending = plan->mishap != MISHAP_NONE,
                      .prelude_left = plan->prelude_syncs};
    live(&run, NULL, frail_disk_create(plan->seed), plan->prelude_syncs ? UINT_MAX : plan->steps);
    command_table_destroy(run.commands);
    return !has_violation(&run);
}
