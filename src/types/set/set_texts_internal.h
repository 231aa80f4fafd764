/* Gives keys to the members of the inputs of algebra that have none: flat sets and sorted sets.
 *
 * A member that the dictionary has gets its text key, as a paged input may have it too. Any other is a
 * *stranger*, and gets the next key from 0 up, which means nothing outside one evaluation. So a read adds
 * nothing to the dictionary. */
#pragma once

#include "base/arena.h"
#include "types/set/set_internal.h"

#define STRANGER_KEYS_END SHORT_TEXT_KEYS
#define NO_MEMBER_KEY (STRANGER_KEYS_END - 1)

struct set_texts {
    struct value_space *space;
    /* NULL if no input has text keys, and all texts are then strangers. Frozen while workers read it. */
    const struct dictionary *dictionary;
    bool reads_unpacked; /* some input has texts that are not packed, or the dictionary needs them so */
    struct found_keys found;

    struct slice *strangers; /* by key; packed, unless it reads them unpacked */
    size_t stranger_count;
    size_t stranger_capacity;
    uint64_t *slots; /* open addressing: a hash, above a stranger's key plus 1 */
    size_t slot_count;
    bool is_reserved; /* both arrays lie in an arena, and never grow */
};

/* Fills the batch with the members of the first few of some ascending keys, of which there is at least one.
 */
void set_texts_members(const struct set_texts *texts, const uint64_t *keys, size_t count,
                       struct text_batch *batch);

/* Before any input is read, if all that will be have no more than `count` members together. */
void set_texts_reserve(struct set_texts *texts, size_t count, struct arena *arena);

/* The keys of all the input's members, ascending. They and the strangers' texts lie in `arena`, or in the
 * input. */
uint64_t *set_texts_read(struct set_texts *texts, const struct value *input, struct arena *arena,
                         struct job *job);
/* The same for up to DICTIONARY_BATCH members, in no order. It reads them unpacked. */
void set_texts_add(struct set_texts *texts, const struct slice *members, size_t count, uint64_t *keys,
                   struct arena *arena, struct job *job);
/* Finds the keys that they have so far. A member that no input with keys can have may get NO_MEMBER_KEY. */
void set_texts_find(const struct set_texts *texts, const struct slice *members, size_t count, uint64_t *keys);
void set_keys_sort(uint64_t *keys, size_t count, struct job *job);
void set_texts_free(struct set_texts *texts);

/* For the key of any input's member. The text may lie in the room. */
static inline struct slice set_texts_text(const struct set_texts *texts, uint64_t key, struct text_room *room)
{
    if (key < STRANGER_KEYS_END)
        return texts->reads_unpacked ? texts->strangers[key] : text_unpack(texts->strangers[key], room);
    return key < TEXT_KEYS_END ? dictionary_text(texts->dictionary, key, room)
                               : integer_format(set_key_integer(key), room->bytes);
}
