/* One value on a heap of its own, for the model test of a type. */
#pragma once

#include "tests/support/heap_round_trip.h"
#include "tests/support/shaped_text.h"

struct value_rig {
    struct value_space space;
    struct value value;
    struct chunk_store store;
    struct random random;
};

void value_rig_start(struct value_rig *rig, enum value_type type);
/* Destroys the value, which must leave no page behind. */
void value_rig_finish(struct value_rig *rig);

/* Checks the value, a copy of it, and what a restart makes of it, and passes each to `compare`. */
void value_rig_compare(struct value_rig *rig, void (*compare)(const struct value *value, const void *model),
                       const void *model);

/* Takes a snapshot, and returns the bytes that it added. */
size_t snapshot_size(struct chunk_store *store, struct heap *heap);
