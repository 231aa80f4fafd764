/* What both kinds of link know and decide about this server's own log: which it is, how far it may be shown,
 * and the role that is stored with it. */
#pragma once

#include "server/replication/replication.h"

void own_log_describe(const struct replication *replication, struct log_identity *identity);
/* Lets replies go up to `lsn`, or as far as they have gone already. */
void own_log_confirm(struct replication *replication, uint64_t lsn, bool strict);
/* Waits for the disk. */
MUST_USE enum status own_log_save_role(struct replication *replication, struct error *error);
/* Notes how far replies were released, for the next start. */
void own_log_remember(struct replication *replication);
