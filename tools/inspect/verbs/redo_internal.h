/* What redo.c calls in redo_forms.c. */
#pragma once

#include "engine/changes/change.h"
#include "tools/inspect/repair/commands.h"
#include "tools/inspect/verbs/inquiry.h"

enum {
    /* A deadline this near may pass while the commands are on their way. */
    NEAR_DEADLINE_MS = 10 * 60 * 1000
};

struct redo {
    struct inquiry *inquiry;
    struct engine *engine;
    struct transaction *reader;
    struct resp resp;
    int64_t now_ms;
    struct value withheld[DATABASE_COUNT]; /* sets of the keys that may lack deadlines on the target */

    /* The change at hand, which was not applied yet. */
    struct change change;
    struct stored_key key;
    struct commands commands;
    bool needs_outcome; /* the key is to be written whole once it was */
};

/* Whether this deadline, of the key in the selected database or of a member, is not to be sent now. */
bool redo_withholds(struct redo *redo, struct slice key, int64_t deadline_ms);

void redo_send_change(struct redo *redo);
