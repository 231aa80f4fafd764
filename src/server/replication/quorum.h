/* Which replicas a primary's replies wait for, as `sync-replicas` asks.
 *
 * A replica that has nearly caught up is awaited from then on, and is in step once it also has every write
 * that was acknowledged before. Under `auto`, replies wait for all that are awaited. Under a number, they
 * wait for that many of any, and writes are refused while fewer are in step. */
#pragma once

#include "server/replication/replica_link.h"

void quorum_note_progress(struct replica_link *replica, struct progress progress);
/* Call at each pulse: stops waiting for a replica that answers but gets nothing done. */
void quorum_check_pace(struct replica_link *replica);
/* Stops waiting for an awaited replica, and says so. */
void quorum_drop(struct replica_link *replica, const char *why);

/* Works out how far replies may be released. */
void quorum_update(struct replication *replication);

size_t quorum_in_step(const struct replication *replication);
/* How many replicas have the records up to `lsn` on disk, and show them. */
size_t quorum_count(const struct replication *replication, uint64_t lsn);
struct standing quorum_standing(const struct replica_link *replica);
