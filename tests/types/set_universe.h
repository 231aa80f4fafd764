/* A numbered list of distinct members of every kind that sets store differently, so that the model of a
 * set is an array of flags. */
#pragma once

#include "tests/support/value_rig.h"
#include "types/set/set.h"

/* The first number of each section. */
enum {
    DENSE_IDS = 0,                    /* consecutive, across zero and three buckets */
    HUGE_RUNS = DENSE_IDS + 24000,    /* consecutive, at both ends of the range and in two lanes above 2^62 */
    SPARSE_IDS = HUGE_RUNS + 4 * 800, /* gaps of every width */
    NAMES = SPARSE_IDS + 4000,
    ODD_STRINGS = NAMES + 3000, /* any size and bytes, and some that nearly spell integers */
    UNIVERSE_SIZE = ODD_STRINGS + 1000,
};

struct set_model {
    bool has[UNIVERSE_SIZE];
};

struct slice universe_member(uint32_t number);
/* Fails the test for a member that is not in the list. */
uint32_t universe_number(struct slice member);

/* A set_visitor that adds to a model, and fails the test for a member that was there. */
void set_model_note(void *model, struct slice member);
uint64_t set_model_count(const struct set_model *model);
void assert_set_matches(const struct value *set, const struct set_model *model);

/* set_scan, for one member at a time. */
uint64_t scan_members(const struct value *set, uint64_t cursor, size_t count, set_visitor *visit,
                      void *context);
