/* What each op of the log is. Replay and the inspector both go by this. */
#pragma once

#include "engine/changes/change.h"

/* NULL if there is no such op. */
const struct change_kind *change_kind_of(uint8_t op);
