/* Makes a set of a list of members in bulk: it finds all their keys, sorts them, and writes each page once.
 */
#include "base/memory.h"
#include "base/radix_sort.h"
#include "types/element_list.h"
#include "types/set/set_internal.h"

enum {
    FEW_INTEGERS = 8,
    KEYS_A_STEP = 1024,
    BYTES_A_STEP = 16 * KIB,
};

/* The keys of the texts are held in `found`. */
static void find_keys(struct dictionary *dictionary, struct slice list, struct sort_item *items,
                      struct found_keys *found, struct job *job)
{
    while (list.size > 0) {
        struct slice texts[DICTIONARY_BATCH];
        size_t text_count = 0, size = 0;
        for (size_t i = 0; i < DICTIONARY_BATCH && list.size > 0 && size < BYTES_A_STEP; i++) {
            struct element member;
            element_list_take(&list, PAYLOAD_NONE, &member);
            size += member.bytes.size;
            if (member_is_integer(member.bytes, &items->key))
                items++;
            else
                texts[text_count++] = member.bytes;
        }
        uint64_t keys[DICTIONARY_BATCH];
        dictionary_add_each(dictionary, texts, text_count, keys);
        for (size_t i = 0; i < text_count; i++, items++) {
            items->key = keys[i];
            collector_hold_found(dictionary, found, keys[i]);
        }
        job_spend(job, (size_t)DICTIONARY_BATCH * SET_PASS_WORK + text_count * SET_LOOKUP_WORK +
                           work_of_bytes(size));
    }
}

/* False if one comes twice. */
static bool copy_sorted_keys(const struct sort_item *items, size_t count, uint64_t *keys, struct job *job)
{
    for (size_t i = 0; i < count; i++, job_spend(job, 1)) {
        keys[i] = items[i].key;
        if (i > 0 && keys[i] == keys[i - 1])
            return false;
    }
    return true;
}

static struct value set_of_keys(struct value_space *space, struct runs keys, struct job *job)
{
    struct set_table *table = set_table_create(space->heap);
    struct integers_builder builder;
    integers_build(&builder, &table->integers, NULL);
    for (size_t done = 0, end; done < keys.size; done = end) {
        end = runs_search_above(keys, done, bucket_last(keys.firsts[MIN(done + KEYS_A_STEP, keys.size - 1)]));
        integers_builder_add_runs(&builder, runs_slice(keys, done, end));
        job_spend(job, end - done);
    }
    integers_builder_finish(&builder);
    return set_from_table(space, table, job);
}

/* A few strings may stay packed, and should then leave nothing in the dictionary. */
bool set_is_worth_filling(struct slice list, size_t count)
{
    struct element first;
    element_list_take(&list, PAYLOAD_NONE, &first);
    uint64_t key;
    return count > SET_PACKED_COUNT || (count > FEW_INTEGERS && member_is_integer(first.bytes, &key));
}

bool set_fill(struct value *empty, struct slice list, size_t count, struct job *job)
{
    struct dictionary *dictionary = empty->space->dictionary;
    struct sort_item *items = memory_allocate(2 * count * sizeof *items), *spare = items + count;
    struct found_keys found = {0};
    find_keys(dictionary, list, items, &found, job);
    radix_sort_with(items, spare, count, job);
    uint64_t *keys = (void *)spare;
    bool are_distinct = copy_sorted_keys(items, count, keys, job);
    if (are_distinct)
        *empty = set_of_keys(empty->space, runs_of_keys(keys, count), job);
    collector_release_found(dictionary, &found);
    memory_free(items);
    return are_distinct;
}
