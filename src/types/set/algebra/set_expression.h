/* Expressions over numbered sets, such as "any($1..$30) & $31[100 (200] - $32". docs/expressions.md gives the
 * grammar. */
#pragma once

#include "base/arena.h"
#include "base/macros.h"
#include "structures/kernels/kernel.h"

enum {
    SET_EXPRESSION_MAX_SIZE = 65536,
    SET_EXPRESSION_MAX_NESTING = 32,
    SET_EXPRESSION_MAX_LEAVES = 65536,
    SET_EXPRESSION_MAX_SCORE_RANGES = 64,
};

/* `count` inputs from `first` on, numbered from 0. */
struct input_range {
    uint32_t first, count;
};

struct score_bound {
    double score;
    bool is_exclusive;
};

struct score_range {
    uint32_t input;
    struct score_bound min, max;
};

enum term_kind {
    TERM_INPUTS, /* each is one operand */
    TERM_SCORE_RANGE,
    TERM_OPERATOR,  /* applied from left to right to the operands before it */
    TERM_THRESHOLD, /* the members that at least so many of the operands before it have */
};

struct set_term {
    uint8_t kind;      /* enum term_kind */
    uint8_t operation; /* enum set_operator */
    union {
        struct input_range inputs;
        uint32_t score_range; /* an index */
        struct {
            uint32_t operands, least;
        };
    };
};

/* The terms are in postfix order. A *leaf* is one use of an input. */
struct set_expression {
    const struct set_term *terms;
    size_t count;
    size_t leaf_count;
    const struct score_range *score_ranges;
    size_t score_range_count;
};

struct set_syntax_error {
    size_t position; /* of a byte, from 1; one more than the size if the text ends too soon */
    const char *message;
};

/* The terms of both lie in the arena. Parsing takes time and memory in proportion to the text. */
MUST_USE bool set_expression_parse(struct slice text, size_t input_count, struct arena *arena,
                                   struct set_expression *expression, struct set_syntax_error *error);
/* One operator over all the inputs, of which there is at least one. */
struct set_expression set_expression_chain(enum set_operator operation, size_t input_count,
                                           struct arena *arena);

/* For a text that is only "$a" or "$a..$b". */
MUST_USE bool input_range_parse(struct slice text, size_t input_count, struct input_range *range,
                                struct set_syntax_error *error);
