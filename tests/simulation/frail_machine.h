/* The disk of one simulated server, across its crashes. Any number of machines may take turns in one thread:
 * each has a directory of its own name, by which LMDB's calls find it, so nothing is switched between turns.
 *
 *     frail_machine_open(&machine, "a", seed);
 *     struct engine_options options = frail_machine_options(&machine, &clock);
 *     engine_open(&options, &engine, &error);
 *     ... store_step for each store_thread, and engine_work ...
 *     frail_machine_cut_power(&machine, 3);        in the middle of some later turn
 *     ... until frail_machine_is_down(&machine) ...
 *     engine_destroy(engine);                      and close every reader and full copy on the disk
 *     frail_machine_restart(&machine);             then get the options again: the disk is another
 *
 * A crash does not stop the server's code. The disk is copied as the crash leaves it, and the old one goes on
 * working, so that the turn can end and everything can be closed as usual. The copy gets none of that. So the
 * caller must drop whatever the server says once its machine is down, be it in the same turn.
 *
 * Give `options.disk`, `options.directory` and a seed to all that takes them: full_copy_begin,
 * full_copy_tidy, replica_reader_begin_*, source_open, role_peek. Call them on the same thread. Locks are
 * real, so a reader keeps history from being trimmed, and a second engine on the directory is refused.
 * test_machines.c has examples, and steady_clock.h makes a run repeatable. */
#pragma once

#include "engine/engine.h"
#include "tests/simulation/lmdb_calls.h"

/* It must not move. */
struct frail_machine {
    struct frail_disk *disk;
    struct name directory; /* the data directory */
    struct random random;
    struct lmdb_calls calls;
    struct disk_watcher watcher;
    uint64_t calls_left;        /* until the power is cut; 0 if it is not to be */
    struct frail_disk *remains; /* while it is down */
};

/* With an empty disk. No two machines that are open have the same name. */
void frail_machine_open(struct frail_machine *machine, const char *name, uint64_t seed);
void frail_machine_close(struct frail_machine *machine);

/* For an engine without threads, with a new seed and the default settings. Its segments are small, which
 * makes the store cheap and gives it many. `clock` is borrowed. */
struct engine_options frail_machine_options(struct frail_machine *machine, const struct clock *clock);
/* The same for a disk that has no machine. */
struct engine_options frail_options(struct frail_disk *disk, const char *directory, const struct clock *clock,
                                    struct random *random);

/* Neither does anything to a machine that is down. The power goes at once if `calls` is 0, and otherwise just
 * before the last of so many more calls that change the disk. */
void frail_machine_cut_power(struct frail_machine *machine, uint64_t calls);
/* What the process did not sync can still be read, and a later power cut can still take it. */
void frail_machine_kill(struct frail_machine *machine);

bool frail_machine_is_down(const struct frail_machine *machine);
/* Of a machine that is down, and has nothing open on its old disk. */
void frail_machine_restart(struct frail_machine *machine);
