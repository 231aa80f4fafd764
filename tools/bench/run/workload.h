/* What the benchmark measures. A workload has one server for each contender. Its steps share those
 * servers; a step is prepared once and then measured on each server in turn, for several rounds.
 *
 * To add a figure, add a row to a step and record it in that step's `measure`. */
#pragma once

#include "tools/bench/run/trial.h"

enum section {
    MEMORY,
    ALGEBRA,
    QUERIES,
    ROARING,
    WRITES,
    READS,
    SNAPSHOTS,
    REPLICAS,
    WAITS,
    SHARING,
    REPLICA_LAG,
    GROUPS,
    CLIFFS,
    SMALL_SIZES,
    SECTION_COUNT,
};

enum unit {
    BYTES_EACH,
    MEGABYTES,
    MILLISECONDS,
    CPU_NANOSECONDS,
    PER_SECOND, /* the only one of which more is better */
    RATIO,
};

/* What a row's target is. */
enum target_kind {
    OVER_PEERS, /* the least factor over the better peer */
    AT_MOST,    /* a bound on Venn's own figure */
    AT_LEAST,
};

struct row {
    const char *name; /* for the command line */
    const char *label;
    enum unit unit;
    double target;
    enum target_kind target_kind;
};

/* How the peers keep their data. Venn always runs as it does by default: durably. */
enum persistence {
    NO_PERSISTENCE, /* but for SAVE and BGSAVE */
    SYNC_ALWAYS,
    NO_PEERS,
};

enum {
    STEP_ROWS = 8,
    WORKLOAD_STEPS = 32,
};

struct step {
    void (*measure)(struct trial *trial); /* NULL ends the list */
    struct row rows[STEP_ROWS];
    void (*prepare)(struct trial *trial); /* may be NULL */
    const void *argument;                 /* trial->argument, for both */
    bool needs_new_server;                /* it is then measured once */
    bool is_small; /* its data has a tenth of the size, and its rows are among the SMALL_SIZES */
    /* Waits for what `measure` has left going, once all servers have been measured; may be NULL. */
    void (*finish)(struct trial *trial);
};

struct workload {
    enum section section;
    enum persistence persistence;
    const char *venn_flags, *peer_flags; /* may be NULL */
    void (*load)(struct trial *trial);   /* before the first step that is wanted; may be NULL */
    bool needs_integer_sets;             /* it is left out without them */
    struct step steps[WORKLOAD_STEPS];
};
