/* How a server whose log has parted from its primary's cuts its own tail off, and sets it aside. The store is
 * closed for that, and loaded again. */
#pragma once

#include "server/replication/replica/primary_link.h"

/* Whether the history here reaches back to the link's shared LSN. */
bool rewinding_is_possible(const struct primary_link *link);
/* Asks the loop for it. The store takes `role` with the cut. */
void rewinding_begin(struct primary_link *link, struct role *role);
/* When the server has an engine again. */
void rewinding_conclude(struct primary_link *link);
