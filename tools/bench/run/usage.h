/* The memory and the disk writes of a server's process, as the kernel counts them. */
#pragma once

#include "tools/bench/run/trial.h"

static const double MEGABYTE = 1e6;

double usage_resident_bytes(const struct trial *trial);

/* The most that has been resident since the peak was reset. */
double usage_peak_bytes(const struct trial *trial);
void usage_reset_peak(const struct trial *trial);

/* Bytes passed to write calls, and bytes bound for the disk, which differ for mapped files and part pages. */
struct written {
    double by_calls, to_disk;
};
struct written usage_written(const struct trial *trial);
