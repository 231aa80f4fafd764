/* Heavy commands race with small writes to the same keys, deadlines, blocks, scripts, snapshots, hang-ups and
 * kills, on a primary whose replica serves heavy reads too. Every reply must be the model's at one moment
 * between the request and the reply, and the live, restarted, replicated and restored data must be equal.
 * VENN_ROUNDS makes it longer. VENN_SEED repeats the requests, but not their timing. */
#include "base/clock.h"
#include "base/time_units.h"
#include "tests/race/racer.h"
#include "tests/race/wire.h"
#include "tests/replication/group.h"
#include "tests/server/storm.h"
#include "tests/support/holdings.h"
#include "tests/support/program.h"

#include <stdio.h>

/* A round takes five to twenty times as long under a sanitizer. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define ROUNDS 1
#else
#define ROUNDS 2
#endif

enum {
    FIRST_LENGTH_MS = 100,
    FILLED_SIZE = UNIVERSE * 3 / 8,
    QUICK_VISITS = 4000,
    THOROUGH_VISITS = 250000,
    EARLIER_STEPS_SHOWN = 25,
};

static const struct role roles[] = {
    {step_draw_heavy_write, 14},
    {step_draw_heavy_write, 14, .hangs_up = true},
    {step_draw_small_write, 40, .pauses = true},
    {step_draw_small_write, 40, .pauses = true},
    {step_draw_read, 16, .hangs_up = true},
    {step_draw_read, 8, .reads_slowly = true},
    {step_draw_read, 14, .is_on_replica = true},
    {step_draw_read, 14, .is_on_replica = true},
    {NULL, 20, .pauses = true},
};

enum mishap {
    SNAPSHOTS,
    BACKUP,
    PRIMARY_KILLED,
    REPLICA_KILLED,
};

/* The heats of a round. In the first round the primary is killed before it has a snapshot. */
static const enum mishap mishaps[] = {PRIMARY_KILLED, SNAPSHOTS, REPLICA_KILLED, BACKUP};

struct race {
    struct served primary, replica;
    const char *backup;
    struct random random;
    struct heat heat;
    struct racer referee; /* the main thread's steps. Its history gathers the others' */
    struct model model;
    struct arena arena;
    size_t replica_steps;
};

static void expect_no_refusal(const struct racer *racer)
{
    if (racer->refusal.size > 0)
        FAIL("the reply %.1000s", (const char *)racer->refusal.data);
}

static void run_alone(struct race *race, struct step step, const struct served *server)
{
    step.is_on_replica = server == &race->replica;
    bool is_answered = racer_run_step(&race->referee, step, server->client);
    expect_no_refusal(&race->referee);
    if (!is_answered)
        FAIL("no reply\n%s", node_log(server->node));
}

static void await_replica(struct race *race)
{
    member_await_link(&race->replica);
    expect_eventually(race->primary.client, "WAIT 1 100", "1");
}

/* Intersections and deadlines wear the keys down, and small keys would make no jobs. */
static void refill(struct race *race)
{
    for (unsigned key = 0; key < MODEL_KEYS; key++) {
        unsigned size = model_key_size(&race->model, 0, key);
        if (size < FILLED_SIZE && key != model_temporary_like(key))
            run_alone(race, step_filling(&race->random, 0, key, FILLED_SIZE - size), &race->primary);
    }
}

static void cause(struct race *race, enum mishap mishap, int64_t after_ms)
{
    sleep_ms(after_ms);
    if (mishap == SNAPSHOTS) {
        expect(race->replica.client, "BGSAVE", "*");
        expect(race->primary.client, "SAVE", "OK");
    } else if (mishap == BACKUP) {
        RUN_OK(test_built("venn-backup"), "create", race->primary.node->directory, race->backup);
    } else {
        member_crash(mishap == PRIMARY_KILLED ? &race->primary : &race->replica);
    }
}

static void gather(struct race *race, struct racer *racer)
{
    expect_no_refusal(racer);
    bool was_killed = !race->primary.client || (racer->role->is_on_replica && !race->replica.client);
    if (racer->lost_its_server && !was_killed)
        FAIL("a client lost its server\n%s\n%s", node_log(race->primary.node), node_log(race->replica.node));
    for (size_t i = 0; i < racer->history.count; i++)
        history_add(&race->referee.history, &racer->history.steps[i]);
    race->replica_steps += racer->role->is_on_replica ? racer->history.count : 0;
    history_free(&racer->history);
}

static void run_racers(struct race *race, enum mishap mishap)
{
    struct heat *heat = &race->heat;
    int64_t start_ns = clock_steady_ns();
    heat->deadline_ms = clock_wall_ms(&system_clock) + heat->length_ms / 2;
    /* Not on the stack, which a failure would leave while they run. */
    static struct racer racers[COUNT_OF(roles)];
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        racers[i] = (struct racer){&roles[i], heat, random_seeded(random_next(&race->random))};
        racer_start(&racers[i]);
    }
    cause(race, mishap, heat->length_ms * (int64_t)(30 + random_below(&race->random, 60)) / 100);
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        racer_join(&racers[i]);
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        gather(race, &racers[i]);
    if (mishap != PRIMARY_KILLED)
        heat->length_ms = (racers[0].ended_ns - start_ns) / NS_PER_MS;
}

