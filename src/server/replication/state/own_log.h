/* What all parts of replication know and decide about this server's own log: which it is, how far it may be
 * shown, and the role that is stored with it. */
#pragma once

#include "server/replication/state/replication_state.h"

void own_log_describe(const struct replication *replication, struct log_identity *identity);
void own_log_greet(const struct replication *replication, struct greeting *greeting);
/* Lets replies go up to `lsn`, or as far as they have gone already. */
void own_log_confirm(struct replication *replication, uint64_t lsn, bool strict);
/* Gives the engine its settings. The log is synced at once, whatever `sync` says, while another machine
 * waits for it. */
void own_log_configure(struct replication *replication);

/* Waits until the log and the role are on the disk. Others may be told of the role only afterwards. Ends the
 * process if the store has failed. */
void own_log_save_role(struct replication *replication);
/* Notes how far replies were released, for the next start. */
void own_log_remember(struct replication *replication);
/* Ends the process unless that is STATUS_OK. */
void own_log_require(enum status status, const struct error *error);

/* Brings `set_aside` up to date. It lists the data directory. */
void own_log_find_set_aside(struct replication *replication);

/* Takes the group of a greeting into `role`. Its sender was reached at `address`. */
void own_log_take_group(struct replication *replication, struct role *role, const struct greeting *greeting,
                        const struct endpoint *address);
