#include "tests/failover/history.h"

#include "base/log.h"
#include "base/memory.h"
#include "server/replication/failover/switchover.h"
#include "server/replication/failover/write_gate.h"
#include "server/replication/replica/primary_link.h"
#include "tests/failover/machine.h"

#include <stdio.h>

#define STORM_NS (4 * NS_PER_SECOND)
#define HEALING_NS (60 * NS_PER_SECOND)
/* How long Sentinel watches a healed group before each thing that it does. */
#define SENTINEL_NS (2 * NS_PER_SECOND)
#define LONGEST_LOAD_NS (1500 * NS_PER_MS)
#define LONGEST_DELAY_NS (400 * NS_PER_MS)

enum {
    TIMEOUT_MS = 1000,
    MOST_CALLS_TO_A_CUT = 12,
};

static struct machine *any_machine(struct world *world)
{
    return &world->machines[world_below(world, world->count)];
}

static struct machine *serving_machine(struct world *world)
{
    size_t first = world_below(world, world->count);
    for (size_t i = 0; i < world->count; i++) {
        struct machine *machine = &world->machines[(first + i) % world->count];
        if (machine->server && machine->server->replication->serves)
            return machine;
    }
    return NULL;
}

/* Failures of a primary are the ones that matter most. */
static struct machine *any_victim(struct world *world)
{
    struct machine *primary = serving_machine(world);
    return primary && world_below(world, 3) == 0 ? primary : any_machine(world);
}

/* The weather. */

static void cut_one_way(struct machine *machine)
{
    struct world *world = machine->world;
    size_t other = any_machine(world)->index;
    if (world_below(world, 2))
        world->network.is_cut[machine->index][other] = true;
    else
        world->network.is_cut[other][machine->index] = true;
}

/* Alone, or with one other. */
static void isolate(struct machine *machine)
{
    struct world *world = machine->world;
    size_t companion = world_below(world, 2) ? machine->index : any_machine(world)->index;
    for (size_t a = 0; a < world->count; a++)
        for (size_t b = 0; b < world->count; b++)
            world->network.is_cut[a][b] =
                (a == machine->index || a == companion) != (b == machine->index || b == companion);
}

static void delay(struct machine *machine)
{
    struct world *world = machine->world;
    world->network.delay_ns[machine->index][any_machine(world)->index] =
        (int64_t)world_below(world, LONGEST_DELAY_NS);
}

static void break_connection(struct machine *machine)
{
    network_break_one(&machine->world->network);
}

static void heal_network(struct machine *machine)
{
    network_heal(&machine->world->network);
}

static void freeze(struct machine *machine)
{
    machine->is_frozen = true;
}

static void cut_power(struct machine *machine)
{
    if (machine->server)
        frail_machine_cut_power(&machine->frail, world_below(machine->world, MOST_CALLS_TO_A_CUT));
}

static void cut_power_while_starting(struct machine *machine)
{
    machine_kill(machine);
    frail_machine_cut_power(&machine->frail, 1 + world_below(machine->world, MOST_CALLS_TO_A_CUT));
    machine_start(machine);
}

static void restart(struct machine *machine)
{
    machine_kill(machine);
    machine_start(machine);
}

static void kill_while_loading(struct machine *machine)
{
    machine->dies_loading = true;
}

static void stop_cleanly(struct machine *machine)
{
    machine->is_stopping = true;
}

static void revive(struct machine *machine)
{
    machine->is_frozen = false;
    machine_start(machine);
}

static void revive_most(struct machine *machine)
{
    for (size_t i = 0; i < machine->world->count; i++)
        if (world_below(machine->world, 4) != 0)
            revive(&machine->world->machines[i]);
}

/* The server that takes its place is a replica, as the manual asks. */
static void lose_disk(struct machine *machine)
{
    struct machine *other = any_machine(machine->world);
    if (other == machine)
        return;
    machine_kill(machine);
    machine_replace_disk(machine);
    machine->world->has_lost_disk = true;
    machine->settings.replicaof = machine_address(other);
}

/* Operators. */

/* A server that has never met a group has nothing to keep. */
static void promote(struct machine *machine)
{
    struct replication *replication = machine_reach(machine);
    if (!replication || !replication->role.group.id || replication->switchover.stage != SWITCHOVER_NONE)
        return;
    replication_ask_for_promotion(replication, false);
    machine_end_command(machine);
}

