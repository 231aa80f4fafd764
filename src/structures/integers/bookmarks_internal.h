/* Short tokens for 64-bit positions, for the scans whose position does not fit a cursor.
 *
 * The table has a fixed size. When it needs room it forgets first the bookmarks that every scan has moved on
 * from, and then the oldest. A forgotten token is given out again only after some 2^28 others. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    BOOKMARK_BITS = 28
};

struct bookmarks;

/* Freed with memory_free. */
struct bookmarks *bookmarks_create(void);

/* `name` is a hash of what is scanned. A token means nothing under another name, which also keeps the tokens
 * of another process from being taken for ours. */
uint32_t bookmarks_add(struct bookmarks *bookmarks, uint32_t name, uint64_t position);
/* Takes it that a scan now moves on from the bookmark. False if it is not known. */
MUST_USE bool bookmarks_follow(struct bookmarks *bookmarks, uint32_t name, uint32_t token,
                               uint64_t *position);
