/* A sorted set as a sorted array, and random members and scores to fill one with. */
#pragma once

#include "base/arena.h"
#include "tests/support/id_texts.h"
#include "types/zset/zset.h"

/* All zeros is an empty model. */
struct zset_model {
    struct zset_entry *entries;
    size_t count;
    size_t capacity;
    struct arena members;
};

/* The member's rank, or the count. */
size_t zset_model_find(const struct zset_model *model, struct slice member);
/* Returns whether the member is new. */
bool zset_model_set(struct zset_model *model, struct slice member, double score);
void zset_model_remove(struct zset_model *model, size_t first, size_t count);
void zset_model_free(struct zset_model *model);

/* Checks the value's invariants, its order in both directions, and each member's rank and score. */
void assert_zset_matches(const struct value *zset, const struct zset_model *model);

enum score_shape {
    SCORES_EQUAL,
    SCORES_FEW,
    SCORES_WHOLE,
    SCORES_DECIMAL, /* with up to seven decimals, and some as large as a scale can count */
    SCORES_ANY,     /* the infinities and both zeros included */
    SCORE_SHAPE_LIMIT,
};

enum {
    ZSET_MEMBER_ROOM = 1200
};

/* Members are numbers below the population, half of them padded in front to at most `longest` bytes.
 * With no `longest`, they are the ids of those numbers. */
struct zset_shape {
    uint64_t population;
    size_t longest;
    enum score_shape scores;
    enum id_kind ids;
};

struct slice zset_shape_member(const struct zset_shape *shape, struct random *random,
                               uint8_t room[ZSET_MEMBER_ROOM]);
double zset_shape_score(const struct zset_shape *shape, struct random *random);
