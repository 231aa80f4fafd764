/* One seeded history of a group: it forms, goes through a storm of failures and of operators who promote the
 * wrong servers at the wrong times, and is healed. Clients write to every server that takes writes, and read
 * from all. */
#pragma once

#include "base/status.h"
#include "commands/table.h"

/* All zeros to begin with; it adds up over histories. */
struct history_totals {
    uint64_t writes, reads;
    uint64_t promotions, rewinds, full_copies;
    uint64_t lost_majorities; /* histories that destroyed so many disks that it took GROUP TAKEOVER to serve
                                 again */
    bool has_lost;            /* the violation is a write that was seen and is gone */
    struct error violation;
};

/* Returns whether nothing that a client saw was lost, and the group served again. */
MUST_USE bool history_run(const struct command_table *commands, size_t members, uint64_t seed,
                          struct history_totals *totals);
