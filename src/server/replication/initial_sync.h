/* How a replica comes to hold a prefix of its primary's log: by resuming, or by a full copy that replaces its
 * store. It never gives up data that the primary lacks without setting it aside. For primary_link.c; a
 * failure ends the connection. */
#pragma once

#include "server/replication/primary_link.h"

/* Asks to resume or for a copy, or refuses this primary. Sets `*final` if the store has failed. */
MUST_USE enum status joining_answer(struct upstream *upstream, const struct frame *greeting, bool *final,
                                    struct error *error);
void joining_take_standing(struct upstream *upstream, struct standing standing);

/* The first begins a copy, which a primary may also send in answer to a request to resume. */
void joining_take_blob(struct upstream *upstream, struct slice blob);
/* Moves the copy on. Once it is whole, the server gives up its engine and loads it. */
MUST_USE enum status joining_work(struct upstream *upstream, struct error *error);
/* Replaces the store by an empty one, which the server then loads, unless it is not free to just now. */
void joining_drop_data(struct upstream *upstream);
/* When the server has an engine again. */
MUST_USE enum status joining_conclude(struct upstream *upstream, struct error *error);
