/* The requests of a MULTI block, and what they tell the scheduler together. */
#pragma once

#include "commands/request.h"

/* All zeros is an empty one. */
struct block {
    struct request **requests;
    size_t count;
    size_t capacity;
    unsigned flags; /* of all their commands */
    bool is_fast;   /* every one of them is */
    bool replaces_databases;
    struct cost cost;
    size_t writes_end; /* no request from this one on changes anything */
};

/* Keeps a copy of the request. */
void block_add(struct block *block, const struct request *request);
/* Leaves it empty. */
void block_free(struct block *block);

/* `database` is that of its first command. */
void block_visit_keys(const struct block *block, unsigned database, access_visitor *visit, void *context);

/* For a block that becomes a job. If all that it makes from keys which it only reads is gone again by its
 * end, this marks those temporary keys in the table, which is the caller's to free, and returns true: its
 * record then depends on none of its reads. */
bool block_find_temporary_keys(const struct block *block, unsigned database,
                               const struct transaction *transaction, struct key_table *keys);
