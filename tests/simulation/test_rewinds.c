/* A power cut and a kill before each call of a rewind, and a failure of each call in turn. The same befalls
 * the start that follows. VENN_REWINDS sets the number of seeded stores. */
#include "base/memory.h"
#include "storage/common/set_aside.h"
#include "storage/log/tail_file.h"
#include "storage/rewind.h"
#include "tests/simulation/lmdb_calls.h"
#include "tests/storage/rig.h"

#include <errno.h>
#include <inttypes.h>

enum {
    DEFAULT_STORES = 8,
    STEPS = 10,
    SMALL = 200,
    /* Records that are written after a rewind have a size that no earlier one had. */
    OTHER = SMALL + 1,
    /* After one crash in so many, the start that follows is crashed at each point too. */
    SEQUEL_ODDS = 12,
    DEEPEST_SEQUEL = 2,
};

#define OLD_NOTE SLICE("the old note")
#define NEW_NOTE SLICE("the new note")

/* One store, and the rewind that is asked of it. */
struct scene {
    struct rig blank;
    struct random random;
    uint64_t acknowledged_lsn;
    uint64_t last_lsn; /* that can be read; a power cut may still take those after the acknowledged one */
    uint64_t lsn;
    uint64_t as_before, rewound; /* what the starts have found */
};

/* A process on a disk of its own. */
struct process {
    struct disk_watcher watcher;
    struct scene *scene;
    struct frail_disk *disk;
    struct lmdb_calls calls;
    struct rig rig;
    unsigned depth;
    bool is_promised; /* the rewind has succeeded */
    uint64_t calls_left;
    struct frail_disk *remains;
};

static uint64_t draw(struct scene *scene, uint64_t limit)
{
    return random_below(&scene->random, limit);
}

/* Takes over the disk. */
static void process_begin(struct process *process, struct scene *scene, struct frail_disk *disk)
{
    *process = (struct process){.scene = scene, .disk = disk, .rig = scene->blank};
    process->rig.options.disk = &disk->disk;
    process->rig.options.directory = FRAIL_DIRECTORY;
    process->rig.options.seed = random_next(&scene->random) | 1;
    lmdb_calls_enter(&process->calls, disk);
}

static void process_end(struct process *process)
{
    process->disk->watcher = NULL;
    rig_close(&process->rig);
    lmdb_calls_leave(&process->calls);
    frail_disk_destroy(process->disk);
}

static void watch(struct process *process, int (*judge)(struct disk_watcher *, struct disk_call))
{
    process->watcher.judge = judge;
    process->disk->watcher = &process->watcher;
}

static struct frail_disk *after_kill(const struct process *process)
{
    return frail_disk_after_kill(process->disk, random_next(&process->scene->random));
}

static struct frail_disk *after_power_cut(const struct process *process)
{
    return frail_disk_after_power_cut(process->disk, random_next(&process->scene->random));
}

/* Making a store. */

static void take_step(struct process *process)
{
    struct scene *scene = process->scene;
    if (draw(scene, 4) == 0) {
        rig_snapshot(&process->rig, draw(scene, 2), 1);
        return;
    }
    for (uint64_t count = 1 + draw(scene, 4); count > 0; count--) {
        size_t size =
            draw(scene, 6) == 0 ? RIG_SEGMENT_SIZE + draw(scene, RIG_SEGMENT_SIZE) : draw(scene, SMALL);
        assert_int_equal(rig_append(&process->rig, size, false), STATUS_OK);
    }
    rig_commit(&process->rig);
}

static int kill_before_a_sync(struct disk_watcher *watcher, struct disk_call call)
{
    struct process *process = CONTAINER_OF(watcher, struct process, watcher);
    if (call.kind == CALL_SYNCS && process->calls_left-- == 0) {
        process->remains = after_kill(process);
        process->scene->acknowledged_lsn = store_durable_lsn(process->rig.store);
    }
    return RULING_GO_ON;
}

