/* For targets that fill an engine with what they parse. What it accepts must be safe to use. */
#pragma once

#include "base/bytes.h"
#include "engine/persistence/loading.h"

/* Empty, with no store, and the same every time. */
struct engine *exercise_create_engine(void);

/* Runs seeded reads and writes on the keys of tests/support/workload.h. Data that was sound must stay so. */
void exercise(struct engine *engine, uint64_t seed);

/* Takes as many pages as a chunk holds, all of them live. A malformed one takes all that is left. */
struct slice exercise_take_chunk(struct reader *input, uint64_t *live_mask);
/* Loads such chunks, one after another, into an engine that is still empty. */
enum status exercise_load_pages(struct engine *engine, struct slice pages);

/* Replays each change as a record of its own. False if one fails, or the data grows large. */
bool exercise_replay(struct engine *engine, struct slice changes);
