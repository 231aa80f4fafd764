/* How a replica comes to hold a prefix of its primary's log: by resuming, or by a full copy that replaces its
 * store. It never gives up data that the primary lacks without setting it aside. For primary_link.c; a
 * failure ends the connection. */
#pragma once

#include "server/replication/primary_link.h"

/* Asks to resume or for a copy, or refuses this primary. Sets `*final` if the store has failed. */
MUST_USE enum status initial_sync_answer(struct primary_link *link, const struct frame *greeting, bool *final,
                                         struct error *error);
void initial_sync_take_standing(struct primary_link *link, struct standing standing);

/* The first begins a copy, which a primary may also send in answer to a request to resume. */
void initial_sync_take_blob(struct primary_link *link, struct slice blob);
/* Moves the copy on. Once it is whole, the server gives up its engine and loads it. */
MUST_USE enum status initial_sync_work(struct primary_link *link, struct error *error);
/* Replaces the store by an empty one, which the server then loads, unless it is not free to just now. */
void initial_sync_drop_data(struct primary_link *link);
/* When the server has an engine again. */
MUST_USE enum status initial_sync_conclude(struct primary_link *link, struct error *error);
