/* Work: a command, a MULTI block, a script or a replica's record, as the scheduler sees it. It has keys and a
 * cost. */
#pragma once

#include "base/linked_list.h"
#include "engine/keyspace/key_table.h"
#include "engine/scheduler/admission.h"
#include "engine/transaction.h"

/* In job_spend's units: from about 200 microseconds, work is a job. */
enum {
    HEAVY_WORK = 20000
};

enum work_form {
    WORK_STRAIGHT, /* it cannot pause */
    WORK_LIGHT,    /* it runs straight through, or else does nothing and comes again as heavy */
    WORK_BLOCK,    /* it may turn into a job halfway */
    WORK_HEAVY,
};

struct work;

struct work_type {
    void (*visit_keys)(struct work *work, access_visitor *visit, void *context);
    /* The rest are for a job. This is its body, which leaves the commit to the scheduler. */
    void (*run)(struct work *work);
    /* Optional, and called around each slice. A slice may be run from within another transaction. */
    void (*enter)(struct work *work);
    void (*leave)(struct work *work);
};

enum lock_mode {
    LOCK_NONE,
    LOCK_READ,
    LOCK_WRITE,
};

/* The keys that work has locked, or waits to. Each mask has a bit for each database. */
struct claims {
    struct key_table keys; /* marked with their modes */
    uint16_t whole[LOCK_WRITE + 1];
    uint16_t some[LOCK_WRITE + 1];
    bool has_views; /* of the keys that it only reads */
    bool reads_released;
    bool is_overtaken; /* something that must come after it has touched an input */
};

/* All zeros but for `type` is work that was never submitted. */
struct work {
    const struct work_type *type;
    struct cost cost;
    enum work_form form;
    bool is_urgent;  /* it does not wait for the disk */
    bool logs_reads; /* as a job, its record must come before later writes to the keys that it only reads */

    /* Set by the scheduler. */
    struct refusal refusal;
    struct transaction *transaction; /* of a job, until it is taken back */
    uint64_t lsn;                    /* that the reply of a job that has ended waits for */
    uint64_t slices;

    /* The scheduler's own. */
    struct engine *engine;
    struct job *job;
    uint64_t ticket;    /* its place in the order of arrival, once it has waited */
    bool is_next;       /* for a job's place */
    bool has_committed; /* its job only lets go of its views */
    struct link state;  /* in the list of what it waits for, or of jobs */
    struct link claim;  /* among the holders of locks, or in the queue for them */
    struct claims claims;
    struct linked_list waiters; /* for its locks, or behind it in the queue */
};
