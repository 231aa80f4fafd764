/* Commands run straight on an engine in the test's own process, and a digest of all that it holds. */
#pragma once

#include "commands/table.h"
#include "engine/engine.h"
#include "tools/harness/phrase.h"

/* Runs a request in a transaction that has begun, and replaces what `reply` holds with its RESP2 reply.
 * Returns false, having done nothing, if the log has no room for a write. */
bool in_process_run(const struct command_table *table, struct transaction *transaction,
                    const struct phrase *request, struct buffer *reply);

/* digest_of_data, of every byte. */
uint64_t in_process_digest(struct engine *engine, int64_t now_ms);
