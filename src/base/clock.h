/* Time. The wall clock may jump, and is passed in so that tests can own it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct clock {
    int64_t (*wall_us)(const struct clock *clock); /* since the Unix epoch */
};

extern const struct clock system_clock;

static inline int64_t clock_wall_ms(const struct clock *clock)
{
    return clock->wall_us(clock) / 1000;
}

/* For measuring durations: never goes back. */
int64_t clock_steady_ns(void);
/* Whether that clock has reached the moment. While the moment is far off, this costs a fifth of reading it.
 */
bool clock_has_reached(int64_t moment_ns);
