/* Every use of a blob by some points of a backup, in the order of the packs, so that a blob that points share
 * is met once. No I/O. */
#pragma once

#include "storage/backup/backup_point.h"

/* It points into the points' lists. The owner frees `items`. */
struct blob_uses {
    struct packed_blob **items;
    size_t count;
    size_t capacity;
};

struct blob_uses blob_uses_of(const struct backup_point *points, size_t count);
/* Call after moving blobs. */
void blob_uses_sort(struct blob_uses *uses);
/* The index past the uses of the same blob. */
size_t blob_uses_next(const struct blob_uses *uses, size_t index);
bool blob_uses_have_pack(const struct blob_uses *uses, uint64_t pack);
