/* Decides when the dictionary's unused texts are collected. Inside the engine only. */
#pragma once

#include "structures/dictionary/collector.h"

struct engine;

struct collection {
    int64_t ended_ms;          /* by the engine's clock */
    uint64_t snapshots_before; /* that had ended when the last one began */
};

/* Begins one if none is running and the garbage has reached that level. */
void collection_begin(struct engine *engine, enum garbage_level level);
/* The same, and runs it to its end. */
void collection_finish(struct engine *engine, enum garbage_level level);
/* Collects for about that long, if it is time. Returns the milliseconds until it has more to do. */
int64_t collection_work(struct engine *engine, int64_t share_ns);
