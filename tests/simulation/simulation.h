/* The real engine on a frail disk, crashed and recovered many times over.
 *
 * A life is one process: it recovers, is checked, and does seeded work. A crash does not end it. The disk is
 * copied as the crash would leave it, a new life runs on the copy, and the old one goes on to its next call.
 * So a cut at every point costs one recovery each, and no work is repeated.
 *
 * The model is the list of states that the data went through, each with its LSN. A recovery must arrive at
 * exactly one of them, and at none before the last that was acknowledged. */
#pragma once

#include "tests/simulation/frail_disk.h"

enum mishap {
    MISHAP_NONE,
    MISHAP_KILL, /* what was not synced can still be read, and can still be lost */
    MISHAP_POWER_CUT,
    MISHAP_ROT, /* a power cut, and a bad sector in the snapshot file; all history is kept */
    MISHAP_IO_ERROR,
    MISHAP_NO_SPACE,
    MISHAP_SHORT_WRITE,
};

struct plan {
    uint64_t seed;
    unsigned steps; /* of the first life */
    /* If not 0, the first life begins with the recovery of one whose power was cut at this sync. */
    unsigned prelude_syncs;

    /* With no mishap, power is cut at every point. Otherwise the cuts come after the mishap, which befalls
     * the first life's call of this number, counting from 0 among those with `mishap_name` if there is one.
     */
    enum mishap mishap;
    const char *mishap_name;
    uint64_t mishap_number;
    unsigned cut_odds; /* one point in so many gets a cut; 0 for all */

    const char *skipped_sync; /* a call's name; those of a recovery end in " on opening" where it matters */
};

enum {
    SYNC_NAME_LIMIT = 32
};

/* All zeros to begin with; it adds up over runs. */
struct run_totals {
    uint64_t cuts;
    uint64_t cuts_in_recovery;
    uint64_t cuts_in_snapshot;
    uint64_t kills;
    uint64_t mishaps;
    uint64_t exits; /* of a process that met a failure */
    struct name syncs[SYNC_NAME_LIMIT];
    size_t sync_count;
    struct error violation; /* the first broken promise, after which nothing more is run */
};

/* Returns whether every promise was kept. */
MUST_USE bool simulate(const struct plan *plan, struct run_totals *totals);
