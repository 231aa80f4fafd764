/* Searching and checking a block. ziplist_changes.c writes them. */
#include "structures/skiplist/ziplist.h"

enum {
    SEARCH_WAYS = 8
};

static uint32_t reference_hash(struct slice reference)
{
    return load_u32(reference.data + TEXT_REFERENCE_SIZE);
}

uint32_t ziplist_hash(const struct series *members, const struct heap *heap, struct column_position at)
{
    if (series_is_reference(members, at))
        return reference_hash(series_cell(members, at));
    struct text_room room;
    return member_hash(heap, series_text(members, heap, at, &room));
}

void ziplist_hashes(const struct ziplist *list, const struct heap *heap, size_t first, size_t count,
                    uint32_t *hashes)
{
    struct series members = ziplist_members(list);
    struct column_position at = series_seek(&members, first);
    if (count == 1 || series_may_have_references(&members)) {
        for (size_t i = 0; i < count; i++, series_advance(&members, &at))
            hashes[i] = ziplist_hash(&members, heap, at);
        return;
    }
    for (struct text_batch batch; count > 0; count -= batch.count) {
        series_read(&members, heap, &at, false, count, &batch);
        for (size_t i = 0; i < batch.count; i++)
            *hashes++ = member_hash(heap, batch.texts[i]);
    }
}

bool ziplist_holds(const struct series *members, const struct heap *heap, struct column_position at,
                   const struct zset_member *member, uint32_t hash)
{
    struct text_room room;
    if (member->item.size)
        return series_has_item(members, at, member->item);
    int64_t integer;
    if (members->form == SERIES_INTEGERS)
        return integer_parse(member->text, &integer) && integer == series_integer(members, at.index);
    if (series_is_reference(members, at) && reference_hash(series_cell(members, at)) != hash)
        return false;
    return short_slice_equal(series_text(members, heap, at, &room), member->text);
}

size_t ziplist_find(const struct ziplist *list, const struct heap *heap, const struct zset_member *member,
                    uint32_t hash)
{
    size_t index = ziplist_next_tagged(list, 0, hash);
    if (index == list->count)
        return index;
    struct series members = ziplist_members(list);
    return ziplist_search(list, &members, heap, index, member, hash);
}

/* Each round makes independent comparisons with no branch, so a leaf takes two or three. */
static size_t count_below(const struct ziplist *list, uint64_t ordinal)
{
    size_t last = list->count - 1;
    if (ziplist_ordinal(list, last) < ordinal)
        return list->count;
    size_t low = 0;
    for (size_t step = list->count; step > 1;) {
        step = howmany(step, SEARCH_WAYS);
        size_t passed = 0;
#pragma GCC unroll 8
        for (size_t way = 1; way < SEARCH_WAYS; way++)
            passed += ziplist_ordinal(list, MIN(low + way * step - 1, last)) < ordinal;
        low += passed * step;
    }
    return low;
}

size_t ziplist_rank(const struct ziplist *list, const struct heap *heap, const struct ziplist_bound *bound)
{
    size_t low = 0;
    size_t high = list->count;
    if (!bound->any_key) {
        low = count_below(list, ordinal_bound(list->scores.scale, bound->key));
        if (!bound->member || low == list->count || ziplist_key(list, low) != bound->key)
            return low;
        uint64_t ordinal = ziplist_ordinal(list, low);
        bool alone = low + 1 == list->count || ziplist_ordinal(list, low + 1) != ordinal;
        high = alone ? low + 1 : count_below(list, ordinal + 1);
    }
    struct series members = ziplist_members(list);
    struct series_probe probe = series_probe_of(&members, bound->member->item);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ziplist_precedes(&members, heap, middle, bound, &probe))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ziplist_valid(struct slice bytes, bool with_references)
{
    if (bytes.size < ZIPLIST_HEADER_SIZE)
        return false;
    size_t count = load_u16(bytes.data);
    struct frame frame = frame_load(bytes.data + 3);
    if (count == 0 || !frame_valid(frame) ||
        ZIPLIST_HEADER_SIZE + count * (1 + (size_t)frame.width) > bytes.size)
        return false;
    struct ziplist list = ziplist_of(bytes);
    uint64_t previous = ziplist_ordinal(&list, 0);
    bool valid = ordinal_valid(list.scores.scale, previous);
    for (size_t i = 1; i < count; i++) {
        uint64_t ordinal = ziplist_ordinal(&list, i);
        valid &= ordinal >= previous;
        previous = ordinal;
    }
    size_t references;
    struct series_limits limits = {ZIPLIST_MAX_ITEM, with_references ? ZIPLIST_REFERENCE_SIZE : 0};
    return valid && ordinal_valid(list.scores.scale, previous) &&
           series_valid(list.members, count, limits, &references);
}

const char *ziplist_check(const struct ziplist *list, const struct heap *heap)
{
    struct series members = ziplist_members(list);
    struct slice previous = {0};
    struct text_room rooms[2];
    for (struct column_position at = {0}; at.index < list->count; series_advance(&members, &at)) {
        struct slice text = series_text(&members, heap, at, &rooms[at.index % 2]);
        if (ziplist_find(list, heap, &(struct zset_member){.text = text}, member_hash(heap, text)) !=
            at.index)
            return "a member of a ziplist is repeated, or has the wrong hash";
        if (at.index > 0 && ziplist_key(list, at.index) == ziplist_key(list, at.index - 1) &&
            slice_compare(previous, text) >= 0)
            return "members of equal score are out of order";
        if (text.size > ZIPLIST_MAX_INLINE && !series_is_reference(&members, at))
            return "a long member is not out of line";
        previous = text;
    }
    return series_check(&members);
}
