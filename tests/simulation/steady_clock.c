#include "tests/simulation/steady_clock.h"

#include "base/time_units.h"

#define READING_NS (10 * NS_PER_US)

/* The call that it stands in for has no argument to carry it. */
static int64_t steady_ns;

void steady_clock_set(int64_t now_ns)
{
    steady_ns = now_ns;
}

void steady_clock_advance(int64_t span_ns)
{
    steady_ns += span_ns;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's name */
int64_t __wrap_clock_steady_ns(void);

int64_t __wrap_clock_steady_ns(void)
{
    return steady_ns += READING_NS;
}
/* NOLINTEND(bugprone-reserved-identifier) */
