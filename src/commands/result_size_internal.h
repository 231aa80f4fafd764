/* Estimates of the memory that a result takes, for call_afford. Each takes a few microseconds. */
#pragma once

#include "types/value.h"

/* What a member or element of the collection takes on average. */
uint64_t result_member_size(const struct value *value);
/* The same once it is written out as text, as the members of a set are not. */
uint64_t result_text_size(const struct value *value);

/* What algebra takes to copy the members of an input that is a sorted set, and to give them keys. */
uint64_t result_input_scratch(const struct value *input);
/* What the parts of a job hold while they make something of that size. This takes constant time. */
uint64_t result_parts_scratch(struct job *job, uint64_t size);