static void promote_any(struct machine *machine)
{
    promote(any_machine(machine->world));
}

static void promote_two(struct machine *machine)
{
    promote_any(machine);
    promote_any(machine);
}

static void depose(struct machine *machine)
{
    isolate(machine);
    promote_any(machine);
}

static void point_at(struct machine *machine, const struct machine *primary)
{
    struct replication *replication = machine_reach(machine);
    if (!replication || !primary || primary == machine || replication->switchover.stage != SWITCHOVER_NONE)
        return;
    struct endpoint address = machine_address(primary);
    replication_ask_to_follow(replication, &address);
    machine_end_command(machine);
}

static void point_anywhere(struct machine *machine)
{
    point_at(any_machine(machine->world), any_machine(machine->world));
}

static void point_at_a_primary(struct machine *machine)
{
    point_at(any_machine(machine->world), serving_machine(machine->world));
}

static void fail_over(struct machine *machine)
{
    struct world *world = machine->world;
    machine = serving_machine(world);
    struct replication *replication = machine ? machine_reach(machine) : NULL;
    if (!replication)
        return;
    struct endpoint target =
        world_below(world, 2) ? machine_address(any_machine(world)) : (struct endpoint){0};
    if (replication->switchover.stage != SWITCHOVER_NONE)
        switchover_abort(replication, "it was aborted");
    else
        switchover_begin(replication, &target, 1 + (int64_t)world_below(world, TIMEOUT_MS),
                         world_below(world, 2));
    write_gate_update(replication);
    machine_end_command(machine);
}

static void change_priority(struct machine *machine)
{
    machine->settings.replica_priority = world_below(machine->world, 2) ? 0 : 100;
    struct replication *replication = machine_reach(machine);
    if (replication)
        machine->server->settings.replica_priority = machine->settings.replica_priority;
}

static void change_priorities(struct machine *machine)
{
    for (size_t i = 0; i < machine->world->count; i++)
        change_priority(&machine->world->machines[i]);
}

static void resync(struct machine *machine)
{
    struct replication *replication = machine_reach(machine);
    if (!replication || !machine->server->settings.replicaof.host[0])
        return;
    replication->forced = replication->role_is_due = true;
    machine_end_command(machine);
}

/* Without a majority it is the operator who vouches for the outcome. */
static void forget(struct machine *machine)
{
    struct replication *replication = machine_reach(machine);
    if (!replication || !replication->serves || write_gate_lacks_group(replication))
        return;
    replication_ask_to_forget(replication);
    machine_end_command(machine);
}

static const struct event_kind {
    const char *name;
    unsigned weight;
    void (*befall)(struct machine *machine);
} event_kinds[] = {
    {"cut one way", 4, cut_one_way},
    {"isolate", 4, isolate},
    {"delay", 4, delay},
    {"break a connection", 3, break_connection},
    {"heal the network", 6, heal_network},
    {"freeze", 2, freeze},
    {"kill", 2, machine_kill},
    {"cut the power", 4, cut_power},
    {"cut the power while starting", 1, cut_power_while_starting},
    {"restart", 2, restart},
    {"stop", 2, stop_cleanly},
    {"revive", 10, revive_most},
    {"lose a disk", 1, lose_disk},
    {"promote", 8, promote_any},
    {"promote two", 3, promote_two},
    {"depose", 4, depose},
    {"point anywhere", 1, point_anywhere},
    {"point at a primary", 4, point_at_a_primary},
    {"FAILOVER", 2, fail_over},
    {"change a priority", 2, change_priority},
    {"change all priorities", 4, change_priorities},
    {"RESYNC", 1, resync},
    {"GROUP FORGET", 1, forget},
};

static void strike(const struct event_kind *kind, struct machine *victim)
{
    log_notice("== %s, of port %zu", kind->name, FIRST_PORT + victim->index);
    kind->befall(victim);
}

/* The moment after a server has taken a step, and before the others know, is too short to be hit by chance.
 */
static void ambush(struct world *world, uint64_t rarity)
{
    static const struct event_kind kinds[] = {
        {"depose at once", .befall = depose},
        {"isolate at once", .befall = isolate},
        {"restart at once", .befall = restart},
        {"kill while loading", .befall = kill_while_loading},
    };
    struct machine *victim = world->in_transition;
    world->in_transition = NULL;
    if (victim && world_below(world, rarity) == 0)
        strike(&kinds[world_below(world, COUNT_OF(kinds))], victim);
}

