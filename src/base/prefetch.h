/* Starts loading a cache line. Any address is allowed. */
#pragma once

enum {
    CACHE_LINE = 64
};

static inline void prefetch_line(const void *address)
{
    __builtin_prefetch(address);
    /* GCC takes a function that only prefetches for one without effects, and drops the calls to it. */
    __asm__ volatile("");
}
