/* Checks of docs/promotion.md's invariants on the servers' state. A fault shows here as soon as it has made a
 * loss possible, while the ledger would show it only if the right failures came next. The first finding goes
 * to the world's `finding`. */
#pragma once

#include "tests/failover/machine.h"

/* Before a server sends anything: its promise, its group, its timeline and the limit on its readers are
 * stored, and it has kept its earlier promises. */
void audit_stored_role(struct machine *machine);
/* When a store has been opened, before the server takes it. */
void audit_opened_store(struct machine *machine);
/* No promotion that the running servers could carry out now would lose a write that a client has seen. */
void audit_promotions(struct world *world);
/* After a turn that was `idle`, with nothing new for it: the loop gets to sleep in the end. */
void audit_rest(struct machine *machine, bool was_idle);