/* Each history leaves some kinds out, as a storm of everything mostly keeps the group from getting anywhere.
 */
static void storm(struct world *world)
{
    unsigned weights[COUNT_OF(event_kinds)], total = 0;
    for (size_t i = 0; i < COUNT_OF(event_kinds); i++) {
        bool is_vital = event_kinds[i].weight > 5;
        total += weights[i] = is_vital || world_below(world, 2) ? event_kinds[i].weight : 0;
    }
    uint64_t steps_an_event = 3 + world_below(world, 15), ambush_rarity = 1 << world_below(world, 4);
    world->in_transition = NULL;
    for (int64_t end_ns = world->network.now_ns + STORM_NS; world->network.now_ns < end_ns;
         world_step(world)) {
        ambush(world, ambush_rarity);
        if (world_below(world, steps_an_event) != 0)
            continue;
        size_t kind = 0;
        for (uint64_t left = world_below(world, total); left >= weights[kind]; kind++)
            left -= weights[kind];
        strike(&event_kinds[kind], any_victim(world));
    }
}

/* Whether one server serves, and all the others that are running follow it. */
static bool is_whole(struct world *world, bool has_every_record)
{
    const struct machine *primary = serving_machine(world);
    if (!primary || primary->server->replication->write_refusal)
        return false;
    struct endpoint address = machine_address(primary);
    for (const struct machine *machine = world->machines; machine < world->machines + world->count;
         machine++) {
        const struct server *server = machine->server;
        if (!server || machine == primary)
            continue;
        if (!server->engine || !primary_link_is_up(server->replication->primary_link) ||
            !endpoint_equal(&server->replication->role.primary, &address) ||
            (has_every_record && engine_last_lsn(server->engine) != engine_last_lsn(primary->server->engine)))
            return false;
    }
    return true;
}

static bool becomes_whole(struct world *world)
{
    for (int64_t end_ns = world->network.now_ns + HEALING_NS; world->network.now_ns < end_ns;
         world_step(world))
        if (is_whole(world, false))
            return true;
    return false;
}

/* Whether the disk of every other member that it knows of is lost. */
static bool is_stranded(const struct machine *machine)
{
    const struct world *world = machine->world;
    const struct group *group = &machine->server->replication->role.group;
    for (const struct machine *other = world->machines; other < world->machines + world->count; other++)
        if (other != machine &&
            (!other->server || group_find(group, other->server->replication->role.member_id)))
            return false;
    return group_has_replicas(group);
}

/* It promotes at random if nobody takes writes, and otherwise moves the replicas. An old primary has to find
 * its successor by itself, unless nobody is left whom it could ask. */
static void act_as_sentinel(struct world *world)
{
    struct machine *primary = serving_machine(world);
    bool takes_writes = primary && !primary->server->replication->write_refusal;
    if (!takes_writes)
        promote_any(world->machines);
    for (struct machine *machine = world->machines; machine < world->machines + world->count; machine++) {
        struct replication *replication = machine_reach(machine);
        if (replication && replication->promotion.stage == PROMOTION_NONE &&
            (replication_is_replica(replication) ? !primary_link_is_up(replication->primary_link)
                                                 : takes_writes && is_stranded(machine)))
            point_at(machine, primary);
    }
}

/* Whether the newest group that anybody knows of still has a majority on the disks that are left. */
static bool has_majority_left(const struct world *world)
{
    const struct group *newest = NULL;
    for (size_t i = 0; i < world->count; i++) {
        const struct server *server = world->machines[i].server;
        const struct group *group = server ? &server->replication->role.group : NULL;
        if (group && group->id && (!newest || group_is_newer(group, newest)))
            newest = group;
    }
    struct tally tally = {0};
    for (size_t i = 0; newest && i < world->count; i++)
        if (world->machines[i].server)
            group_count(newest, &tally, world->machines[i].server->replication->role.member_id, true);
    return newest && group_majority(newest, &tally) > 0;
}