static uint64_t read_last_lsn(struct frail_disk *disk)
{
    struct source source;
    struct delivery delivery;
    struct store_consumer consumer = rig_consumer(&delivery);
    struct replay replay;
    struct error error;
    assert_int_equal(source_open(&source, &disk->disk, FRAIL_DIRECTORY, &error), STATUS_OK);
    assert_int_equal(source_replay(&source, MOMENT_LATEST, &consumer, 1, &replay, &error), STATUS_OK);
    memory_free(replay.facts);
    source_close(&source);
    return delivery.last_lsn;
}

/* Its server is killed at work, so not all that can be read is durable. */
static struct frail_disk *make_store(struct scene *scene, uint64_t seed)
{
    struct process process;
    scene->random = random_seeded(seed);
    process_begin(&process, scene, frail_disk_create(seed));
    rig_open(&process.rig);
    store_set_note(process.rig.store, OLD_NOTE, 1);
    rig_write(&process.rig, 1, SMALL);
    rig_settle(&process.rig);
    for (uint64_t steps = draw(scene, STEPS); steps > 0; steps--)
        take_step(&process);
    process.calls_left = draw(scene, STEPS);
    watch(&process, kill_before_a_sync);
    while (!process.remains)
        take_step(&process);
    process_end(&process);
    scene->last_lsn = read_last_lsn(process.remains);
    /* Half of the cuts are near the end, where the records may not be durable. */
    uint64_t reach = draw(scene, 2) ? scene->last_lsn : MIN(scene->last_lsn, 2);
    scene->lsn = scene->last_lsn - draw(scene, reach + 1);
    return process.remains;
}

/* Checking a start. */

static void expect_whole_tail(struct process *process)
{
    struct folder folder = {&process->disk->disk, FRAIL_DIRECTORY "/diverged-1"};
    struct tail_reader tail;
    struct delivery delivery;
    struct store_consumer consumer = rig_consumer(&delivery);
    struct error error;
    delivery.last_lsn = process->scene->lsn;
    assert_int_equal(tail_reader_open(&tail, &folder, NAME_TAIL, &error), STATUS_OK);
    for (struct log_record record; tail_reader_next(&tail, &record, &error) == STATUS_OK;)
        assert_int_equal(consumer.record(consumer.context, &record, &error), STATUS_OK);
    assert_int_equal(delivery.last_lsn, process->scene->last_lsn);
    tail_reader_close(&tail);
}

static void expect_either_state(struct process *process)
{
    struct scene *scene = process->scene;
    struct rig *rig = &process->rig;
    struct set_aside found;
    bool is_rewound = slice_equal(store_first_note(rig->store), NEW_NOTE);
    assert_false(store_wants_snapshot(rig->store));
    assert_int_equal(
        set_aside_list(&(struct folder){rig->options.disk, FRAIL_DIRECTORY}, &found, &rig->error), STATUS_OK);
    assert_int_equal(found.count, is_rewound && scene->lsn < scene->last_lsn);
    assert_null(frail_disk_find(process->disk, NAME_NEW_TAIL));
    assert_null(frail_disk_find(process->disk, NAME_REWOUND_SEGMENT));
    if (found.count > 0)
        expect_whole_tail(process);
    if (is_rewound) {
        assert_int_equal(rig->delivery.last_lsn, scene->lsn);
    } else {
        assert_false(process->is_promised);
        assert_true(slice_equal(store_first_note(rig->store), OLD_NOTE));
        assert_in_range(rig->delivery.last_lsn, scene->acknowledged_lsn, scene->last_lsn);
    }
    ++*(is_rewound ? &scene->rewound : &scene->as_before);
}

/* Nothing that the rewind has left may come back over what is written next. */
static void expect_to_go_on(struct process *process)
{
    struct rig *rig = &process->rig;
    struct process next;
    if (draw(process->scene, 4) == 0)
        rig_snapshot(rig, 1, 1);
    rig_write(rig, 1, OTHER);
    process_begin(&next, process->scene, after_power_cut(process));
    rig_expect_recovery(&next.rig, store_last_lsn(rig->store));
    assert_int_equal(next.rig.delivery.last_size, OTHER);
    assert_true(slice_equal(store_first_note(next.rig.store), store_first_note(rig->store)));
    process_end(&next);
}

