/* How two states of one key differ. Either may be missing. */
#pragma once

#include "tools/inspect/keys/catalog.h"
#include "tools/inspect/keys/ranking.h"
#include "tools/inspect/output/rows.h"
#include "types/elements.h"
#include "types/list/list.h"

/* One side of a difference. All zeros is nothing. */
struct cell {
    enum {
        CELL_NOTHING,
        CELL_WORD,
        CELL_BYTES,
        CELL_SCORE,
        CELL_DEADLINE,
        CELL_INDEX,
    } kind;
    const char *word;
    struct slice bytes;
    double score;
    int64_t number;
};

enum difference_kind {
    DIFFERENCE_ADDED,
    DIFFERENCE_REMOVED,
    DIFFERENCE_CHANGED,
};

struct difference {
    enum difference_kind kind;
    const char *what;
    struct cell member, old, new;
    uint64_t count; /* 1, or for a whole key its members */
};

/* Adds four cells: what, member, old and new. */
void difference_add_cells(struct rows *rows, const struct difference *difference);

/* For one position of a list. A NULL element is none. */
struct difference difference_of_elements(uint64_t index, const struct slice *old, const struct slice *new);
/* The key as a whole, with its type on each side. */
struct difference difference_of_keys(const struct stored_key *old, const struct stored_key *new);

struct difference_visitor {
    void (*visit)(void *context, const struct difference *difference);
    void *context;
};

static inline void tell_difference(struct difference_visitor visitor, struct difference difference)
{
    visitor.visit(visitor.context, &difference);
}

/* A key that only one side has is one difference. */
void compare_keys(const struct stored_key *old, const struct stored_key *new,
                  struct difference_visitor visitor);
void compare_deadlines(int64_t old_ms, int64_t new_ms, struct difference_visitor visitor);
bool keys_differ(const struct stored_key *old, const struct stored_key *new);

/* Offers the ranking each admitted key that differs between two engines. */
void find_differing_keys(struct engine *old, struct engine *new, const struct filter *filter,
                         struct progress *progress, struct ranking *differing);

/* What a set, sorted set or hash has of one member. Its value is borrowed from the key, or from a room. */
struct member {
    struct element element;
    bool present;
    int64_t deadline_ms;
};

struct member member_in(const struct stored_key *key, struct slice name, struct text_room *room);
void compare_members(enum value_type type, const struct member *old, const struct member *new,
                     struct difference_visitor visitor);

typedef void member_visitor(void *context, const struct member *old, const struct member *new);
/* For collections of one type. The first visits the members of `new` that `old` lacks or has in another
 * state, and the second those that only `old` has. */
void visit_written_members(const struct stored_key *old, const struct stored_key *new, member_visitor *visit,
                           void *context);
void visit_removed_members(const struct stored_key *old, const struct stored_key *new, member_visitor *visit,
                           void *context);

static inline enum list_end list_other_end(enum list_end end)
{
    return end == LIST_HEAD ? LIST_TAIL : LIST_HEAD;
}

/* Through all of a list, from that end. */
void list_iterate_from(const struct value *list, enum list_end end, struct list_iterator *iterator);

/* How many elements two lists share at that end. */
uint64_t count_shared_elements(const struct value *old, const struct value *new, enum list_end end);

/* Turns one list into another by changing one end. */
struct list_edit {
    enum list_end end;
    uint64_t removed; /* the elements of the old list at that end */
    uint64_t added;   /* those of the new one */
};

struct list_edit list_edit_at(const struct value *old, const struct value *new, enum list_end end);
/* At the end where that takes less, or else at the preferred one. */
struct list_edit list_edit_between(const struct value *old, const struct value *new, enum list_end preferred);
