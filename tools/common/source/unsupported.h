/* What Redis's files hold and Venn cannot: it is named on standard error, and then refused or left out.
 *
 * While the files are read, such a key holds a placeholder. Later commands can then delete, rename, move or
 * overwrite it as they did in Redis, and only what is left at the end counts. */
#pragma once

#include "engine/engine.h"
#include "tools/common/progress.h"

enum unsupported_policy {
    UNSUPPORTED_REFUSE,
    UNSUPPORTED_SKIP,
    UNSUPPORTED_SKIP_QUIETLY,
};

/* Set the first two fields, and leave the others zero. */
struct unsupported {
    enum unsupported_policy policy;
    struct progress *progress;
    uint64_t count;
    bool has_placeholders;
    uint8_t mark[16]; /* random, so that no real value looks like a placeholder */
};

/* For what belongs to no key of ours. */
PRINTF_LIKE(2) void unsupported_note(struct unsupported *unsupported, const char *format, ...);

/* Replaces what the key holds with a placeholder, which is a list. The text says what it stands for. */
PRINTF_LIKE(4)
void unsupported_place(struct unsupported *unsupported, struct transaction *transaction, struct slice key,
                       const char *format, ...);
bool unsupported_is_at(const struct unsupported *unsupported, struct transaction *transaction,
                       struct slice key);

/* Removes and names the placeholders. STATUS_INVALID if anything was unsupported and the policy refuses it.
 */
MUST_USE enum status unsupported_finish(struct unsupported *unsupported, struct engine *engine,
                                        struct error *error);
