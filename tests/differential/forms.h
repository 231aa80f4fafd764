/* The requests that the differential test draws from, as a small grammar:
 *
 *   WORD, 0.001, *     itself: anything that does not start with a lower-case letter
 *   member             a value of that kind (see values.c)
 *   [ a ]              present or not
 *   ( a | b )          one of them
 *   { a }              one to a few times; *{ a } now and then thousands of times
 *   #{ a }             the same after the count; ={ a } repeats as often as that did
 */
#pragma once

#include "tests/differential/values.h"

/* What it takes for two replies to agree. */
enum agreement {
    SAME,
    SAME_ITEMS, /* in any order */
    SAME_PAIRS, /* likewise, two items at a time */
    SAME_TIME,  /* but for the moments at which the two servers ran a command */
    /* Those below need further requests, so they stay out of transactions. */
    SAME_SORTED, /* as numbers */
    SAME_SCAN,   /* over all its cursors */
    SAME_SIZE,   /* once expired keys are reclaimed */
    FAIR_PICK,   /* of the same shape, and made of what the key holds */
    FAIR_POP,    /* likewise; the oracle is then made to pop the same */
    FAIR_KEY,    /* a key that exists */
    SAME_DUMPED, /* when each server restores the other's */
};

struct form {
    const char *grammar;
    enum agreement agreement;
    int weight;     /* 0 is the usual */
    int since;      /* the first Redis that has it, as 702 for 7.2 */
    bool is_intact; /* never spoiled to provoke an error */
};

struct form_group {
    const char *name;
    const struct form *forms;
    size_t count;
};

extern const struct form_group form_groups[];
extern const size_t form_group_count;

/* Picks by weight among the forms that the oracle has. */
const struct form *form_pick(const struct form_group *group, int oracle_version, struct random *random);

/* Appends a random request of that form. */
void form_expand(const struct form *form, struct values *values, struct phrase *request);

/* Why the test leaves a command out; NULL if there is no reason. */
const char *form_exemption(struct slice command);
bool form_exists(struct slice command);
