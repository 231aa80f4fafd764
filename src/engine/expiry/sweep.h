/* Searches the keyspace for what has expired and that no command has met. Inside the engine only. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct engine;

struct sweep {
    unsigned database;
    size_t range;
    uint64_t entries_passed;
    int64_t rest_until_ns;
    uint64_t turns; /* that the pass under way has taken */
};

/* Sweeps for about that long, if anything is due. Returns how many milliseconds may pass until the next call.
 */
int64_t sweep_work(struct engine *engine, int64_t share_ns);
