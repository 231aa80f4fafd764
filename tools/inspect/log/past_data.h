/* The data as it was at a moment of a source's log. A tail has only records, so the data on which they were
 * written comes from its base: a data directory or a backup with the history from before the rewind. */
#pragma once

#include "tools/common/source/tool_source.h"

/* As tool_source_load, and for a tail too. Of `loaded` only the engine and `reached` may be used. */
MUST_USE enum status past_data_load(struct tool_source *source, struct source_choice choice,
                                    struct loaded *loaded, struct error *error);