/* Returns once both servers are up and nothing will change any more. */
static void settle(struct race *race)
{
    if (!race->primary.client)
        member_revive(&race->primary);
    if (!race->replica.client)
        member_revive(&race->replica);
    WAIT_UNTIL(info_integer(race->primary.client, "connected_clients") == 1 &&
               info_integer(race->primary.client, "running_jobs") == 0 &&
               clock_wall_ms(&system_clock) > race->heat.deadline_ms + 2 * CLOCK_MARGIN_MS);
    await_replica(race);
}

static void print_steps_near(const struct history *history, const struct step *obstacle)
{
    struct buffer text = {0};
    buffer_printf(&text, "No order has been found that explains the answers of the marked step:\n");
    for (const struct step *step = history->steps; step < history->steps + history->count; step++) {
        bool is_near = obstacle - step <= EARLIER_STEPS_SHOWN || step->ended_ns >= obstacle->sent_ns;
        if (is_near && step->sent_ns <= obstacle->ended_ns) {
            buffer_printf(&text, step == obstacle ? "-> " : "   ");
            step_describe(step, history->steps->sent_ns, &text);
        }
    }
    fputs((const char *)text.data, stderr);
    buffer_free(&text);
}

/* An order is nearly always found at once. To rule all out can take minutes, so the suspect is shown first.
 */
static void check_history(struct race *race)
{
    struct history *history = &race->referee.history;
    const struct step *obstacle = history_check(history, QUICK_VISITS, &race->model, &race->arena);
    if (obstacle) {
        print_steps_near(history, obstacle);
        if (history_check(history, THOROUGH_VISITS, &race->model, &race->arena))
            FAIL("a thorough search has found no order either");
    }
    history_free(history);
}

static void run_heat(struct race *race, enum mishap mishap)
{
    refill(race);
    run_racers(race, mishap);
    settle(race);
    history_end_unanswered(&race->referee.history, clock_steady_ns());
    /* What was stored shows here, if no racer has read it. */
    for (unsigned database = 0; database < MODEL_DATABASES; database++) {
        for (unsigned key = 0; key < MODEL_KEYS; key++) {
            run_alone(race, step_listing(database, key), &race->primary);
            run_alone(race, step_listing(database, key), &race->replica);
        }
    }
    check_history(race);
}

static void expect_holdings(const struct buffer *live, struct remote *client)
{
    struct buffer expected = {0}, found = {0};
    buffer_printf(&expected, "%s", (const char *)live->data);
    holdings_describe(client, &found);
    holdings_expect_equal(&expected, &found);
}

/* This covers the storm's keys too. */
static void compare_copies(struct race *race)
{
    struct buffer live = {0};
    sleep_ms(STORM_LONGEST_LIFE_MS + 1);
    holdings_describe(race->primary.client, &live);
    expect_holdings(&live, race->replica.client);

    const char *directory = test_format("%s/restored", test_directory());
    RUN_OK(test_built("venn-backup"), "create", race->primary.node->directory, race->backup);
    RUN_OK(test_built("venn-backup"), "restore", race->backup, directory);
    struct served restored = served_from(directory);
    expect_holdings(&live, restored.client);
    served_finish(restored);

    member_crash(&race->primary);
    settle(race);
    expect_holdings(&live, race->primary.client);
    buffer_free(&live);
}

static void every_reply_is_of_one_moment_and_every_copy_is_equal(void **state)
{
    (void)state;
    static struct race race;
    /* Its only replica is killed now and then. Sets of this size would make no jobs in the plain server. */
    race.primary.node = venn_start_stepping("--sync-replicas auto");
    race.primary.client = node_connect(race.primary.node);
    race.replica = member_start_replica(&race.primary, "");
    race.heat = (struct heat){race.primary.node->port, race.replica.node->port, .length_ms = FIRST_LENGTH_MS};
    race.referee.heat = &race.heat;
    race.backup = test_format("%s/backup", test_directory());
    race.random = random_seeded(test_seed());
    await_replica(&race);
    for (int64_t round = test_setting("VENN_ROUNDS", ROUNDS); round > 0; round--) {
        for (size_t i = 0; i < COUNT_OF(mishaps); i++)
            run_heat(&race, mishaps[i]);
        /* Without these, the race would prove nothing. */
        assert_true(info_integer(race.primary.client, "total_jobs") > 0 && race.replica_steps > 0);
        compare_copies(&race);
    }
    served_finish(race.replica);
    served_finish(race.primary);
    arena_free(&race.arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_reply_is_of_one_moment_and_every_copy_is_equal)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
