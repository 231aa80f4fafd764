/* Parses an RDB file item by item, and builds nothing. It is for one thread at a time, but any. */
#pragma once

#include "rdb/decode_internal.h"

/* It starts as zeros, but for its input's file and allowance. */
struct rdb_parser {
    struct rdb_input input;
    unsigned version; /* 0 before the header */
    uint64_t database;
    struct buffer key;
    enum rdb_role role;
};

/* The item has no contents, and its key has only a size. The key's bytes lie in the input's `elements` from
 * `start` on, and the parts follow them. */
struct rdb_parsed_item {
    struct rdb_item item;
    struct rdb_parts parts;
    size_t start;
    uint64_t end_offset; /* in the file */
};

/* Gives false if the input has failed. */
MUST_USE bool rdb_parser_next(struct rdb_parser *parser, struct rdb_parsed_item *parsed);
void rdb_parser_free(struct rdb_parser *parser);

/* Puts the key before the message in `error`, and returns `status`. */
MUST_USE enum status rdb_blame_key(struct slice key, enum status status, struct error *error);