static bool heal(struct world *world)
{
    log_notice("== heal");
    network_heal(&world->network);
    for (size_t i = 0; i < world->count; i++) {
        frail_machine_cut_power(&world->machines[i].frail, UINT64_MAX);
        revive(&world->machines[i]);
    }
    int64_t end_ns = world->network.now_ns + HEALING_NS, act_at_ns = world->network.now_ns + SENTINEL_NS / 2;
    uint64_t goal = UINT64_MAX;
    for (; world->network.now_ns < end_ns; world_step(world)) {
        for (size_t i = 0; i < world->count; i++)
            revive(&world->machines[i]);
        if (!is_whole(world, false))
            goal = UINT64_MAX;
        else if (goal == UINT64_MAX)
            goal = world->ledger.writes + 1;
        world->has_clients = world->ledger.writes < goal;
        if (!world->has_clients && is_whole(world, true))
            return true;
        if (world->network.now_ns >= act_at_ns) {
            if (!has_majority_left(world))
                return false;
            act_as_sentinel(world);
            act_at_ns = world->network.now_ns + SENTINEL_NS;
        }
    }
    return false;
}

/* The last machine is a spare, which joins when it is first revived. */
static bool form(struct world *world)
{
    for (struct machine *machine = world->machines; machine < world->machines + world->count; machine++) {
        struct settings *settings = &machine->settings;
        settings->replica_timeout_ms = TIMEOUT_MS;
        settings->engine.history_ms = world_below(world, 3) == 0 ? 0 : settings->engine.history_ms;
        machine->load_ns = world_below(world, 4) == 0 ? (int64_t)world_below(world, LONGEST_LOAD_NS) : 0;
        if (machine->index > 0)
            settings->replicaof = machine_address(world->machines);
        if (machine->index < world->count - 1)
            machine_start(machine);
    }
    world->has_clients = true;
    return becomes_whole(world);
}

static void take_over(struct machine *machine)
{
    struct world *world = machine->world;
    log_notice("== GROUP TAKEOVER, on port %zu", FIRST_PORT + machine->index);
    replication_ask_for_promotion(machine->server->replication, true);
    machine_end_command(machine);
    for (int64_t end_ns = world->network.now_ns + SENTINEL_NS; world->network.now_ns < end_ns;)
        world_step(world);
}

/* The manual's recipe for a lost majority, after which writes may be gone. */
static bool force_promotion(struct world *world)
{
    struct machine *chosen = NULL;
    for (size_t i = 0; i < world->count && !chosen; i++)
        if (machine_reach(&world->machines[i]) && world->machines[i].server->replication->role.group.id)
            chosen = &world->machines[i];
    if (!chosen)
        return true;
    world->is_overruled = true;
    /* Nobody would restart a server that the storm had yet to kill. */
    for (size_t i = 0; i < world->count; i++)
        world->machines[i].dies_loading = false;
    take_over(chosen);
    /* It gives way to a promotion that is already under way. */
    if (machine_reach(chosen) && !chosen->server->replication->serves)
        take_over(chosen);
    for (size_t i = 0; i < world->count; i++)
        point_at(&world->machines[i], chosen);
    return becomes_whole(world);
}

static void judge(struct world *world, bool serves_again, struct history_totals *totals)
{
    for (size_t i = 0; serves_again && i < world->count; i++)
        if (world->machines[i].server)
            ledger_check(&world->ledger, world->commands, world->machines[i].server->engine);
    totals->violation = world->ledger.violation;
    totals->has_lost = totals->violation.text[0];
    if (!totals->has_lost)
        totals->violation = world->finding;
    if (serves_again || totals->violation.text[0])
        return;
    if (world->has_lost_disk && !has_majority_left(world) && force_promotion(world))
        totals->lost_majorities++;
    else
        snprintf(totals->violation.text, sizeof totals->violation.text, "the group did not serve again");
}

bool history_run(const struct command_table *commands, size_t members, uint64_t seed,
                 struct history_totals *totals)
{
    struct world *world = memory_allocate(sizeof *world);
    world_open(world, members + 1, commands, seed);
    bool has_formed = form(world);
    /* Half of the histories keep to the size that they began with. */
    struct machine *spare = &world->machines[members];
    if (world_below(world, 2)) {
        frail_machine_close(&spare->frail);
        world->count--;
    }
    if (has_formed)
        storm(world);
    judge(world, has_formed && heal(world), totals);
    totals->writes += world->ledger.writes;
    totals->reads += world->ledger.reads;
    totals->promotions += world->promotions;
    totals->rewinds += world->rewinds;
    totals->full_copies += world->full_copies;
    world_close(world);
    memory_free(world);
    return !totals->violation.text[0];
}
