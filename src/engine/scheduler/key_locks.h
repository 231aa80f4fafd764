/* The keys that jobs have locked, and the queue for them. Inside the engine only.
 *
 * A job locks the keys that it writes until it commits. It locks those that it only reads until it has their
 * views, or, if it writes too, until its record is in the log. Light work locks nothing.
 */
#pragma once

#include "engine/scheduler/work.h"

struct key_locks {
    struct linked_list holders; /* they are few */
    struct linked_list queue;   /* in order of arrival */
    struct linked_list woken;   /* work that may be submitted again */
};

/* The work that `work` must wait for, or NULL. A job that writes also waits for earlier work in the queue
 * that it would keep waiting, so that nobody starves. */
struct work *key_locks_obstacle(struct work *work, const struct transaction *transaction);
/* Puts it in the queue, until the obstacle lets go of something. */
void key_locks_wait(struct work *work, struct work *obstacle);
/* It must have no obstacle. `transaction` may have begun its changes. */
void key_locks_take(struct work *work, struct transaction *transaction);
/* It has frozen the keys that it only reads. */
void key_locks_note_views(struct work *work);
void key_locks_release_reads(struct work *work);
/* Also takes it out of the queue. */
void key_locks_release(struct work *work);

/* For a transaction that meets keys which were never checked, as a script does: runs the other jobs until
 * their locks on the key are no stronger than `tolerated`. LOCK_READ tolerates only a job that has its views,
 * and LOCK_WRITE one that writes only if a reader may come before it. A NULL key is the whole database. */
void key_locks_clear_way(struct transaction *transaction, unsigned database, const struct slice *key,
                         enum lock_mode tolerated);
/* Runs every job until it has no lock. */
void key_locks_clear_all(struct engine *engine);

/* Call when a key, or with NULL a whole database, has changed. */
void key_locks_note_change(struct engine *engine, unsigned database, const struct hashed_key *key);
/* Whether some job is between its first change and its commit, when a value may be half changed. */
bool key_locks_any_changing(const struct engine *engine);
/* Whether the data holds exactly what the log does, as a snapshot needs. */
bool key_locks_allow_cut(const struct engine *engine);

/* Runs a job, with its type's calls around it. Returns whether it has ended. */
bool work_run_slice(struct work *work, int64_t slice_ns);
