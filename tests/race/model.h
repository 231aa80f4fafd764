/* A naive model of a few sets and sorted sets in two databases, and of the commands that race on them.
 *
 * Members come from a fixed universe and are known by their numbers. There is one deadline, which any key
 * or member may be given. A command that runs after it is *late*, and finds those gone. */
#pragma once

#include "base/arena.h"

enum {
    UNIVERSE = 32768,
    MOST_SCORE = 200, /* scores start at 1, which is also that of a set's member */
    MODEL_DATABASES = 2,
    /* The keys are the sets and then the sorted sets. The last of each is for temporary results. */
    MODEL_SETS = 5,
    MODEL_ZSETS = 4,
    MODEL_KEYS = MODEL_SETS + MODEL_ZSETS,
    MOST_INPUTS = 3,
};

/* Of the inputs a, b and c. */
enum operation {
    FIRST,        /* a */
    UNION,        /* a | b, with the greater score */
    INTERSECTION, /* a & b, with the lesser score */
    DIFFERENCE,   /* a - b */
    EXPRESSION,   /* (a ^ b) - c */
    SCORE_RANGE,  /* those of a with at least the action's score */
};

/* On the target. Those that name members take them from the action. */
enum effect {
    READ, /* none: the answer is the operation's result */
    LIST_KEYS,
    STORE,
    COPY_KEY,
    RENAME_KEY,
    DELETE_KEY,
    ADD_MEMBERS,
    REMOVE_MEMBERS,
    REMOVE_SCORES,
    MOVE_MEMBER,
    EXPIRE_KEY,
    PERSIST_KEY,
    EXPIRE_MEMBERS,
    FLUSH_DATABASE,
    SWAP_DATABASES,
};

/* A reply is compared as one number, its *answer*. That of a listing is the sum of its members' weights,
 * each multiplied by its score if those are listed too. */
enum reply_form {
    COUNT,
    MEMBERS,
    SCORED_MEMBERS,
    PRESENT_COUNT, /* an array with -2 for each member that is absent; the answer counts the others */
    STATUS,        /* the answer is 1 for OK, and 0 for "no such key" */
};

/* One form of a command. These words of its line stand for something:
 *     %t   the target      %a %b %c   the inputs                          %d   the deadline
 *     %m   the members     %p         the same, each after its score      %n   their number     %s   a score
 * Its types are those of the target and then of the inputs: s for a set, z for a sorted set, * for either,
 * = for another key of the target's type, and - for none. */
struct verb {
    const char *line, *types;
    enum effect effect;
    enum operation operation;
    enum reply_form reply;
};

struct action {
    const struct verb *verb;
    unsigned target, inputs[MOST_INPUTS]; /* keys */
    unsigned first, stride, count;        /* of its members; an odd stride repeats none */
    unsigned score;
};

unsigned action_member(const struct action *action, unsigned index);
uint8_t action_score(const struct action *action, unsigned index);

bool model_is_zset(unsigned key);
/* The key for temporary results of the same type. */
unsigned model_temporary_like(unsigned key);

/* These last as long as the program, and any thread may ask. */
const char *model_key_name(unsigned key);
struct slice model_member_name(unsigned member);
uint64_t model_weight(struct slice name);

/* All zeros is empty. Contents never change, so a model may be copied by assignment. */
struct model {
    const struct contents *keys[MODEL_DATABASES][MODEL_KEYS];
};

/* Where and when commands run. The contents that they make are in the arena. */
struct model_run {
    struct model *model;
    unsigned database;
    bool is_late;
    struct arena *arena;
};

/* Returns the answer. */
uint64_t model_apply(const struct model_run *run, const struct action *action);

unsigned model_key_size(const struct model *model, unsigned database, unsigned key);

/* Equal for equal models. */
uint64_t model_digest(const struct model *model);

/* Drops all that has the deadline, so that there can be a new one, and copies the rest into the arena. */
void model_pass_deadline(struct model *model, struct arena *arena);
