/* Opens the store on a thread of its own, so that the server can answer LOADING meanwhile. */
#pragma once

#include "server/state/server_state.h"

struct store_opener;

/* `progress` is kept up to date, and a long load also reports to the log. If there is an `old_engine`, it is
 * destroyed first and `replacement` follows. */
struct store_opener *store_opener_start(const struct settings *settings, struct load_progress *progress,
                                        struct engine *old_engine, struct replacement replacement);

/* Readable once the load has ended. */
int store_opener_fd(const struct store_opener *opener);

/* Waits for the end, and frees the store opener. */
MUST_USE enum status store_opener_finish(struct store_opener *opener, struct engine **opened,
                                         struct error *error);

/* The opener's work, on the calling thread. */
MUST_USE enum status store_replace_and_open(const struct engine_options *options, struct engine *old_engine,
                                            struct replacement replacement, struct engine **opened,
                                            struct error *error);
