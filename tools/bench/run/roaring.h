/* The CRoaring library, which is loaded when it is needed so that the benchmark builds without it. */
#pragma once

#include "base/buffer.h"

struct roaring_bitmap;

/* Each is the library's function of that name, after "roaring_bitmap_", but `or_pair` is its `or`. */
struct roaring {
    struct roaring_bitmap *(*of_ptr)(size_t count, const uint32_t *values);
    bool (*run_optimize)(struct roaring_bitmap *bitmap);
    size_t (*portable_size_in_bytes)(const struct roaring_bitmap *bitmap);
    uint64_t (*get_cardinality)(const struct roaring_bitmap *bitmap);
    uint64_t (*and_cardinality)(const struct roaring_bitmap *one, const struct roaring_bitmap *other);
    struct roaring_bitmap *(*or_pair)(const struct roaring_bitmap *one, const struct roaring_bitmap *other);
    struct roaring_bitmap *(*or_many)(size_t count, struct roaring_bitmap *const *bitmaps);
    void (*free)(const struct roaring_bitmap *bitmap);
};

/* `path` is as dlopen takes it. Appends "CRoaring" to `name`, and the version if the file's name has one. A
 * failure ends the program with a message. The library stays loaded. */
struct roaring roaring_load(const char *path, struct buffer *name);
