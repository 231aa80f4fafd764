/* Reads the commands of an append-only file (AOF): RESP arrays, with annotation lines (#TS:...) between.
 *
 * It hands out only what is whole, and the commands of a MULTI block only once it has seen the EXEC. A
 * crash may have torn the file's end, leaving the start of a command or block, zeros, or both. Anything
 * else is damage. It holds one command in memory, or from a pipe one block. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"
#include "commands/resp.h"

#include <stdio.h>

#define AOF_SIZE_OF_PIPE UINT64_MAX

struct aof_command {
    const struct slice *words; /* the name first; they last until the next command */
    size_t count;              /* at least 1 */
    uint64_t offset;
};

struct aof_reader {
    uint64_t requests; /* seen whole so far, whether handed out or not */
    /* Once it has ended. */
    const char *torn; /* what is left out, such as "an unfinished command"; NULL if nothing */
    bool only_zeros;
    uint64_t torn_offset, end_offset;

    /* Its own. */
    FILE *file;
    uint64_t size;
    struct buffer window;
    uint64_t window_offset, offset;
    uint64_t kept_offset; /* where it must be able to go back to, or UINT64_MAX */
    bool in_block;
    struct words words;
};

/* The commands start at `offset`, with the `unread` bytes that were already taken from the file. It stops
 * at `size`, so that a server which goes on writing does not keep it busy. The file stays the caller's. */
void aof_reader_open(struct aof_reader *reader, FILE *file, uint64_t size, uint64_t offset,
                     struct slice unread);
void aof_reader_close(struct aof_reader *reader);

/* Never MULTI or EXEC themselves. STATUS_NOT_FOUND at the end, torn or not; STATUS_DAMAGED with the offset.
 */
MUST_USE enum status aof_reader_next(struct aof_reader *reader, struct aof_command *command,
                                     struct error *error);
