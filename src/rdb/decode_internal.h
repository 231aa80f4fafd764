/* Reads a value in any of the encodings of the five types, and builds it. */
#pragma once

#include "rdb/input_internal.h"
#include "rdb/rdb.h"

bool rdb_can_decode(unsigned type, bool valkey);
/* Whether a value of the type is a count and that many elements, none of them packed. */
bool rdb_is_counted(unsigned type);

/* A value that was read and not yet built. Its two parts lie one after the other. */
struct rdb_parts {
    enum value_type type;
    size_t elements_size;  /* of an element list, or of a string's bytes */
    size_t deadlines_size; /* of an element list of the fields that have one, scored by it */
};

/* Adds the parts to `input->elements`, but leaves a string's bytes in `*string` until the next read. False,
 * with nothing read, if the type is none of them. It touches no heap, and so is for any thread. */
MUST_USE bool rdb_decode(struct rdb_input *input, unsigned type, struct rdb_parts *parts,
                         struct slice *string);

/* Old versions of Redis could write one, and newer ones pass over it. */
bool rdb_is_empty_collection(struct rdb_parts parts);

/* From the parts that lie at `bytes`. False, and `contents` is empty, if a member or field comes twice. */
MUST_USE bool rdb_build(struct rdb_parts parts, const uint8_t *bytes, struct value_space *space,
                        struct rdb_value *contents, struct job *job);
