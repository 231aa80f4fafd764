#include "base/clock.h"

#include "base/time_units.h"

#include <time.h>

/* The coarse clock is one tick of the kernel behind, or a few if a core has stalled. */
#define COARSE_LAG_NS (200 * NS_PER_MS)

static int64_t read_ns(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static int64_t system_wall_us(const struct clock *clock)
{
    (void)clock;
    return read_ns(CLOCK_REALTIME) / NS_PER_US;
}

const struct clock system_clock = {system_wall_us};

int64_t clock_steady_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

bool clock_has_reached(int64_t moment_ns)
{
    return read_ns(CLOCK_MONOTONIC_COARSE) + COARSE_LAG_NS >= moment_ns && clock_steady_ns() >= moment_ns;
}
