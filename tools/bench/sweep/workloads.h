/* What the sweep times: one line for each use of a command. docs/benchmark.md explains how to add one.
 *
 * A workload is repeated thousands of times, in passes. A pass sends `before` for all its repetitions, then
 * the timed `request` for all, and then `undo` for all. No two repetitions of a pass that has `before` or
 * `undo` get the same small key, or the same member of a large key. template.h has the placeholders.
 *
 * A workload must leave the data as it found it, so that no row depends on which others have run. The keys
 * @new and `result` are deleted after each pass. */
#pragma once

#include <stdbool.h>

enum sweep_flag {
    /* The last reply of each repetition must hold something other than nil, "", 0 or a negative integer.
     * These two change that. */
    NOTHING = 1 << 0,   /* it must never: a miss, or a count of no new members */
    SOMETIMES = 1 << 1, /* it must at least once */

    VARIES = 1 << 2, /* the replies depend on chance, on the time or on the server, and are not compared */
    SINGLY = 1 << 3, /* a pass has one repetition */
    SAVES = 1 << 4,  /* it takes a snapshot, which therefore counts */

    /* Each of these adds a row, whose name ends in -resp3, -multi or -lua. */
    IN_RESP3 = 1 << 5,
    IN_MULTI = 1 << 6,
    IN_LUA = 1 << 7, /* only for one command, whose one key comes first */
    EVERY_WAY = IN_RESP3 | IN_MULTI | IN_LUA,
};

/* As an `undo`: deletes the keys that the request names, and loads them again. Not for large keys. */
#define RELOAD "RELOAD"

/* Deadlines that no run reaches. */
#define FAR_SECOND "4102444800"
#define FAR_MILLISECOND "4102444800000"

struct sweep_workload {
    const char *name; /* NULL ends a table */
    const char *request;
    unsigned flags;
    /* Each of these may be NULL. */
    const char *before, *undo;
    const char *stock;    /* for a peer that lacks the request; its last reply must be the request's */
    const char *listener; /* sent once by a second client, which then reads whatever comes */
};

/* A row's name is "sweep/", the family's name, a dash and the workload's name. */
struct sweep_family {
    const char *name; /* NULL ends the list */
    const struct sweep_workload *workloads;
    bool is_of_sets; /* it counts in the mean of set and sorted-set commands */
};

/* Why a command, or a verb of a tool, is not timed. */
struct sweep_omission {
    const char *names; /* globs with spaces between, as COMMAND LIST names them; NULL ends the list */
    const char *reason;
};

extern const struct sweep_family sweep_families[];
extern const struct sweep_omission sweep_omissions[];
