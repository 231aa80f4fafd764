/* Adds a point to a backup. Chunks and batches are copied as they are, once their checksums have passed;
 * what the point before holds already is shared with it. */
#pragma once

#include "storage/backup/history_range.h"

struct backup_addition {
    const struct history_range *range;
    bool with_history; /* and not only what its newest state needs */
    void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
    /* Told of damage that was got around. */
    void (*warn)(void *context, const char *text);
    void *context;
};

/* The backup is open for adding. On success the point is durable and is the backup's newest, and `added`
 * is the size of the new pack. A failure or a kill leaves the older points as they were. */
MUST_USE enum status backup_add(struct backup *backup, const struct backup_addition *addition,
                                uint64_t *added, struct error *error);
