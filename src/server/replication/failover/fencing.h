/* What a server does about what its peers say: it gives a candidate its promise and then holds still for it,
 * learns of changes to the group, and follows a primary that has been promoted. */
#pragma once

#include "server/replication/state/replication_state.h"

/* Each turn, while the server has an engine. */
void fencing_work(struct replication *replication);
