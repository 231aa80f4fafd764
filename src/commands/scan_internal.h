/* What SCAN, SSCAN, ZSCAN and HSCAN share: their options and the shape of their reply. */
#pragma once

#include "commands/call.h"

struct scan {
    struct call *call;
    uint64_t cursor;
    size_t count;
    struct slice pattern;
    bool has_pattern;
    struct slice type; /* SCAN only */
    bool has_type;
    size_t mark;
    uint64_t elements; /* the handler counts what it writes */
};

/* Parses the cursor, which is the argument at `cursor_at`. */
MUST_USE bool scan_parse_cursor(struct scan *scan, struct call *call, size_t cursor_at);
/* Parses the options after it, and marks where the elements start. For a missing key Redis skips
 * them: call scan_reply_empty instead. */
MUST_USE bool scan_parse_options(struct scan *scan, size_t cursor_at);
bool scan_matches(const struct scan *scan, struct slice name);
/* Puts the cursor and the array's header before the elements. */
void scan_reply(struct scan *scan, uint64_t next_cursor);
void scan_reply_empty(struct call *call);
