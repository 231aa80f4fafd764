/* Estimates in the units of job_spend. */
#pragma once

#include <stdint.h>

enum {
    BYTES_A_UNIT_OF_WORK = 64
};

/* Copying or comparing that many bytes. */
static inline uint64_t work_of_bytes(uint64_t size)
{
    return size / BYTES_A_UNIT_OF_WORK;
}
