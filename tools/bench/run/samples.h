/* Measurements of one figure, kept in ascending order. All zeros is an empty list. */
#pragma once

#include <stddef.h>

struct samples {
    double *values;
    size_t count, capacity;
};

void samples_add(struct samples *samples, double value);

/* Each is NAN if there are none. `percent` is from 1 to 100. */
double samples_median(const struct samples *samples);
double samples_percentile(const struct samples *samples, size_t percent);

void samples_free(struct samples *samples);
