/* The state that one key is wanted in, kept up while later writes change the live key.
 *
 * Whatever a later write touches is copied from the live key, so at the end the two differ in just what is
 * left to repair. An expiry is no write: the wanted key expires by its own deadlines. docs/undo.md has the
 * rules. */
#pragma once

#include "tools/inspect/keys/comparison.h"
#include "tools/inspect/log/changes.h"
#include "tools/inspect/repair/patch.h"

enum verdict {
    VERDICT_REPAIR,
    VERDICT_TOUCHED, /* by a later write, so it is left */
    VERDICT_EXPIRED, /* the wanted deadline has passed */
    VERDICT_COUNT,
};

/* Hears of each difference from the live key to the wanted one, once its fate is known. */
struct reporter {
    void (*report)(void *context, const struct stored_key *key, enum verdict verdict, uint64_t lsn,
                   const struct difference *difference);
    void *context;
    int64_t now_ms;
};

struct repair {
    struct stored_key wanted; /* it owns the values, and borrows the name */
    struct list_repair *list; /* NULL until a list's elements must be followed */
    bool open;                /* false once nothing is left to repair */
    bool replaced;            /* by an unwanted change, so places in the list mean nothing */
    bool expired_meanwhile;   /* among the unwanted changes */
    bool expires_early;       /* once inverted: by a deadline that the live key has yet to meet */
    bool written_later;
    bool follows_value;          /* of a string: only its deadline is left to repair */
    struct list_traffic traffic; /* among the later writes */
};

/* Each call below takes the live key as it is now, and a change before it is applied to that. */

/* The key is wanted as it is. */
void repair_open(struct repair *repair, const struct stored_key *live);
void repair_close(struct repair *repair);

void repair_take_unwanted(struct repair *repair, const struct stored_key *live, const struct change *change);
/* For an unwanted flush or swap of its database. */
void repair_note_replaced(struct repair *repair);
/* After those, this turns the tables: the key is wanted as they have made it, and the live key is the one
 * from before them. */
void repair_invert(struct repair *repair, const struct stored_key *live);

void repair_take_later(struct repair *repair, const struct stored_key *live,
                       const struct logged_change *logged, const struct reporter *reporter);

/* Drops what has expired by the reporter's time. It may close the repair. */
void repair_catch_up(struct repair *repair, const struct stored_key *live, const struct reporter *reporter);
/* Reports what is left to repair, and returns the wanted key. That lasts while the live key and the repair
 * do. */
struct stored_key repair_finish(struct repair *repair, const struct stored_key *live,
                                const struct reporter *reporter);
