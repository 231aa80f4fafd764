/* Passes over data that we cannot hold. A value has no overall length, so that means parsing it. */
#pragma once

#include "rdb/input_internal.h"

/* "stream", "array" or "module"; NULL for any other type. */
const char *rdb_foreign_type_name(unsigned type, bool valkey);
/* For a type that has such a name. Writes that, and for a module which one it is. */
void rdb_skip_foreign_value(struct rdb_input *input, unsigned type, char *name, size_t name_size);
/* A module's id and then its data, of a key or not. */
void rdb_skip_module(struct rdb_input *input, char *name, size_t name_size);
