/* A replica starts, takes a full copy, puts it in force and starts again. Whenever the power is cut, the
 * directory opens as exactly the old store or the new one, and what was set aside is whole. A second attempt
 * may choose another way. */
#pragma once

#include "tests/simulation/operation.h"

extern const struct operation full_copy_that_removes, full_copy_that_sets_aside, empty_replacement;
