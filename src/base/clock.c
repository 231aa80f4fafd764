#include "base/clock.h"

#include "base/time_units.h"

#include <time.h>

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
