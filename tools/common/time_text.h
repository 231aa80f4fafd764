/* Moments as people type them, and as we print them. */
#pragma once

#include "base/status.h"

#include <stdbool.h>
#include <stdint.h>

struct parsed_time {
    int64_t time_us;
    bool assumed_local; /* it named no zone */
};

/* ISO 8601, with `T` or a space and with or without seconds, a fraction and a zone; an age such as `10m`,
 * `1h30m` or `2 hours ago`; `@` and Unix seconds; or `now`. STATUS_INVALID for anything else, and for a
 * local time that a change of the clocks skips or repeats. */
MUST_USE enum status time_parse(const char *text, int64_t now_us, struct parsed_time *parsed,
                                struct error *error);

struct time_text {
    char text[64];
};

/* Such as 2026-03-01T14:05:09.250000Z, which time_parse reads back exactly. */
struct time_text time_format(int64_t time_us);
