#include "types/set/set.h"

#include "types/set/set_internal.h"

bool set_contains(const struct value *set, struct slice member)
{
    if (set->encoding == SET_TABLE)
        return set_table_contains(set, member);
    if (set->encoding == SET_PACKED)
        return set_packed_contains(set->flat, member);
    int64_t integer;
    struct integers_layout intset = intset_layout(set->flat);
    return integer_parse(member, &integer) && integers_layout_contains(&intset, integers_key(integer));
}

/* Makes `target`, which may be `source`, a packed set of the same members. False if they do not fit. */
static bool pack(struct value *target, const struct value *source)
{
    if (set_count(source) > SET_PACKED_USUAL_COUNT)
        return false;
    struct text_room rooms[SET_PACKED_USUAL_COUNT];
    struct slice items[SET_PACKED_USUAL_COUNT];
    size_t count = 0;
    struct set_iterator iterator;
    set_iterate(&iterator, source);
    for (struct set_entry entry; set_next(&iterator, &entry); count++) {
        if (entry.member.size > TEXT_MAX_SIZE)
            return false;
        items[count] = text_pack(entry.member, &rooms[count]);
    }
    set_packed_write(target, items, count);
    return true;
}

static void become_table(struct value *set)
{
    struct dictionary *dictionary = set->space->dictionary;
    struct set_table *table = set_table_create(set->space->heap);
    set_table_hold(table, dictionary, NULL);
    struct integers_layout intset =
        intset_layout(set->encoding == SET_INTSET ? set->flat : (struct slice){0});
    if (intset.count && set_intset_has_own_keys(&intset)) {
        integers_fill(&table->integers, &intset);
    } else {
        struct set_iterator iterator;
        set_iterate(&iterator, set);
        for (struct text_batch batch; set_read(&iterator, &batch);) {
            uint64_t guesses[TEXT_BATCH];
            dictionary_prefetch_texts(dictionary, batch.texts, batch.count, guesses);
            for (size_t i = 0; i < batch.count; i++)
                set_table_add(table, dictionary, batch.texts[i]);
        }
    }
    value_set_object(set, SET_TABLE, &table->object);
}

/* Whatever the setting says, there is a limit: each change copies a flat value whole. */
static size_t intset_limit(const struct value_space *space)
{
    return MIN(space->limits.set_intset_entries, INTSET_MAX_COUNT);
}

static void edit_intset(struct value *set, const struct packed_edit *edit)
{
    value_splice(set, 0, 0, 0);
    intset_apply(&set->storage, edit);
    set->flat = buffer_slice(&set->storage);
}

bool set_add(struct value *set, struct slice member)
{
    if (set->encoding == SET_INTSET) {
        struct integers_layout intset = intset_layout(set->flat);
        struct packed_edit edit;
        int64_t integer;
        bool is_integer = integer_parse(member, &integer);
        if (is_integer && !packed_plan_add(&intset, integers_key(integer), &edit))
            return false;
        if (is_integer && intset.count < intset_limit(set->space)) {
            edit_intset(set, &edit);
            return true;
        }
        if (!pack(set, set))
            become_table(set);
    }
    if (set->encoding == SET_PACKED) {
        enum packed_outcome outcome = set_packed_add(set, member);
        if (outcome != PACKED_IS_FULL)
            return outcome == PACKED_ADDED;
        become_table(set);
    }
    return set_table_add(set_table_of(set), set->space->dictionary, member);
}

bool set_remove(struct value *set, struct slice member)
{
    if (set->encoding == SET_TABLE)
        return set_table_remove(set_table_of(set), set->space->dictionary, member);
    if (set->encoding == SET_PACKED)
        return set_packed_remove(set, member);
    struct integers_layout intset = intset_layout(set->flat);
    struct packed_edit edit;
    int64_t integer;
    if (!integer_parse(member, &integer) || !packed_plan_remove(&intset, integers_key(integer), &edit))
        return false;
    edit_intset(set, &edit);
    return true;
}

bool set_become_intset(struct value *empty, struct runs keys)
{
    if (keys.firsts[0] < OWN_KEYS || runs_count(keys) > intset_limit(empty->space))
        return false;
    intset_write_runs(&empty->storage, keys);
    empty->flat = buffer_slice(&empty->storage);
    return true;
}

/* Makes `flat` an intset of the members of a paged set. False, and it is empty, if they do not fit one. */
static bool become_intset(struct value *flat, const struct value *paged)
{
    if (set_count(paged) > intset_limit(paged->space))
        return false;
    const struct integers *keys = &set_table_of(paged)->integers;
    struct integers_iterator iterator;
    integers_iterate(keys, 0, &iterator);
    if (!integers_ended(&iterator) && iterator.key >= OWN_KEYS) {
        intset_write(&flat->storage, keys);
        flat->flat = buffer_slice(&flat->storage);
        return true;
    }
    for (uint64_t key; integers_next(&iterator, &key);) {
        struct set_entry entry;
        int64_t integer;
        set_key_member(paged->space->dictionary, key, &entry);
        if (!integer_parse(entry.member, &integer)) {
            buffer_free(&flat->storage);
            *flat = value_empty(flat->space, VALUE_SET);
            return false;
        }
        set_add(flat, entry.member);
    }
    return true;
}

struct value set_from_table(struct value_space *space, struct set_table *table, struct job *job)
{
    struct value paged = value_empty(space, VALUE_SET);
    value_set_object(&paged, SET_TABLE, &table->object);
    struct value flat = value_empty(space, VALUE_SET);
    if (!become_intset(&flat, &paged) && !pack(&flat, &paged)) {
        set_table_hold(table, space->dictionary, job);
        return paged;
    }
    set_table_clear(table, space->dictionary, NULL);
    object_free(space->heap, &table->object);
    return flat;
}
