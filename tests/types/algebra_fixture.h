/* Random inputs and expressions for the tests of set algebra, each with its naive model. */
#pragma once

#include "tests/types/set_universe.h"
#include "types/set/algebra/set_algebra.h"

enum {
    INPUTS = 12, /* that have models. Every fourth is a sorted set */
    MANY = 3000,
};

struct algebra_fixture {
    struct value_rig rig;
    struct arena arena;
    struct value inputs[MANY];
    struct set_model models[INPUTS];
    unsigned scorings[INPUTS];
};

int algebra_setup(void **state);
int algebra_teardown(void **state);
#define algebra_test(function) cmocka_unit_test_setup_teardown(function, algebra_setup, algebra_teardown)

/* Each gives an input new members: any number of all kinds, or a few of the kind that `round` chooses. */
void fixture_fill(struct algebra_fixture *fixture, size_t index);
void fixture_fill_small(struct algebra_fixture *fixture, size_t index, size_t round);
/* The score that an input has or would have for a member of the universe. */
double fixture_score(const struct algebra_fixture *fixture, size_t index, uint32_t number);

bool operator_gives(char symbol, bool left, bool right);
/* Writes a random expression, and works out its members. */
void fixture_make_expression(struct algebra_fixture *fixture, struct buffer *text, struct set_model *model);
struct set_algebra *fixture_plan(struct algebra_fixture *fixture, struct slice text, struct job *job);
