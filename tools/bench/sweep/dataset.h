/* The data that the sweep's workloads share: groups of like keys, and kinds of value. */
#pragma once

#include "tools/bench/data/members.h"
#include "tools/bench/sweep/pipeline.h"

/* Appends the value that the number decides. */
typedef void value_maker(uint64_t number, struct phrase *request);

struct key_group {
    const char *name;    /* in placeholders; a key is this, a colon and its id */
    const char *command; /* that fills a key; NULL if the keys do not exist */
    uint64_t count;
    uint64_t size; /* the members of each key; 0 if it is given its whole value at once */
    enum member_kind members;
    uint64_t range;       /* of the members' numbers; at least twice the size */
    value_maker *value;   /* a member's score or value, or the whole value; may be NULL */
    enum member_kind ids; /* of the keys */
    bool has_deadline;
};

enum {
    MOST_KEY_GROUPS = 48
};

struct dataset {
    struct key_group groups[MOST_KEY_GROUPS]; /* with their sizes scaled */
    size_t group_count;
    /* The small keys are always loaded. A group of a few large ones is only if one of these says so. */
    bool wants_all, is_wanted[MOST_KEY_GROUPS];
};

struct dataset dataset_at_scale(double scale);

/* Each returns NULL if there is none of that name. */
const struct key_group *dataset_group(const struct dataset *dataset, struct slice name);
value_maker *dataset_value(struct slice name);

/* Keys are numbered below the group's count. A key has the members numbered below the group's size, and lacks
 * those from there up to its range. */
void dataset_add_key(const struct key_group *group, uint64_t key, struct phrase *request);
void dataset_add_member(const struct key_group *group, uint64_t key, uint64_t member, struct phrase *request);

/* Version 0 is the value that is loaded. */
void dataset_add_value(const struct key_group *group, uint64_t key, uint64_t member, uint64_t version,
                       struct phrase *request);
/* A member with its score or value, as the group's command takes them. For a string, the key and its value.
 */
void dataset_add_pair(const struct key_group *group, uint64_t key, uint64_t member, uint64_t version,
                      struct phrase *request);

/* Adds the requests that make the key, which must not exist. */
void dataset_fill_key(const struct key_group *group, uint64_t key, struct batch *batch);

/* Wants the groups that the lines' placeholders name. `lines` may be NULL. */
void dataset_want(struct dataset *dataset, const char *lines);

/* There is a trial for each contender. */
void dataset_load(const struct dataset *dataset, struct trial *trials);
