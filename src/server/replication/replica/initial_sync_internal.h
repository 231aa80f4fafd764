/* How a replica comes to hold a prefix of its primary's log: by resuming, by rewinding first, or by a full
 * copy that replaces its store. It never gives up data that the primary lacks without setting it aside. For
 * primary_link.c; a failure ends the connection. */
#pragma once

#include "server/replication/replica/primary_link.h"

/* Answers the first, or refuses this primary. Later ones bring changes of the group. */
MUST_USE enum status initial_sync_take_greeting(struct primary_link *link, const struct stream_frame *frame,
                                                struct error *error);
void initial_sync_take_standing(struct primary_link *link, struct standing standing);

/* The first begins a copy, which a primary may also send in answer to a request to resume. */
void initial_sync_take_blob(struct primary_link *link, struct slice blob);
/* Moves a copy or a rewind on, if there is one. In the end the server gives up its engine and loads anew. */
MUST_USE enum status initial_sync_work(struct primary_link *link, struct error *error);
/* Replaces the store by an empty one, which the server then loads, unless it is not free to just now. */
void initial_sync_drop_data(struct primary_link *link);
/* When the server has an engine again, after a copy. */
MUST_USE enum status initial_sync_conclude(struct primary_link *link, struct error *error);
