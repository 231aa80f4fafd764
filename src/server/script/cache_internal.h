/* Compiled scripts by digest. Those from SCRIPT LOAD stay until SCRIPT FLUSH. Those that only EVAL has seen
 * are dropped once many others have run since, so generated scripts cannot fill the memory. */
#pragma once

#include "server/script/interpreter_internal.h"

/* What a script's "#!lua" line declares. */
enum script_flag {
    SCRIPT_DECLARES = 1 << 0, /* it has such a line */
    SCRIPT_NO_WRITES = 1 << 1,
    SCRIPT_ALLOW_OOM = 1 << 2,
    SCRIPT_ALLOW_STALE = 1 << 3,
};

/* For a new Lua state. */
void cache_open(struct scripting *scripting);

/* Pushes the script's function if there is one. */
MUST_USE bool cache_find(struct scripting *scripting, const char *digest, unsigned *flags);

/* Compiles the script and keeps it. False after replying with the error. */
MUST_USE bool cache_add(struct scripting *scripting, struct slice source, const char *digest,
                        enum cache_tier tier, struct reply *reply);

/* What cache_add would find in the source, or 0 if it would refuse the "#!lua" line. */
unsigned cache_flags_of(struct slice source);
