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

struct script {
    char digest[DIGEST_SIZE + 1];
    unsigned flags;
    int function; /* its index in the table at SLOT_FUNCTIONS */

    /* The cache's own. */
    struct script *next_by_digest;
    struct link link; /* in `loaded` or `evictable` */
    size_t source_slot;
    size_t source_size;
    uint8_t source[]; /* only if it is short */
};

/* Forgets all scripts. Their functions become garbage. */
void cache_clear(struct scripting *scripting);

/* The digest is in lower case. NULL if no script has it. */
struct script *cache_find(struct script_cache *cache, const char digest[DIGEST_SIZE]);

/* Compiles the script, unless it is kept already, and keeps it. NULL after replying with the error. */
struct script *cache_add(struct scripting *scripting, struct slice source, bool until_flushed,
                         struct reply *reply);

/* What cache_add would find in the source, or 0 if it would refuse the "#!lua" line. */
unsigned cache_flags_of(struct slice source);
