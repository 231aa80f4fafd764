/* One of the sixteen databases: its tables, and the bytes of their entries. Inside the engine only.
 * docs/format/pages.md gives the bytes. */
#pragma once

#include "engine/transaction.h"
#include "structures/hashtable/hashtable.h"
#include "types/compact.h"

enum database_table {
    TABLE_KEYS,
    TABLE_MEMBER_DEADLINES, /* key -> sorted set of its members by deadline */
    TABLE_MASKED,           /* key -> hash of its expired members; see engine/expiry/masked_members.h */
    TABLE_COUNT,
};

/* Expiry needs no index of keys. The hash space is cut into ranges, each of which remembers its
 * earliest deadline, and a range that is due is searched. */
enum {
    DUE_RANGE_BITS = 14,
    DUE_RANGES = 1 << DUE_RANGE_BITS,
    DUE_RANGE_SHIFT = 32 - DUE_RANGE_BITS
};

#define NEVER INT64_MAX

struct database {
    struct value_space *space;
    struct hashtable tables[TABLE_COUNT];
    uint64_t keys_with_deadline;
    __int128_t deadline_sum_ms; /* of those keys */
    int64_t *range_due_ms;      /* NULL until there is a deadline. May be too early, never too late */
    int64_t due_ms;             /* likewise, over all ranges */
    unsigned readers;           /* jobs that have frozen all of it */
    bool is_flushed;            /* and kept only for them */
};

struct entry {
    struct key_info info;
    int64_t member_due_ms; /* the earliest deadline of a member, or NO_DEADLINE */
};

/* When the entry next needs attention. */
static inline int64_t entry_due_ms(const struct entry *entry)
{
    int64_t key = entry->info.deadline_ms;
    int64_t member = entry->member_due_ms;
    return MIN(key == NO_DEADLINE ? NEVER : key, member == NO_DEADLINE ? NEVER : member);
}

/* The same, from the stored bytes. */
int64_t stored_entry_due_ms(struct slice stored);

/* The value borrows the stored bytes, and may be compact. */
void entry_decode(struct value_space *space, struct slice stored, struct entry *entry);

/* The value of the entry that starts there, if it is an object. */
bool stored_entry_object(struct value_space *space, const uint8_t *stored, struct value *value);

/* The same filter, for a table of keys. */
struct hashtable_filter entry_filter(struct key_filter filter);

/* The memory of a key's entry in one table, with its value. A flat one is measured on the data thread. */
size_t entry_footprint(struct slice key, const struct key_info *info);

/* Flat bytes that lie in a table's own page move when any other key changes. This copies them. */
static inline void entry_detach(struct entry *entry, struct arena *arena)
{
    struct value *value = &entry->info.value;
    if (!value->object && value->flat.size <= HASHTABLE_INLINE_VALUE)
        value->flat = arena_copy(arena, value->flat);
}

void entry_expand(struct entry *entry, struct arena *arena);

/* Expands a compact value that its type's calls do not take, and returns whether it was one. Its bytes then
 * lie in the arena. */
static inline bool entry_make_readable(struct entry *entry, struct arena *arena)
{
    const struct compact_class *class = compact_class_of(&entry->info.value);
    if (!class || class->is_readable)
        return false;
    entry_expand(entry, arena);
    return true;
}

struct database *database_create(struct value_space *space);
/* Destroys its values too. */
void database_destroy(struct database *database, struct job *job);

/* Takes up the stored tables with these ids, and all their values. NULL if anything does not fit. */
struct database *database_adopt(struct value_space *space, const uint32_t ids[TABLE_COUNT]);

/* Store or remove the entry at a place in the table of keys. The value's object is the caller's concern.
 * Storing returns false, and leaves the place valid, if the entry was already so. */
bool database_store(struct database *database, struct hashtable_place *place, struct slice key,
                    const struct entry *entry);
void database_erase(struct database *database, struct hashtable_place *place);

/* A key's value in one of the side tables: an empty one of `type` if it has none. Flat bytes may be
 * copied to `arena`. */
struct value database_side_value(struct database *database, enum database_table table, struct slice key,
                                 enum value_type type, struct arena *arena);
/* The same for a caller that has the key's hash. */
struct value database_hashed_side_value(struct database *database, enum database_table table, uint32_t hash,
                                        struct slice key, enum value_type type, struct arena *arena);
/* Stores it back, or removes the key's entry if `value` is NULL. */
void database_set_side_value(struct database *database, enum database_table table, struct slice key,
                             const struct value *value);
