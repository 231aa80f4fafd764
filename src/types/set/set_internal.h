/* The packed and the paged form of a set, for the files that implement sets. */
#pragma once

#include "structures/integers/intset.h"
#include "types/set/set_keys.h"

/* Whether each member is its own key in a paged set. */
static inline bool set_intset_has_own_keys(const struct integers_layout *intset)
{
    return !intset->count || packed_run(intset, 0).first >= OWN_KEYS;
}

/* set_packed.c. A packed set is one byte of count, and a column of its members in the order of their adding.
 */

enum {
    SET_PACKED_COUNT = 128,
    SET_PACKED_SIZE = 8 * KIB, /* past which it takes no more members, as each change copies it whole */
    /* From this many members on, most sets are better off in pages. */
    SET_PACKED_USUAL_COUNT = 32,
};

static inline struct column set_packed_column(struct slice flat)
{
    return column_of(flat.data + 1, flat.data[0]);
}

static inline struct slice set_packed_member(const struct column *column, struct column_position at,
                                             struct text_room *room)
{
    return column_text(column, NULL, at, room);
}

enum packed_outcome {
    PACKED_ADDED,
    PACKED_WAS_THERE,
    PACKED_IS_FULL,
};

bool set_packed_contains(struct slice flat, struct slice member);
enum packed_outcome set_packed_add(struct value *set, struct slice member);
bool set_packed_remove(struct value *set, struct slice member);
/* Makes a flat value the set of those packed texts. */
void set_packed_write(struct value *target, const struct slice *items, size_t count);
bool set_packed_valid(struct slice flat);
const char *set_packed_check(struct slice flat);

/* set_table.c. A paged set is a set of keys (types/set/set_keys.h). */

struct set_table {
    struct object object;
    struct integers integers;
    struct key_holder holder;
    struct text_total texts;
};

static inline struct set_table *set_table_of(const struct value *set)
{
    return CONTAINER_OF(set->object, struct set_table, object);
}

/* It has an id but no keys, and is not a holder yet. */
struct set_table *set_table_create(struct heap *heap);
/* Once a new table has its keys: counts its texts, and holds them. */
void set_table_hold(struct set_table *table, struct dictionary *dictionary, struct job *job);
/* The same for keys from disk. False if it finds one that cannot be. */
MUST_USE bool set_table_hold_stored(struct set_table *table, struct dictionary *dictionary);
/* Destroys its pages. */
void set_table_clear(struct set_table *table, struct dictionary *dictionary, struct job *job);
const char *set_table_check(const struct set_table *table, const struct dictionary *dictionary);

bool set_table_contains(const struct value *set, struct slice member);
bool set_table_add(struct set_table *table, struct dictionary *dictionary, struct slice member);
bool set_table_remove(struct set_table *table, struct dictionary *dictionary, struct slice member);

/* set_reading.c */

/* The members of up to TEXT_BATCH keys of a paged set, which are in any order. */
void set_read_keys(const struct dictionary *dictionary, const uint64_t *keys, size_t count,
                   struct text_batch *batch);

/* set_fill.c. The class's calls of these names. */

bool set_is_worth_filling(struct slice list, size_t count);
bool set_fill(struct value *empty, struct slice list, size_t count, struct job *job);

/* set.c */

/* Makes an empty value an intset of some keys. False if they do not fit one as they are. */
bool set_become_intset(struct value *empty, struct runs keys);

/* Makes an owning value of a table that was filled in bulk, in the smallest form that holds it. Whatever gave
 * it its keys must still hold them. */
struct value set_from_table(struct value_space *space, struct set_table *table, struct job *job);
