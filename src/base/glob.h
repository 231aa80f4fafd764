/* Redis's patterns: `*`, `?`, `[a-z]`, `[^a]` and `\`. */
#pragma once

#include "base/slice.h"

/* Takes at most pattern size times text size steps, and no stack. */
bool glob_match(struct slice pattern, struct slice text, bool ignore_case);
/* The ordinary bytes at its start, with which every text that it matches begins. */
struct slice glob_prefix(struct slice pattern);
/* For names: whether any of the patterns, which have a space between them, matches in any letter case. */
bool glob_match_any(const char *patterns, struct slice name);
