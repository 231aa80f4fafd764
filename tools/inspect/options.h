/* The inspector's options, and what they ask for. */
#pragma once

#include "tools/common/cli.h"
#include "tools/inspect/verbs/inquiry.h"

enum option {
    OPTION_MATCH,
    OPTION_TYPE,
    OPTION_DB,
    OPTION_LSN,
    OPTION_UNTIL,
    OPTION_UNTIL_LSN,
    OPTION_POINT,
    OPTION_BASE,
    OPTION_AFTER,
    OPTION_AFTER_LSN,
    OPTION_MEMBER,
    OPTION_OP,
    OPTION_SORT,
    OPTION_REVERSE,
    OPTION_TOP,
    OPTION_DEPTH,
    OPTION_SEPARATOR,
    OPTION_KEYS_ONLY,
    OPTION_MERGE,
    OPTION_REPLACE,
    OPTION_DROP_DEADLINES,
    OPTION_SKIP_UNSUPPORTED,
    OPTION_ESCAPED,
    OPTION_FORMAT,
    OPTION_OUTPUT,
    OPTION_COUNT,
};

extern const struct cli_option inspect_options[OPTION_COUNT + 1];

/* What differs from verb to verb in reading them. Each list ends with NULL, and its first is the default. */
struct dialect {
    const char *const *formats;
    const char *const *orders; /* NULL if it takes no --sort */
    bool takes_tail;           /* as its first source */
    bool takes_key;
    bool takes_second_source;
    bool needs_range;       /* of writes */
    uint32_t only_for_resp; /* CLI_OPTION of each that its other formats refuse */
    uint32_t not_for_resp;
};

/* Fills in all but the source and the stream. Unescaped bytes go in the arena. On false it has called
 * cli_misuse. */
MUST_USE bool options_read(const struct cli_call *call, struct dialect dialect, struct inquiry *inquiry,
                           struct arena *arena);
