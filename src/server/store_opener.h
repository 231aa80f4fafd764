/* Opens the store on a thread of its own, so that the server can answer LOADING meanwhile. */
#pragma once

#include "server/server.h"

struct loader;

/* `progress` is kept up to date, and a long load also reports to the log. */
struct loader *loader_start(const struct settings *settings, struct load_progress *progress,
                            struct replacement replacement);

/* Readable once the load has ended. */
int loader_fd(const struct loader *loader);

/* Waits for the end, and frees the loader. */
MUST_USE enum status loader_finish(struct loader *loader, struct engine **opened, struct error *error);
