/* Expressions over numbered sets, such as "($1 | $2) & $3 - $4". docs/expressions.md gives the grammar. */
#pragma once

#include "base/arena.h"
#include "base/macros.h"
#include "structures/kernels/kernel.h"

enum {
    SET_EXPRESSION_MAX_SIZE = 65536,
    SET_EXPRESSION_MAX_NESTING = 32,
};

/* An input, or an operator that is applied from left to right to the `number` operands before it. */
struct set_term {
    uint32_t number; /* of an input, from 0 */
    bool is_input;
    uint8_t operation; /* enum set_operator */
};

/* The terms are in postfix order. */
struct set_expression {
    const struct set_term *terms;
    size_t count;
};

struct set_syntax_error {
    size_t position; /* of a byte, from 1; one more than the size if the text ends too soon */
    const char *message;
};

/* The terms of both lie in the arena. */
MUST_USE bool set_expression_parse(struct slice text, size_t input_count, struct arena *arena,
                                   struct set_expression *expression, struct set_syntax_error *error);
/* One operator over all the inputs, of which there is at least one. */
struct set_expression set_expression_chain(enum set_operator operation, size_t input_count,
                                           struct arena *arena);
