/* Reads the lengths and strings of RDB from a file or from memory. The first failure sticks, and later
 * reads give zeros, so a loop over a declared count must also stop on it. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"
#include "base/threads/job.h"

#include <stdio.h>

struct rdb_input {
    struct slice rest; /* what is at hand */
    FILE *file;        /* NULL if that is all */
    struct job *job;
    uint64_t allowance; /* bytes that strings may still expand to */
    bool valkey;

    uint64_t offset;
    enum status status;
    struct error error;
    struct buffer window; /* ends with `rest` */
    uint64_t checksum;    /* of the file before the window */
    struct buffer compressed;
    struct buffer first, second; /* room for the strings of one element */
    struct buffer elements;      /* of the values that were decoded */
};

void rdb_input_free(struct rdb_input *input);

static inline bool rdb_input_ok(const struct rdb_input *input)
{
    return input->status == STATUS_OK;
}

/* Records a failure at the current offset, unless there was one before. */
PRINTF_LIKE(3) void rdb_input_fail(struct rdb_input *input, enum status status, const char *format, ...);

/* Of all that was read from the file. */
uint64_t rdb_input_checksum(const struct rdb_input *input);

/* A NULL `out` skips them. */
void rdb_input_bytes(struct rdb_input *input, void *out, size_t size);
/* A little-endian number of 1 to 8 bytes. */
uint64_t rdb_input_fixed(struct rdb_input *input, size_t size);
uint64_t rdb_input_length(struct rdb_input *input);
/* The result replaces what `room` held. Without a file it may lie in the input instead. */
struct slice rdb_input_string(struct rdb_input *input, struct buffer *room);

/* Passes over one item for each letter: l a length, s a string, t a time of 8 bytes, i an id of 16. */
void rdb_input_skip(struct rdb_input *input, const char *shape);
/* Reads a count, and passes over the shape that many times. */
void rdb_input_skip_counted(struct rdb_input *input, const char *shape);
