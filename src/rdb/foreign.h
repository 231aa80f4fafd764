/* Passes over data that we cannot hold. A value has no overall length, so that means parsing it. */
#pragma once

#include "rdb/input.h"

/* Writes the type's name, or fails the input if it is unknown. */
void rdb_skip_foreign_value(struct rdb_input *input, unsigned type, char *name, size_t name_size);
/* A module's id and then its data, of a key or not. */
void rdb_skip_module(struct rdb_input *input, char *name, size_t name_size);
