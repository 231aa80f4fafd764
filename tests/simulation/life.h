/* One process of a simulation: its engine, its seeded work, and the model beside it. */
#pragma once

#include "storage/full_copy_writer.h"
#include "tests/simulation/frail_disk.h"
#include "tests/support/in_process.h"
#include "tests/support/workload.h"

/* The data after the record `lsn`, as it is at a moment. Records of expiry may follow, and leave it so. */
struct state {
    uint64_t lsn;
    int64_t now_ms;
    uint64_t digest;
};

struct life {
    struct frail_disk *disk;
    char *directory;
    const struct command_table *commands;
    struct workload workload;
    struct clock clock;
    int64_t now_ms;
    struct engine_settings settings;
    struct engine *engine; /* NULL until it has recovered */

    struct state *states;
    size_t state_count, state_capacity;
    uint64_t inherited_lsn; /* that earlier lives acknowledged */
};

/* `earlier` is the life that left the disk so, or NULL. The disk and the table are borrowed. */
void life_begin(struct life *life, const struct life *earlier, struct frail_disk *disk,
                const struct command_table *commands, uint64_t seed);
void life_end(struct life *life);

/* Recovers. STATUS_INVALID if what it finds breaks a promise; any other failure is the engine's. */
MUST_USE enum status life_recover(struct life *life, struct error *error);
/* A transaction, or some background work. After a failure a server would exit. */
MUST_USE enum status life_step(struct life *life, struct error *error);
/* Makes all that it has written durable. */
MUST_USE enum status life_settle(struct life *life, bool with_snapshot, struct error *error);

/* For a full copy of its store as that file set. */
struct identity life_identity(const struct life *life, uint64_t file_set);
/* Passes its newest snapshot to a writer that has begun, and finishes the copy. */
MUST_USE enum status life_copy_to(const struct life *life, struct full_copy_writer *writer,
                                  struct error *error);
