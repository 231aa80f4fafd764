/* The paged form of a set: its keys, and its hold on the texts that they stand for. */
#include "base/require.h"
#include "types/set/set_internal.h"

struct set_table *set_table_create(struct heap *heap)
{
    struct set_table *table = object_create(heap, sizeof *table);
    table->integers = integers_empty(heap, table->object.id);
    return table;
}

/* How many of the keys are text keys. They come first. */
static uint64_t count_texts(const struct integers *keys)
{
    uint64_t low = 0, high = integers_count(keys);
    if (!high || integers_at(keys, 0) >= TEXT_KEYS_END)
        return 0;
    if (integers_at(keys, high - 1) < TEXT_KEYS_END)
        return high;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (integers_at(keys, middle) < TEXT_KEYS_END)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* False if a key is below all text keys, or is a long one without a long text. */
static bool measure_texts(const struct set_table *table, const struct dictionary *dictionary,
                          struct text_total *texts, struct job *job)
{
    *texts = (struct text_total){count_texts(&table->integers), 0};
    if (!texts->count)
        return true;
    struct integers_iterator iterator;
    integers_iterate(&table->integers, LONG_TEXT_KEYS, &iterator);
    for (uint64_t key; integers_next(&iterator, &key) && key < TEXT_KEYS_END;) {
        if (!dictionary_has(dictionary, key))
            return false;
        struct text_room room;
        texts->long_size += dictionary_text(dictionary, key, &room).size;
        job_spend(job, SET_LOOKUP_WORK);
    }
    return integers_at(&table->integers, 0) >= SHORT_TEXT_KEYS;
}

static bool hold(struct set_table *table, struct dictionary *dictionary, struct job *job)
{
    if (!measure_texts(table, dictionary, &table->texts, job))
        return false;
    collector_hold(dictionary, &table->holder, &table->integers, NULL);
    collector_note_held(dictionary, table->texts);
    return true;
}

void set_table_hold(struct set_table *table, struct dictionary *dictionary, struct job *job)
{
    REQUIRE(hold(table, dictionary, job));
}

bool set_table_hold_stored(struct set_table *table, struct dictionary *dictionary)
{
    return hold(table, dictionary, NULL);
}

void set_table_clear(struct set_table *table, struct dictionary *dictionary, struct job *job)
{
    collector_release(dictionary, &table->holder);
    collector_note_dropped(dictionary, table->texts);
    table->texts = (struct text_total){0};
    page_tree_destroy(&table->integers.tree, integers_owner(&table->integers), job);
}

const char *set_table_check(const struct set_table *table, const struct dictionary *dictionary)
{
    const char *fault = integers_check(&table->integers);
    if (fault)
        return fault;
    struct text_total texts = {0};
    struct integers_iterator iterator;
    integers_iterate(&table->integers, 0, &iterator);
    for (uint64_t key, own_key; integers_next(&iterator, &key) && key < TEXT_KEYS_END; texts.count++) {
        if (!dictionary_has(dictionary, key))
            return "a set has an id with no text, or in the wrong range";
        struct text_room room;
        struct slice text = dictionary_text(dictionary, key, &room);
        if (member_is_integer(text, &own_key))
            return "a set holds an integer among its strings";
        texts.long_size += text_total_of(text).long_size;
    }
    return texts.count == table->texts.count && texts.long_size == table->texts.long_size
               ? NULL
               : "a set's totals are wrong";
}

bool set_table_contains(const struct value *set, struct slice member)
{
    const struct set_table *table = set_table_of(set);
    uint64_t key;
    if (!member_is_integer(member, &key) &&
        (!table->texts.count || (key = dictionary_find(set->space->dictionary, member)) == NO_TEXT_KEY))
        return false;
    return integers_contains(&table->integers, key);
}

bool set_table_add(struct set_table *table, struct dictionary *dictionary, struct slice member)
{
    uint64_t key;
    if (member_is_integer(member, &key))
        return integers_add(&table->integers, key);
    if (!integers_add(&table->integers, dictionary_add(dictionary, member)))
        return false;
    struct text_total added = text_total_of(member);
    table->texts.count++;
    table->texts.long_size += added.long_size;
    collector_note_held(dictionary, added);
    return true;
}

bool set_table_remove(struct set_table *table, struct dictionary *dictionary, struct slice member)
{
    uint64_t key;
    if (member_is_integer(member, &key))
        return integers_remove(&table->integers, key);
    key = dictionary_find(dictionary, member);
    if (key == NO_TEXT_KEY || !integers_remove(&table->integers, key))
        return false;
    struct text_total removed = text_total_of(member);
    table->texts.count--;
    table->texts.long_size -= removed.long_size;
    collector_note_dropped(dictionary, removed);
    return true;
}
