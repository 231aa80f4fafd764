/* What a failover does to data directories, without replication. */
#pragma once

#include "tests/support/servers.h"

/* A second server with a copy of the store. The first is restarted for that. */
struct served served_part_from(struct served *served);

/* Restarts the server, and rewinds its store meanwhile. Returns the path of the tail's directory. */
const char *served_rewind(struct served *served, int64_t lsn);
