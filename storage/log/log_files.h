/* Lists of segments or spares, and the making of a spare. */
#pragma once

#include "storage/io/file.h"

#include <stdatomic.h>

struct log_file {
    uint64_t number;
    uint64_t size;
    bool zeroed; /* written once already, so that a sync has no metadata to write */
};

/* All zeros is an empty list. */
struct log_files {
    struct log_file *items;
    size_t count;
    size_t capacity;
};

void log_files_add(struct log_files *files, struct log_file file);
/* Keeps the order of the others. */
struct log_file log_files_take(struct log_files *files, size_t index);
uint64_t log_files_size(const struct log_files *files);
void log_files_free(struct log_files *files);

/* Adds the directory's segments and spares to two empty lists, by increasing number and with no sizes. */
MUST_USE enum status log_files_find(const struct folder *folder, uint64_t file_set,
                                    struct log_files *segments, struct log_files *spares,
                                    struct error *error);

/* The number from which the segments are consecutive up to the last; 0 if there are none. */
uint64_t log_files_first_unbroken(const struct log_files *segments);

/* Creates the spare and sets its space aside. If it is to be zeroed, also writes all of it. `stop` is
 * NULL for a spare that is needed at once; any other gives up with STATUS_BUSY once it is set. A failure
 * leaves no file. */
MUST_USE enum status log_files_make_spare(const struct folder *folder, struct log_file spare,
                                          const atomic_bool *stop, struct error *error);
