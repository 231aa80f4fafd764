/* A place that holds blobs: a snapshot file, or a point of a backup. */
#pragma once

#include "storage/snapshot/blob.h"

/* All calls are safe on many threads. */
struct blob_source {
    const void *context;
    /* STATUS_DAMAGED if it is missing or fails a check. The blob points into `bytes`. */
    enum status (*read)(const void *context, struct blob_key key, struct buffer *bytes, struct blob *blob,
                        struct error *error);
    /* Puts the blob's place, if it has one, before the message in `error`, and returns `status`. */
    enum status (*blame)(const void *context, struct blob_key key, enum status status, struct error *error);
    /* About what `read` will put in `bytes`. */
    uint64_t (*measure)(const void *context, struct blob_key key);
};
