/* The dictionary: it keeps each string member of the store's paged sets once, and gives it a small, dense id.
 * Such a set is then a set of integers. Ids are private to one heap, and never appear in the log.
 *
 * Pages of texts lead from an id to its text, and a hash index leads back. Nothing counts who uses an id:
 * structures/dictionary/collector.h finds those that nobody holds, and they are then given out again.
 *
 * 1. Every text has a pair in the index. A pair may outlive its text, and no free id is given out again until
 *    all such pairs are gone.
 * 2. An id keeps its text for as long as a holder has it.
 *
 * All calls are for the data thread, but any thread may read a frozen dictionary. */
#pragma once

#include "base/buffer.h"
#include "heap/version.h"
#include "structures/text/batch.h"

/* A *text key* stands for a text in a set of integers. Its low 32 bits are the id. The long texts have a
 * range of their own, so that a set can tell their size without reading the rest. */
#define NO_TEXT_KEY ((uint64_t)0)
#define SHORT_TEXT_KEYS ((uint64_t)1 << 32)
#define LONG_TEXT_KEYS ((uint64_t)2 << 32) /* above TEXT_MAX_SIZE */
#define TEXT_KEYS_END ((uint64_t)3 << 32)

/* Writers must be refused from this many texts on, which leaves room for those that are under way. */
#define DICTIONARY_LIMIT UINT64_C(4000000000)

enum {
    DICTIONARY_BATCH = TEXT_BATCH
};

struct dictionary;

/* An amount of texts. */
struct text_total {
    uint64_t count;
    uint64_t long_size; /* bytes of the long ones */
};

static inline struct text_total text_total_of(struct slice text)
{
    return (struct text_total){1, text.size > TEXT_MAX_SIZE ? text.size : 0};
}

struct dictionary *dictionary_create(struct heap *heap);
/* It leaves its pages to heap_destroy, which must follow. */
void dictionary_destroy(struct dictionary *dictionary);

/* NO_TEXT_KEY if the text has none. Until the next job_spend, the key needs no holder. */
uint64_t dictionary_find(const struct dictionary *dictionary, struct slice text);
/* The same for up to DICTIONARY_BATCH texts, each with its hashtable_hash, with overlapping cache misses. */
void dictionary_find_each(const struct dictionary *dictionary, const struct slice *texts,
                          const uint32_t *hashes, size_t count, uint64_t *keys);
/* Finds the text or adds it. The key must be in a holder before the next job_spend. */
uint64_t dictionary_add(struct dictionary *dictionary, struct slice text);
/* The same for up to DICTIONARY_BATCH texts, with overlapping cache misses. */
void dictionary_add_each(struct dictionary *dictionary, const struct slice *texts, size_t count,
                         uint64_t *keys);
/* A long text lasts as long as its key is held. Any other lies in `room`. */
struct slice dictionary_text(const struct dictionary *dictionary, uint64_t key, struct text_room *room);
/* The same for up to DICTIONARY_BATCH keys. Each text goes to the index of its key in the batch, whose count
 * is left alone. */
void dictionary_read(const struct dictionary *dictionary, const uint64_t *keys, size_t count,
                     struct text_batch *batch);

/* Each starts loading what that many calls will touch, overlapping the misses, and takes DICTIONARY_BATCH at
 * most. The first also guesses the texts' keys. The second passes over what is not a text key. */
void dictionary_prefetch_texts(const struct dictionary *dictionary, const struct slice *texts, size_t count,
                               uint64_t *keys);
void dictionary_prefetch_keys(const struct dictionary *dictionary, const uint64_t *keys, size_t count);

/* Spares the lookups of the text at that address a search. NO_TEXT_KEY takes that back. */
void dictionary_expect(const struct dictionary *dictionary, struct slice text, uint64_t key);

/* The version's header is a dictionary that does not change. Writers copy what they reach meanwhile, so it
 * should not last long. */
struct version *dictionary_freeze(const struct dictionary *dictionary);

struct dictionary_stats {
    struct text_total texts; /* garbage included */
    size_t footprint;        /* bytes of memory */
};

/* Both take about a microsecond. */
struct dictionary_stats dictionary_stats(const struct dictionary *dictionary);
/* The bytes of memory that are charged to a set with those texts. The shares of all sets add up to the
 * dictionary's footprint. */
size_t dictionary_share(const struct dictionary *dictionary, struct text_total texts);
/* Whether there are too few free ids to admit a writer. */
bool dictionary_is_full(const struct dictionary *dictionary);

/* Fills an empty dictionary with its stored pages. False if they do not fit together. */
MUST_USE bool dictionary_adopt(struct dictionary *dictionary);
/* The same for salvage: it takes the texts that are left, and can then only give them by key. */
void dictionary_adopt_remains(struct dictionary *dictionary);
/* Whether a key from disk has a text, and in the right range. */
bool dictionary_has(const struct dictionary *dictionary, uint64_t key);
/* Checks every invariant. Returns what is broken, or NULL. */
const char *dictionary_check(const struct dictionary *dictionary);
