/* A naive model of a value of any type, and random changes to both. */
#pragma once

#include "tests/support/shaped_text.h"
#include "types/value.h"

/* Members may have these shapes too. */
enum {
    SHAPE_DENSE_INTEGERS = SHAPE_COUNT,
    SHAPE_SPARSE_INTEGERS,
};

struct model_plan {
    enum value_type type;
    unsigned shape;
    uint32_t size;   /* the most members, elements or bytes */
    uint32_t scores; /* how many different ones a sorted set has */
};

/* A string's bytes, the numbers of a list's elements, or for each possible member 0 if it is absent and
 * else the number of its score or value. */
struct model {
    struct model_plan plan;
    struct buffer items;
};

struct model model_empty(struct model_plan plan);
struct model model_copy(const struct model *model);
void model_free(struct model *model);

/* Makes one change, mostly one that grows the value or mostly one that shrinks it. */
void model_change(struct model *model, struct value *value, struct random *random, bool grows);

/* Checks the value, and reads it in every way. Returns what is wrong, or NULL. Safe on any thread. */
const char *model_compare(const struct model *model, const struct value *value);
