/* How a primary keeps its group: who joins, who leaves, and the two steps of each change.
 *
 * The first step names the old voters and the new ones, and everything then takes a majority of each. The
 * second drops the old ones, once both majorities have stored the first and the new one has the log. So no
 * two majorities can miss each other, whichever step a candidate starts from. */
#pragma once

#include "server/replication/state/replication_state.h"

/* For a server that serves, each turn. */
void membership_work(struct replication *replication);
/* Founds a group of this server alone, if it should have one and has none. */
void membership_found(struct replication *replication);

/* Whether that member is this server, or a replica that is connected to it and, if asked, in step. */
bool membership_is_present(const struct replication *replication, const struct member *member, bool in_step);
/* Tells the log who is in the group. */
void membership_announce(const struct replication *replication);
