/* What clients have been told. Every write appends a number of its own to one list, so a place in the list
 * and the number there stand for the whole history up to it. */
#pragma once

#include "base/status.h"
#include "tests/support/in_process.h"

/* A reply that a server holds until an LSN is safe. */
struct sighting {
    uint64_t lsn;
    uint64_t place; /* from 1 */
    uint64_t number;
    bool is_write;
};

/* Where a write was logged. */
struct origin {
    uint64_t timeline_id;
    uint64_t lsn;
};

/* All zeros is an empty one. */
struct ledger {
    struct sighting *seen; /* by place; the number is 0 where nobody has looked */
    size_t count, capacity;
    struct origin *origins; /* by number */
    size_t origin_capacity;
    uint64_t last_number;
    uint64_t writes, reads; /* that were answered */
    struct error violation;
};

void ledger_free(struct ledger *ledger);

/* `extra` is another request for the same transaction, or NULL. */
void ledger_write(struct ledger *ledger, const struct command_table *commands, struct engine *engine,
                  uint64_t timeline_id, int64_t now_ms, const char *extra, struct sighting *sighting);
/* False if the list is empty. */
bool ledger_read(const struct command_table *commands, struct engine *engine, int64_t now_ms,
                 struct sighting *sighting);

/* Call when the reply is sent. */
void ledger_note(struct ledger *ledger, struct sighting sighting);
/* Checks that the engine holds all that anybody has seen. */
void ledger_check(struct ledger *ledger, const struct command_table *commands, struct engine *engine);
