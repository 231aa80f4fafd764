#include "tools/bench/run/samples.h"

#include "base/memory.h"

#include <math.h>

void samples_add(struct samples *samples, double value)
{
    samples->values = memory_grow(samples->values, &samples->capacity, samples->count + 1, sizeof value);
    size_t at = samples->count++;
    for (; at > 0 && samples->values[at - 1] > value; at--)
        samples->values[at] = samples->values[at - 1];
    samples->values[at] = value;
}

double samples_median(const struct samples *samples)
{
    size_t count = samples->count;
    return count ? (samples->values[(count - 1) / 2] + samples->values[count / 2]) / 2 : NAN;
}

double samples_percentile(const struct samples *samples, size_t percent)
{
    return samples->count ? samples->values[(samples->count * percent - 1) / 100] : NAN;
}

void samples_free(struct samples *samples)
{
    memory_free(samples->values);
    *samples = (struct samples){0};
}
