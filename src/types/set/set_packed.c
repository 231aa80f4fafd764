/* The flat form of a set with a few short members. */
#include "structures/hashtable/hashtable.h"
#include "types/set/set_internal.h"

enum {
    PAGED_EXTRA_SIZE =
        18, /* what a member that no other set has takes more in pages, with its share of the set */
    LEAST_KNOWN = 2,
    SAMPLE_SIZE = 8,
    SAMPLE_ROUNDS = SET_PACKED_USUAL_COUNT / SAMPLE_SIZE,
};

_Static_assert((int)SET_PACKED_USUAL_COUNT <= DICTIONARY_BATCH, "one batch has all its members");

/* The count if the member is absent. */
static size_t find(const struct column *column, struct slice member)
{
    struct text_room room;
    return member.size > TEXT_MAX_SIZE ? column->count : column_find(column, 0, text_pack(member, &room));
}

bool set_packed_contains(struct slice flat, struct slice member)
{
    struct column column = set_packed_column(flat);
    return find(&column, member) < column.count;
}

/* Of SET_PACKED_USUAL_COUNT members. It asks for a few from all over, and for more only if one of those is
 * known. */
static bool seem_shared(const struct value_space *space, const struct slice *members)
{
    size_t known = 0, round = 0;
    do {
        struct slice sample[SAMPLE_SIZE];
        uint32_t hashes[SAMPLE_SIZE];
        uint64_t keys[SAMPLE_SIZE];
        for (size_t i = 0; i < SAMPLE_SIZE; i++) {
            sample[i] = members[i * SAMPLE_ROUNDS + round];
            hashes[i] = hashtable_hash(space->heap, sample[i]);
        }
        dictionary_find_each(space->dictionary, sample, hashes, SAMPLE_SIZE, keys);
        for (size_t i = 0; i < SAMPLE_SIZE; i++)
            known += keys[i] != NO_TEXT_KEY;
    } while (known > 0 && known < LEAST_KNOWN && ++round < SAMPLE_ROUNDS);
    return known >= LEAST_KNOWN;
}

/* In pages, algebra is many times faster, and members that other sets have too take little room. So a set
 * moves if the dictionary shows that its members are shared. Others must move too, or it could never show
 * that. They pay with what packing has saved: a set that has saved a third of the extra size moves one time
 * in three. */
static bool belongs_in_pages(const struct value *set, const struct column *column)
{
    struct text_batch members;
    column_read(column, &(struct column_position){0}, false, TEXT_BATCH, &members);
    const size_t count = SET_PACKED_USUAL_COUNT;
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += members.texts[i].size;
    size_t saved = size - MIN(size, set->flat.size);
    uint32_t lot = hashtable_hash(set->space->heap, members.texts[0]) ^
                   hashtable_hash(set->space->heap, members.texts[count - 1]);
    return lot % (count * PAGED_EXTRA_SIZE) < count + saved || seem_shared(set->space, members.texts);
}

enum packed_outcome set_packed_add(struct value *set, struct slice member)
{
    if (member.size > TEXT_MAX_SIZE)
        return PACKED_IS_FULL;
    struct text_room room;
    struct slice item = text_pack(member, &room);
    struct column column = set_packed_column(set->flat);
    if (column_find(&column, 0, item) < column.count)
        return PACKED_WAS_THERE;
    if (column.count == SET_PACKED_COUNT || set->flat.size > SET_PACKED_SIZE ||
        (column.count == SET_PACKED_USUAL_COUNT && belongs_in_pages(set, &column)))
        return PACKED_IS_FULL;
    struct column_shape shape;
    size_t size = set->flat.size;
    uint8_t *bytes = value_splice(set, size, 0, column_growth(&column, item, &shape));
    column_insert(bytes + 1, size - 1, column.count, column.count, item, shape);
    bytes[0]++;
    return PACKED_ADDED;
}

bool set_packed_remove(struct value *set, struct slice member)
{
    struct column column = set_packed_column(set->flat);
    size_t index = find(&column, member);
    if (index == column.count)
        return false;
    uint8_t *bytes = value_splice(set, 0, 0, 0);
    size_t size = 1 + column_remove(bytes + 1, set->flat.size - 1, column.count, index, 1);
    bytes[0]--;
    value_splice(set, size, set->flat.size - size, 0);
    return true;
}

void set_packed_write(struct value *target, const struct slice *items, size_t count)
{
    struct column_shape shape = {0};
    size_t size = count ? column_measure(items, count, &shape) : 0;
    value_set_flat(target, SET_PACKED, SLICE("\0"));
    uint8_t *bytes = value_splice(target, 1, 0, size);
    bytes[0] = (uint8_t)count;
    if (count)
        column_write(bytes + 1, items, count, shape);
}

bool set_packed_valid(struct slice flat)
{
    return flat.size > 0 && flat.data[0] <= SET_PACKED_COUNT &&
           column_valid(slice_of(flat.data + 1, flat.size - 1), flat.data[0], 0, 0);
}

const char *set_packed_check(struct slice flat)
{
    struct column column = set_packed_column(flat);
    for (struct column_position at = {0}; at.index < column.count; column_advance(&column, &at)) {
        struct text_room room;
        if (find(&column, set_packed_member(&column, at, &room)) != at.index)
            return "a packed set holds a member twice, or one that it cannot find";
    }
    return NULL;
}
