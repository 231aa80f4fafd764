/* One simulated server: the real engine and the real replication, on a frail disk and the simulated network.
 * It stands in for the event loop and the clients. */
#pragma once

#include "server/replication/replication.h"
#include "tests/failover/ledger.h"
#include "tests/failover/network.h"
#include "tests/simulation/frail_machine.h"

/* Its port is this plus its index. */
enum {
    FIRST_PORT = 7000
};

/* It must not move. */
struct machine {
    struct world *world;
    size_t index;
    struct frail_machine frail;
    int64_t directory_id;
    struct settings settings; /* for the next start */
    struct server *server;    /* NULL while it is down */
    bool is_frozen;
    bool is_stopping;
    bool was_killed;
    bool dies_loading;  /* once a new store is in force */
    int64_t turn_at_ns; /* at the latest */

    int64_t load_ns; /* how long it takes at least to load its store anew */

    /* audit.h */
    struct role stored_role;
    unsigned restless_turns;

    /* While it loads its store anew. */
    int64_t loaded_at_ns;
    struct engine *old_engine;
    struct replacement replacement;

    struct sighting *held;
    size_t held_count, held_capacity;
};

/* There is one at a time, as the calls that a machine stands in for have no argument to carry it. */
struct world {
    struct random random;
    struct network network;
    struct clock clock;
    const struct command_table *commands;
    struct ledger ledger;
    struct error finding; /* audit.h */
    bool is_overruled;    /* by an operator, so that writes may be lost */
    /* The last that has, as a primary, begun a timeline or changed its group, or has given up its store. */
    struct machine *in_transition;
    bool has_clients;
    bool has_lost_disk;
    bool is_logged; /* the servers' lines go to standard error */
    struct machine machines[MACHINE_LIMIT];
    size_t count;
    uint64_t promotions, rewinds, full_copies;
};

/* Every machine is down, with an empty disk. */
void world_open(struct world *world, size_t count, const struct command_table *commands, uint64_t seed);
/* It may also be all zeros. */
void world_close(struct world *world);
/* Lets a few milliseconds pass, in which the machines that have something to do mostly take a turn. */
void world_step(struct world *world);

static inline uint64_t world_below(struct world *world, uint64_t bound)
{
    return random_below(&world->random, bound);
}

struct endpoint machine_address(const struct machine *machine);
/* NULL unless it is running and not frozen, and has loaded its store: as a command would find it. */
struct replication *machine_reach(struct machine *machine);
/* What follows a command that has asked replication for something. */
void machine_end_command(struct machine *machine);

/* These do nothing to a machine that is in the wrong state for them. */
void machine_start(struct machine *machine);
void machine_kill(struct machine *machine);
/* Of one that is down. */
void machine_replace_disk(struct machine *machine);
