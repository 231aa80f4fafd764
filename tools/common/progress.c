#include "tools/common/progress.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum {
    INTERVAL_NS = 200 * 1000 * 1000
};

void progress_report(void *progress, const char *stage, uint64_t done, uint64_t total)
{
    struct progress *line = progress;
    int64_t now_ns = clock_steady_ns();
    if (now_ns < line->due_ns)
        return;
    bool just_begun = line->due_ns == 0;
    line->due_ns = now_ns + INTERVAL_NS;
    if (just_begun || !isatty(STDERR_FILENO))
        return;
    line->shown = true;
    if (total)
        fprintf(stderr, ERASE_LINE "%s: %.0f%%", stage, 100 * (double)done / (double)total);
    else
        fprintf(stderr, ERASE_LINE "%s: %" PRIu64, stage, done);
}

void progress_clear(struct progress *progress)
{
    if (progress->shown)
        fputs(ERASE_LINE, stderr);
    progress->shown = false;
}
