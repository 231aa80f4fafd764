/* What the engine does for replication: applying a primary's records on a replica, and the holding back of
 * replies for other machines.
 *
 * A replica logs each record at once, under the primary's LSN. A light one is applied at once too. One that
 * may be heavy waits in a queue, with all that follow, and a job applies them in turn. So a long read or
 * write on a replica delays neither its other readers nor its primary's replies. */
#pragma once

#include "engine/engine.h"

/* A replica follows: it changes only by engine_receive, and masks what has expired instead of removing it.
 * Jobs that are running, and records in the queue, are finished first. A failure is final. */
MUST_USE enum status engine_set_following(struct engine *engine, bool following, struct error *error);

/* From now on replies also wait for this: no later LSN is safe on enough other machines. At first there is
 * no such limit, which is UINT64_MAX. */
void engine_set_confirmed_lsn(struct engine *engine, uint64_t lsn);

/* The records after this one only remove what has expired, so losing them would change no reply. */
uint64_t engine_last_write_lsn(const struct engine *engine);

/* The last record in the log. engine_last_lsn is the last that was applied. */
uint64_t engine_received_lsn(const struct engine *engine);
/* If not, wait for the log's wakeup or for engine_apply_work. */
bool engine_can_receive(struct engine *engine);

/* Whether the disk would take a record of that size. */
bool engine_has_room_for(struct engine *engine, size_t size);

/* Takes the record after engine_received_lsn, with its time on the primary. STATUS_NO_SPACE and
 * STATUS_INVALID change nothing. Any other failure is final: the data may be half changed. */
MUST_USE enum status engine_receive(struct engine *engine, struct slice record, int64_t time_us,
                                    struct error *error);

/* Works on the queue for a share of the turn. A failure is final. */
MUST_USE enum status engine_apply_work(struct engine *engine, struct error *error);
