/* Whether writes go on, wait or are refused, by the role and the replicas. */
#pragma once

#include "server/replication/state/replication_state.h"

/* Sets `write_refusal` and `pauses_writes`. Call after anything that may change them. */
void write_gate_update(struct replication *replication);
/* Whether this is a primary that can acknowledge no write, for want of its group. */
bool write_gate_lacks_group(const struct replication *replication);
