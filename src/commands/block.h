/* The requests of a MULTI block, and what they tell the scheduler together. */
#pragma once

#include "commands/request.h"

enum {
    BLOCK_SHAPES = 1021
};

/* All zeros is an empty one. */
struct block {
    struct request **requests;
    size_t count;
    size_t capacity;
    unsigned flags;    /* of all their commands */
    bool is_fast;      /* they are few, and every one of them is */
    uint64_t commands; /* a bit for each, which it shares with a few others */

    struct cost cost;
    size_t writes_end; /* no request from this one on changes anything */
};

/* Keeps a copy of the request. */
void block_add(struct block *block, const struct request *request);
/* Leaves it empty. */
void block_free(struct block *block);

/* A number below BLOCK_SHAPES. Blocks that have the same commands, and about as many, share it, and so those
 * that one place in a program sends mostly do. */
unsigned block_shape(const struct block *block);

/* `database` is that of its first command. */
void block_visit_keys(const struct block *block, unsigned database, access_visitor *visit, void *context);

/* Call before the request at `index` runs. It tells the transaction what the rest of the block will write. */
void block_prepare(const struct block *block, size_t index, struct transaction *transaction);

/* For a block that becomes a job: whether it needs no record, as it only reads, or as every key that it
 * writes is a temporary one. Those are then in the table, which is the caller's to free. */
bool block_leaves_nothing(const struct block *block, unsigned database, struct transaction *transaction,
                          struct key_table *keys);
