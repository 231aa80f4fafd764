/* Which replicas a primary's replies wait for, as `sync-replicas` asks.
 *
 * A replica that has nearly caught up is awaited from then on, and is in step once it also has every write
 * that was acknowledged before. Under `majority`, replies wait for a majority of the group's voters. Under
 * `auto` they wait for all replicas that are awaited, and under a number for that many of any. */
#pragma once

#include "server/replication/primary/replica_link.h"

void quorum_note_progress(struct replica_link *replica, struct progress progress);
/* Call at each pulse: stops waiting for a replica that answers but gets nothing done. */
void quorum_check_pace(struct replica_link *replica);
/* Stops waiting for an awaited replica, and says so. */
void quorum_drop(struct replica_link *replica, const char *why);

/* Works out how far replies may be released. */
void quorum_update(struct replication *replication);

size_t quorum_in_step(const struct replication *replication);
/* Of those, how many have answered within `lag_ms`. */
size_t quorum_answering(const struct replication *replication, int64_t lag_ms);
/* Whether this server and the replicas that are in step are a majority of that group. */
bool quorum_is_in_step(const struct replication *replication, const struct group *group);
/* The replica's id in this server's group, or 0 if it has not stored that group yet. */
uint64_t quorum_member_id(const struct replica_link *replica);
/* How many replicas have the records up to `lsn` on disk, and show them. */
size_t quorum_count(const struct replication *replication, uint64_t lsn);
struct standing quorum_standing(const struct replica_link *replica);
