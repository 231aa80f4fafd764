/* The scheduler's own fields, and its part in a turn. Inside the engine only. */
#pragma once

#include "engine/scheduler/scheduler.h"

struct scheduler {
    struct linked_list running;
    struct linked_list standing_by;
    struct linked_list ended;
    struct linked_list awaiting_disk;
    struct linked_list
        awaiting_background; /* jobs that write, for a snapshot's cut or for garbage to be freed */
    struct linked_list awaiting_place;
    bool holds_heavy_writers; /* in `awaiting_background` too */
    uint64_t last_ticket;
    struct job *spare_job;
    struct worker_pool *workers; /* NULL without a store, or without threads */
    struct random *pauses;       /* for simulations */
};

/* For work with that much of a backlog, which is 0 if it keeps up. */
int64_t scheduler_share_ns(const struct engine *engine, uint64_t backlog);

/* Gives the jobs slices in turn, for about that long. */
void scheduler_run_jobs(struct engine *engine, int64_t share_ns);
/* Whether a job could go on, or there is work to take. */
bool scheduler_is_busy(const struct engine *engine);
/* Wakes those whose wait for the disk, the background or a place is over. */
void scheduler_wake(struct engine *engine);

/* A job of the engine's own, with its workers. `job` is one that has ended, or NULL. */
struct job *scheduler_make_job(struct engine *engine, struct job *job, job_body *body, void *argument);
/* From inside a job that has taken its locks: takes views of the keys that it only reads. */
void scheduler_freeze_inputs(struct work *work);
