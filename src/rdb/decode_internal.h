/* Builds a value from any of the encodings of the five types. */
#pragma once

#include "rdb/input_internal.h"
#include "rdb/rdb.h"

bool rdb_can_decode(unsigned type, bool valkey);
/* Whether a value of the type is a count and that many elements, none of them packed. */
bool rdb_is_counted(unsigned type);

/* False, with nothing read, if the type is none of them. Otherwise `contents` is the caller's, and is
 * left empty if the input fails. */
MUST_USE bool rdb_decode(struct rdb_input *input, unsigned type, struct value_space *space,
                         struct rdb_value *contents);

/* Old versions of Redis could write one, and newer ones pass over it. */
bool rdb_is_empty_collection(const struct rdb_value *contents);
