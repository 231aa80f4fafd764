/* Gives keys to the members of the inputs of algebra that have none: flat sets and sorted sets.
 *
 * A member that the dictionary has gets its text key, as a paged input may have it too. Any other is a
 * *stranger*, and gets the next key from 0 up, which means nothing outside one evaluation. So a read adds
 * nothing to the dictionary. */
#pragma once

#include "base/arena.h"
#include "types/set/set_internal.h"

#define STRANGER_KEYS_END SHORT_TEXT_KEYS

struct set_texts {
    struct value_space *space;
    /* NULL if no input has text keys, and all texts are then strangers. Frozen while workers read it. */
    const struct dictionary *dictionary;
    bool reads_unpacked; /* some input has texts that are not packed, or the dictionary needs them so */
    struct key_loan loan;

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
void set_texts_free(struct set_texts *texts);

/* For the key of any input's member. */
static inline void set_texts_member(const struct set_texts *texts, uint64_t key, struct set_entry *entry)
{
    if (key < STRANGER_KEYS_END)
        entry->member =
            texts->reads_unpacked ? texts->strangers[key] : text_unpack(texts->strangers[key], &entry->room);
    else
        set_key_member(texts->dictionary, key, entry);
}
