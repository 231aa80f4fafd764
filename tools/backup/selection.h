/* The data that restore, import and export put out: SOURCE at a moment, less what the options leave out. */
#pragma once

#include "tools/backup/verbs.h"

/* It must not move. */
struct selection {
    const struct cli_call *call;
    struct source_choice choice;
    struct tool_source source;
    struct loaded loaded;
    uint64_t keys;
    uint64_t unmatched_keys;
    uint64_t expired_keys;
};

/* On false it has called cli_misuse. Otherwise close the selection. */
MUST_USE bool selection_parse(struct selection *selection, const struct cli_call *call);
/* The engine then holds exactly the chosen keys, with nothing that has expired. */
MUST_USE enum status selection_load(struct selection *selection, struct error *error);
/* Says what went to `target`. */
void selection_report(const struct selection *selection, const char *target);
void selection_close(struct selection *selection);

uint64_t count_keys(const struct engine *engine);
