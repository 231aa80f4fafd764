/* The commands of an append-only file that are not in Venn's table, and what is known of their effects. */
#pragma once

#include "tools/common/source/aof_reader_internal.h"

enum foreign_effect {
    FOREIGN_UNKNOWN,  /* it may have changed anything */
    FOREIGN_HARMLESS, /* it changed no data */
    FOREIGN_FUNCTIONS,
    FOREIGN_KEYS, /* it changed only these keys, in a way that we cannot follow */
};

struct foreign_command {
    enum foreign_effect effect;
    const char *what;   /* that the keys hold, such as "stream" */
    size_t first, step; /* the keys' places among the words; `first` may lie past them all */
};

/* Also finds a RESTORE of a type that we lack. Any other command of ours is FOREIGN_UNKNOWN. */
struct foreign_command aof_foreign_command(const struct aof_command *command);
