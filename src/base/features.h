/* What a store, a backup or a primary's log may hold that an earlier release cannot read. Each feature is a
 * bit, which is stored and sent. docs/format/features.md has the rules. */
#pragma once

#include "base/status.h"

#include <stdint.h>

enum {
    FEATURE_FORMAT_2 = 1 << 0,

    FEATURES_OF_NEW_STORE = FEATURE_FORMAT_2,
    FEATURES_SUPPORTED = FEATURE_FORMAT_2,
};

/* STATUS_TOO_NEW, with their names, if this release lacks some of them. */
MUST_USE enum status features_check(uint64_t features, struct error *error);
