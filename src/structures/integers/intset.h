/* A small set of integers as flat bytes: packed runs of their keys, after a header of a few bytes.
 * docs/format/sets.md gives them. No bytes at all is an empty set. The bytes need no alignment. */
#pragma once

#include "structures/integers/integers.h"

enum {
    INTSET_MAX_COUNT = 16384
};

struct integers_layout intset_layout(struct slice bytes);

/* Makes an edit that was planned for the layout of these bytes. */
void intset_apply(struct buffer *bytes, const struct packed_edit *edit);
/* Replaces the bytes with an intset of the keys of a set, which has from 1 to INTSET_MAX_COUNT. */
void intset_write(struct buffer *bytes, const struct integers *set);
/* The same for the keys of some runs. */
void intset_write_runs(struct buffer *bytes, struct runs runs);

/* Whether untrusted bytes are an intset. */
bool intset_valid(struct slice bytes);