static int crash_at_each_change(struct disk_watcher *watcher, struct disk_call call);

/* Takes over the disk, which is what a crash of `earlier` has left. */
static void start(const struct process *earlier, struct frail_disk *disk)
{
    struct process process;
    process_begin(&process, earlier->scene, disk);
    process.depth = earlier->depth + 1;
    process.is_promised = earlier->is_promised;
    if (process.depth <= DEEPEST_SEQUEL && draw(process.scene, SEQUEL_ODDS << 2 * earlier->depth) == 0)
        watch(&process, crash_at_each_change);
    rig_open(&process.rig);
    disk->watcher = NULL;
    expect_either_state(&process);
    expect_to_go_on(&process);
    process_end(&process);
}

static void crash(const struct process *process)
{
    start(process, after_power_cut(process));
    start(process, after_kill(process));
}

static int crash_at_each_change(struct disk_watcher *watcher, struct disk_call call)
{
    if (call.kind != CALL_LOOKS)
        crash(CONTAINER_OF(watcher, struct process, watcher));
    return RULING_GO_ON;
}

/* The rewind. */

static enum status rewind_and_crash(struct process *process)
{
    struct rewind rewind = {&process->disk->disk, FRAIL_DIRECTORY, process->scene->lsn, .note = NEW_NOTE};
    enum status status = store_rewind(&rewind, &process->rig.error);
    process->is_promised = status == STATUS_OK;
    crash(process);
    return status;
}

static void power_is_cut_at_every_point(void **state)
{
    (void)state;
    struct scene scene = {0};
    rig_prepare(&scene.blank);
    for (int64_t round = 0; round < test_setting("VENN_REWINDS", DEFAULT_STORES); round++) {
        struct process process;
        struct frail_disk *disk = make_store(&scene, test_seed() + (uint64_t)round);
        process_begin(&process, &scene, disk);
        watch(&process, crash_at_each_change);
        if (rewind_and_crash(&process) != STATUS_OK)
            FAIL("%s", process.rig.error.text);
        process_end(&process);
    }
    print_message("%" PRIu64 " starts found the store as before, and %" PRIu64 " rewound\n", scene.as_before,
                  scene.rewound);
    assert_true(scene.as_before > 0 && scene.rewound > 0);
}

static int fail_one_call(struct disk_watcher *watcher, struct disk_call call)
{
    struct process *process = CONTAINER_OF(watcher, struct process, watcher);
    if (process->calls_left == 0 || --process->calls_left > 0)
        return RULING_GO_ON;
    if (call.kind == CALL_WRITES && draw(process->scene, 3) == 0)
        return RULING_SHORT;
    return call.kind != CALL_LOOKS && draw(process->scene, 2) ? ENOSPC : EIO;
}

static void any_call_may_fail(void **state)
{
    (void)state;
    struct scene scene = {0};
    uint64_t failures = 0;
    rig_prepare(&scene.blank);
    for (int64_t round = 0; round < howmany(test_setting("VENN_REWINDS", DEFAULT_STORES), 4); round++) {
        struct frail_disk *disk = make_store(&scene, test_seed() + (uint64_t)round);
        for (uint64_t number = 1, calls_left = 0; calls_left == 0; number++) {
            struct process process;
            process_begin(&process, &scene, frail_disk_after_kill(disk, number));
            process.calls_left = number;
            watch(&process, fail_one_call);
            failures += rewind_and_crash(&process) != STATUS_OK;
            calls_left = process.calls_left;
            process_end(&process);
        }
        frail_disk_destroy(disk);
    }
    print_message("%" PRIu64 " rewinds failed\n", failures);
    assert_true(failures > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(power_is_cut_at_every_point),
        cmocka_unit_test(any_call_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
