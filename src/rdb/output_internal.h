/* Writes values in RDB's plain encodings, which every version reads, and keeps the checksum. */
#pragma once

#include "rdb/rdb.h"

enum {
    RDB_GATHERED_SIZE = 4096
};

struct rdb_output {
    rdb_sink *sink; /* NULL: bytes are only counted */
    void *context;
    uint8_t *gathered; /* room in which small writes wait for the checksum and the sink */
    struct job *job;
    enum rdb_target target;

    uint64_t size;
    uint64_t checksum;
    size_t held; /* in that room */
};

void rdb_output_bytes(struct rdb_output *output, struct slice bytes);
/* A little-endian number of up to 8 bytes. */
void rdb_output_fixed(struct rdb_output *output, uint64_t number, size_t size);
void rdb_output_length(struct rdb_output *output, uint64_t length);

bool rdb_has_member_deadlines(const struct rdb_value *contents);
/* The type byte, the key unless that is NULL, and the value. Deadlines go along only for a hash, and
 * only to a target that has them. */
void rdb_output_value(struct rdb_output *output, const struct slice *key, const struct rdb_value *contents);

/* Adds the checksum, and hands everything to the sink. */
void rdb_output_finish(struct rdb_output *output);
