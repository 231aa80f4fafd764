/* Decides when the dictionary's unused texts are collected. Inside the engine only. */
#pragma once

#include "structures/dictionary/collector.h"

struct engine;

struct reclaim {
    int64_t ended_ms;          /* by the engine's clock */
    uint64_t snapshots_before; /* that had ended when the last one began */
};

/* Begins a pass of the collector if none is running and the garbage has reached that level. */
void reclaim_begin(struct engine *engine, enum garbage_level level);
/* The same, and runs it to its end. */
void reclaim_finish(struct engine *engine, enum garbage_level level);
/* Collects for about that long, if it is time. Returns the milliseconds until it has more to do. */
int64_t reclaim_work(struct engine *engine, int64_t share_ns);
