/* An operation of many steps on a frail disk, such as a backup, with the power cut before each call that
 * changes the disk and after the last.
 *
 * As in simulation.h, a crash does not end the attempt: the disk is copied as the crash would leave it, and
 * the copy is checked. After some cuts, and after some kills, a second attempt runs on the copy and has its
 * power cut likewise. */
#pragma once

#include "engine/engine.h"
#include "tests/simulation/frail_disk.h"

/* One process that runs the operation. */
struct attempt {
    struct frail_disk *disk;
    struct random *random;
    bool is_first;
    /* What it and the attempts before it have reported done, in the operation's own terms. 0 at first. */
    uint64_t reported;
    bool is_in_server; /* attempt_open_engine is running */
};

/* A scene is all that an operation needs besides the disk. */
struct operation {
    const char *name;
    /* Puts on the empty disk what is there before, and returns the scene. */
    void *(*prepare)(struct frail_disk *disk, struct random *random);
    enum status (*attempt)(void *scene, struct attempt *attempt, struct error *error);
    /* Fails if the disk breaks a promise. It may change the disk. */
    enum status (*check)(void *scene, struct frail_disk *disk, uint64_t reported, struct error *error);
    void (*dispose)(void *scene);
};

/* As a server that starts on the disk's data directory. */
MUST_USE enum status attempt_open_engine(struct attempt *attempt, const struct clock *clock,
                                         struct engine **opened, struct error *error);

/* Calls are named without their numbers. A directory's sync is named with the change before it, as in "sync
 * data after rename control", and one in attempt_open_engine as in "a server: sync data". The names here are
 * patterns, as for fnmatch. */
struct cutting {
    uint64_t seed;
    unsigned retry_odds;   /* one crash in so many is followed by a second attempt; 0 for none */
    const char *killed_at; /* besides, one follows a kill before each call of this name */
    const char *skipped_sync;
};

enum {
    OPERATION_SYNC_LIMIT = 64
};

/* All zeros to begin with; it adds up over runs. */
struct cut_totals {
    uint64_t cuts;
    uint64_t retries;
    struct name syncs[OPERATION_SYNC_LIMIT];
    size_t sync_count;
    struct error violation; /* the first broken promise, after which nothing more is checked */
};

/* Returns whether every promise was kept. */
MUST_USE bool operation_cut(const struct operation *operation, const struct cutting *cutting,
                            struct cut_totals *totals);

bool call_is_named(const char *call, const char *pattern);
