/* Scenes on the simulated network that a storm would seldom or never come upon. */
#include "server/replication/replica/primary_link.h"
#include "tests/failover/machine.h"
#include "tests/support/test.h"

#define LIMIT_NS (120 * NS_PER_SECOND)
/* Less than `replica-timeout`, and more than anything else that a promotion waits for. */
#define STALL_NS (3 * NS_PER_SECOND)

#define RUN_UNTIL(condition)                                                                                 \
    for (; !(condition); world_step(&world))                                                                 \
    assert_true(world.network.now_ns < LIMIT_NS)

static struct world world;

static struct replication *replication_of(const struct machine *machine)
{
    return machine->server->replication;
}

static void run_for(int64_t duration_ns)
{
    int64_t end_ns = world.network.now_ns + duration_ns;
    RUN_UNTIL(world.network.now_ns >= end_ns);
}

static void write_some(void)
{
    uint64_t goal = world.ledger.writes + 20;
    world.has_clients = true;
    RUN_UNTIL(world.ledger.writes >= goal);
    world.has_clients = false;
    run_for(NS_PER_SECOND);
}

static void form(size_t count, const struct command_table *commands)
{
    world_close(&world);
    world_open(&world, count, commands, test_seed());
    machine_start(world.machines);
    for (struct machine *machine = world.machines + 1; machine < world.machines + count; machine++) {
        machine->settings.replicaof = machine_address(world.machines);
        machine_start(machine);
        RUN_UNTIL(primary_link_is_up(replication_of(machine)->primary_link));
    }
    write_some();
}

static void ask_for_promotion(struct machine *machine, bool is_forced)
{
    replication_ask_for_promotion(machine_reach(machine), is_forced);
    machine_end_command(machine);
}

static void finish(struct machine *candidate, uint32_t timeline)
{
    RUN_UNTIL(replication_of(candidate)->promotion.stage == PROMOTION_NONE);
    assert_true(replication_of(candidate)->serves);
    assert_int_equal(timeline_history_number(&replication_of(candidate)->role.timeline_history), timeline);
    ledger_check(&world.ledger, world.commands, candidate->server->engine);
    assert_string_equal(world.ledger.violation.text, "");
    assert_string_equal(world.finding.text, "");
}

static void rewind_slowly(const struct command_table *commands, bool is_forced)
{
    form(3, commands);
    struct machine *candidate = &world.machines[0], *heir = &world.machines[1];
    for (size_t other = 1; other < world.count; other++)
        world.network.is_cut[candidate->index][other] = true;
    world.has_clients = true;
    run_for(NS_PER_SECOND);
    machine_kill(candidate);
    ask_for_promotion(heir, false);
    write_some();
    machine_kill(heir);
    network_heal(&world.network);
    machine_start(candidate);
    RUN_UNTIL(replication_is_replica(replication_of(candidate)));
    candidate->load_ns = LIMIT_NS / 2;
    ask_for_promotion(candidate, is_forced);
    RUN_UNTIL(!candidate->server->engine);
    finish(candidate, 3);
}

static void a_candidate_that_loads_for_long_goes_on_where_it_was(void **state)
{
    rewind_slowly(*state, false);
    rewind_slowly(*state, true);
}

/* The candidate lacks writes. The last machine has them, and is the only other one left unless there is to be
 * a majority. */
static void stall_at_the_fence(const struct command_table *commands, size_t staller, bool has_majority)
{
    form(5, commands);
    struct machine *candidate = &world.machines[3];
    machine_kill(candidate);
    write_some();
    for (size_t i = 0; i < (has_majority ? 2 : 3); i++)
        machine_kill(&world.machines[i]);
    machine_start(candidate);
    ask_for_promotion(candidate, !has_majority);
    RUN_UNTIL(replication_of(candidate)->promotion.stage == PROMOTION_FENCING);
    world.machines[staller].is_frozen = true;
    run_for(STALL_NS);
    world.machines[staller].is_frozen = false;
    finish(candidate, 2);
}

static void so_does_one_that_is_slow_to_store_its_promise(void **state)
{
    stall_at_the_fence(*state, 3, true);
    stall_at_the_fence(*state, 3, false);
}

static void a_takeover_waits_for_a_slow_member_that_it_can_reach(void **state)
{
    stall_at_the_fence(*state, 4, false);
}

static void a_candidate_goes_by_the_newest_group_that_it_hears_of(void **state)
{
    form(3, *state);
    struct machine *primary = &world.machines[0], *leaver = &world.machines[1], *stale = &world.machines[2];
    const struct group *group = &replication_of(primary)->role.group;
    machine_kill(stale);
    RUN_UNTIL(replication_of(primary)->replica_links.count == 1);
    replication_ask_to_forget(machine_reach(primary));
    machine_end_command(primary);
    RUN_UNTIL(group->count == 2);
    leaver->is_stopping = true;
    RUN_UNTIL(!leaver->server);
    write_some();
    machine_kill(primary);
    machine_start(leaver);
    machine_start(stale);
    ask_for_promotion(stale, false);
    run_for(STALL_NS);
    assert_false(replication_of(stale)->serves);
    machine_start(primary);
    finish(stale, 2);
}

static void a_copy_is_not_shown_before_a_majority_has_it(void **state)
{
    form(5, *state);
    struct machine *primary = &world.machines[0], *copier = &world.machines[4];
    for (size_t i = 1; i < copier->index; i++)
        world.machines[i].is_frozen = true;
    world.has_clients = true;
    run_for(NS_PER_SECOND);
    world.has_clients = false;
    replication_of(copier)->forced = replication_of(copier)->role_is_due = true;
    copier->dies_loading = true;
    RUN_UNTIL(!copier->server);
    machine_start(copier);
    uint64_t confirmed_lsn = engine_durable_lsn(primary->server->engine);
    assert_true(engine_last_lsn(copier->server->engine) > confirmed_lsn);
    assert_int_equal(engine_durable_lsn(copier->server->engine), confirmed_lsn);
}

static int set_up(void **state)
{
    *state = command_table_create(NULL, 0);
    return 0;
}

static int tear_down(void **state)
{
    world_close(&world);
    command_table_destroy(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_candidate_that_loads_for_long_goes_on_where_it_was),
        cmocka_unit_test(so_does_one_that_is_slow_to_store_its_promise),
        cmocka_unit_test(a_takeover_waits_for_a_slow_member_that_it_can_reach),
        cmocka_unit_test(a_candidate_goes_by_the_newest_group_that_it_hears_of),
        cmocka_unit_test(a_copy_is_not_shown_before_a_majority_has_it),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
