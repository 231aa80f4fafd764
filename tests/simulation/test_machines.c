/* Several servers' stores in one thread, each on a frail machine. */
#include "base/time_units.h"
#include "storage/io/codec.h"
#include "storage/replica_reader.h"
#include "storage/store.h"
#include "tests/simulation/frail_machine.h"
#include "tests/simulation/life.h"
#include "tests/simulation/steady_clock.h"
#include "tests/support/test.h"

enum {
    MEMBERS = 5,
    TURNS = 600,
    CRASH_ODDS = 12,
    MOST_CALLS_TO_A_CUT = 8,
    STEPS = 30,
    MOST_ROUNDS_TO_A_TRIM = 20,
};

static struct error error;

#define CHECK(call) ((call) == STATUS_OK ? (void)0 : FAIL("%s", error.text))

struct member {
    struct frail_machine machine;
    struct life life;
};

struct group {
    struct command_table *commands;
    struct random random;
    struct member members[MEMBERS];
};

static void open_group(struct group *group, uint64_t seed)
{
    *group = (struct group){command_table_create(NULL, 0), .random = random_seeded(seed)};
    steady_clock_set(0);
    for (size_t i = 0; i < MEMBERS; i++) {
        struct member *member = &group->members[i];
        frail_machine_open(&member->machine, test_format("%zu", i), random_next(&group->random));
        life_begin(&member->life, NULL, member->machine.disk, group->commands, random_next(&group->random));
        CHECK(life_recover(&member->life, &error));
    }
}

static void close_group(struct group *group)
{
    for (size_t i = 0; i < MEMBERS; i++) {
        life_end(&group->members[i].life);
        frail_machine_close(&group->members[i].machine);
    }
    command_table_destroy(group->commands);
}

static void work(struct life *life)
{
    for (unsigned step = 0; step < STEPS; step++)
        CHECK(life_step(life, &error));
    CHECK(life_settle(life, true, &error));
}

/* Returns whether the member crashed and lost what it had not acknowledged. */
static bool take_turn(struct group *group, struct member *member)
{
    uint64_t acknowledged = engine_durable_lsn(member->life.engine);
    if (random_below(&group->random, CRASH_ODDS) == 0)
        frail_machine_cut_power(&member->machine, random_below(&group->random, MOST_CALLS_TO_A_CUT));
    else if (random_below(&group->random, 4 * CRASH_ODDS) == 0)
        frail_machine_kill(&member->machine);
    steady_clock_advance(NS_PER_MS);
    CHECK(life_step(&member->life, &error));
    if (!frail_machine_is_down(&member->machine))
        return false;
    uint64_t written = engine_last_lsn(member->life.engine);
    struct life next;
    life_begin(&next, &member->life, member->machine.remains, group->commands, random_next(&group->random));
    next.inherited_lsn = acknowledged;
    life_end(&member->life);
    frail_machine_restart(&member->machine);
    member->life = next;
    CHECK(life_recover(&member->life, &error));
    return engine_last_lsn(member->life.engine) < written;
}

/* Returns a checksum of all files. */
static uint64_t crash_in_turns(uint64_t seed)
{
    struct group group;
    open_group(&group, seed);
    for (unsigned turn = 0, losses = 0; turn < TURNS || losses == 0; turn++)
        losses += take_turn(&group, &group.members[random_below(&group.random, MEMBERS)]);
    uint64_t sum = 0;
    for (size_t i = 0; i < MEMBERS; i++) {
        const struct frail_disk *disk = group.members[i].machine.disk;
        for (size_t node = 0; node < disk->node_count; node++)
            if (strstr(disk->nodes[node].name.text, "snapshots") == NULL) /* LMDB leaves bytes unset */
                sum = checksum_of(buffer_slice(&disk->nodes[node].file.shown), sum);
    }
    close_group(&group);
    return sum;
}

static void machines_crash_apart_and_a_seed_repeats_it(void **state)
{
    (void)state;
    assert_int_equal(crash_in_turns(test_seed()), crash_in_turns(test_seed()));
}

static void copies_are_built_beside_live_stores(void **state)
{
    (void)state;
    struct group group;
    open_group(&group, test_seed());
    struct life *primary = &group.members[0].life;
    work(primary);
    for (struct member *member = group.members + 1; member < group.members + MEMBERS; member++) {
        struct engine_options options = frail_machine_options(&member->machine, &primary->clock);
        struct full_copy_writer writer;
        work(&member->life);
        full_copy_begin(&writer, options.disk, options.directory, life_identity(primary, 2), options.seed);
        CHECK(life_copy_to(primary, &writer, &error));
        work(&member->life);
        assert_int_equal(full_copy_put_in_force(&writer, slice_of_text(""), true, &error), STATUS_BUSY);
        engine_destroy(member->life.engine);
        CHECK(full_copy_put_in_force(&writer, slice_of_text(""), true, &error));
        full_copy_close(&writer);
        frail_machine_cut_power(&member->machine, 0);
        frail_machine_restart(&member->machine);
        options = frail_machine_options(&member->machine, &primary->clock);
        CHECK(engine_open(&options, &member->life.engine, &error));
        assert_int_equal(in_process_digest(member->life.engine, primary->now_ms),
                         in_process_digest(primary->engine, primary->now_ms));
    }
    close_group(&group);
}

static bool has_first_segment(const struct life *life)
{
    return frail_disk_find(life->disk, name_of_segment(1, 1).text) != NULL;
}

static void a_reader_keeps_history_from_being_trimmed(void **state)
{
    (void)state;
    struct group group;
    open_group(&group, test_seed());
    struct life *life = &group.members[0].life;
    life->settings.history_ms = 0;
    engine_configure(life->engine, &life->settings);
    struct replica_reader reader = {0};
    CHECK(replica_reader_begin_copy(&reader, &life->disk->disk, life->directory, &error));
    while (!frail_disk_find(life->disk, name_of_segment(1, 3).text) && has_first_segment(life))
        work(life);
    work(life);
    assert_true(has_first_segment(life));
    replica_reader_unpin(&reader);
    for (unsigned round = 0; round < MOST_ROUNDS_TO_A_TRIM && has_first_segment(life); round++)
        work(life);
    assert_false(has_first_segment(life));
    close_group(&group);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(machines_crash_apart_and_a_seed_repeats_it),
        cmocka_unit_test(copies_are_built_beside_live_stores),
        cmocka_unit_test(a_reader_keeps_history_from_being_trimmed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
