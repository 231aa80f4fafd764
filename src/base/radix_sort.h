/* Sorting by 64-bit keys in linear time, as a job and on its workers. */
#pragma once

#include "base/threads/job.h"

struct sort_item {
    uint64_t key;
    uint64_t value;
};

/* Ascending and stable. Takes as much scratch memory again as the items. */
void radix_sort(struct sort_item *items, size_t count, struct job *job);
/* The same with the caller's scratch memory, which saves its page faults if it was used before. */
void radix_sort_with(struct sort_item *items, struct sort_item *spare, size_t count, struct job *job);
