/* Redis's patterns: `*`, `?`, `[a-z]`, `[^a]` and `\`. */
#pragma once

#include "base/slice.h"

/* Takes at most pattern size times text size steps, and no stack. */
bool glob_match(struct slice pattern, struct slice text, bool ignore_case);
