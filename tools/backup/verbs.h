/* The verbs of venn-backup, and the options that they share. */
#pragma once

#include "tools/common/cli.h"
#include "tools/common/output.h"
#include "tools/common/source/tool_source.h"

enum option_index {
    OPTION_UNTIL,
    OPTION_UNTIL_LSN,
    OPTION_POINT,
    OPTION_MATCH,
    OPTION_DROP_DEADLINES,
    OPTION_DROP_MEMBER_DEADLINES,
    OPTION_SKIP_UNSUPPORTED,
    OPTION_FOR,
    OPTION_NO_HISTORY,
    OPTION_NEW_STORE,
    OPTION_KEEP,
    OPTION_STOP_AT_GAP,
    OPTION_COUNT,
};

enum exit_code run_create(const struct cli_call *call);
enum exit_code run_list(const struct cli_call *call);
enum exit_code run_verify(const struct cli_call *call);
enum exit_code run_prune(const struct cli_call *call);
enum exit_code run_restore(const struct cli_call *call);
enum exit_code run_export(const struct cli_call *call);
enum exit_code run_salvage(const struct cli_call *call);

/* The ending of a noun that follows this count. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
