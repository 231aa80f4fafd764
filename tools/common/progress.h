/* One line of progress on standard error, if that is a terminal and the work is long. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeros is ready for use. */
struct progress {
    int64_t due_ns;
    bool shown;
};

/* Cheap enough for every thousandth item. `progress` is a struct progress, so that this fits the
 * callbacks of storage and the engine. `total` is 0 if it is not known. */
void progress_report(void *progress, const char *stage, uint64_t done, uint64_t total);
/* Call before printing anything else. */
void progress_clear(struct progress *progress);
