/* A running store with seeded data, on a machine that never fails: what a copy or a backup is made of. */
#pragma once

#include "tests/simulation/frail_machine.h"
#include "tests/simulation/life.h"

#define ORIGINAL_MACHINE "original"

/* It must not move. */
struct original {
    struct frail_machine machine;
    struct command_table *commands;
    struct life life;
};

/* Empty. One may be open at a time. */
void original_open(struct original *original, struct random *random);
void original_close(struct original *original);

/* Has a life do some work and makes that durable. Returns the state that it has then reached. */
struct state work_and_settle(struct life *life, bool with_snapshot);

/* STATUS_INVALID unless the engine's data is valid and is that state's. */
MUST_USE enum status expect_state(struct engine *engine, struct state state, struct error *error);
