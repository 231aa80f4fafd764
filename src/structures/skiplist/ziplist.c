#include "structures/skiplist/ziplist.h"

#include <math.h>

enum {
    FIXED_COLUMNS = 2, /* a tag and a size */
    MAX_WIDTH = 8,
    SEARCH_WAYS = 8
};

struct ziplist_position ziplist_seek(const struct ziplist *list, size_t index)
{
    /* Adds the sizes a word at a time, in four lanes. The last word loaded starts before the column. */
    const uint64_t lanes = 0x0001000100010001;
    const uint64_t stored = lanes * ZIPLIST_MAX_INLINE;
    size_t offset = 0;
    for (size_t end = index; end > 0; end -= MIN(end, 8)) {
        uint64_t word = load_u64(list->sizes + end - 8) >> 8 * (8 - MIN(end, 8));
        offset += ((word & stored) + (word >> 8 & stored)) * lanes >> 48;
    }
    return (struct ziplist_position){index, offset};
}

uint32_t ziplist_hash(const struct ziplist *list, const struct heap *heap, struct ziplist_position at)
{
    if (list->sizes[at.index] == ZIPLIST_REFERENCE)
        return load_u32(list->members + at.offset + sizeof(uint32_t));
    return member_hash(heap, ziplist_member(list, heap, at));
}

bool ziplist_find(const struct ziplist *list, const struct heap *heap, struct slice member, uint32_t hash,
                  struct ziplist_position *at)
{
    for (size_t i = 0; (i = ziplist_next_tagged(list, i, hash)) < list->count; i++) {
        *at = ziplist_seek(list, i);
        if (ziplist_holds(list, heap, *at, member, hash))
            return true;
    }
    return false;
}

/* Each round makes independent comparisons with no branch, so a leaf takes two. */
static size_t count_below(const struct ziplist *list, uint64_t key)
{
    size_t last = list->count - 1;
    if (ziplist_key(list, last) < key)
        return list->count;
    size_t low = 0;
    for (size_t step = list->count; step > 1;) {
        step = howmany(step, SEARCH_WAYS);
        size_t passed = 0;
#pragma GCC unroll 8
        for (size_t way = 1; way < SEARCH_WAYS; way++)
            passed += ziplist_key(list, MIN(low + way * step - 1, last)) < key;
        low += passed * step;
    }
    return low;
}

size_t ziplist_rank(const struct ziplist *list, const struct heap *heap, const struct ziplist_bound *bound)
{
    size_t low = 0;
    size_t high = list->count;
    if (!bound->any_key) {
        low = count_below(list, bound->key);
        if (!bound->member || low == list->count || ziplist_key(list, low) != bound->key)
            return low;
        bool alone = low + 1 == list->count || ziplist_key(list, low + 1) != bound->key;
        high = alone ? low + 1 : count_below(list, bound->key + 1);
    }
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ziplist_precedes(ziplist_member(list, heap, ziplist_seek(list, middle)), bound))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void ziplist_unpack(const struct ziplist *list, struct ziplist_item *items)
{
    for (struct ziplist_position at = {0}; at.index < list->count; ziplist_advance(list, &at))
        items[at.index] = (struct ziplist_item){ziplist_key(list, at.index), list->members + at.offset,
                                                list->sizes[at.index], list->tags[at.index]};
}

static uint64_t largest_distance(unsigned width)
{
    return UINT64_MAX >> (64 - 8 * width);
}

/* `differences` has each bit set in which two keys differ. The keys are put in the middle of what
 * the width can hold, so that later ones fit on either side. */
static struct ziplist_frame frame_around(uint64_t lowest, uint64_t highest, uint64_t differences,
                                         uint8_t least_width)
{
    struct ziplist_frame frame = {.shift = differences ? (uint8_t)__builtin_ctzll(differences) : 0,
                                  .width = least_width};
    uint64_t span = (highest - lowest) >> frame.shift;
    while (span > largest_distance(frame.width))
        frame.width++;
    uint64_t below = MIN((largest_distance(frame.width) - span) / 2, lowest >> frame.shift);
    frame.base = lowest - (below << frame.shift);
    return frame;
}

static bool frame_holds(struct ziplist_frame frame, uint64_t key)
{
    uint64_t distance = (key - frame.base) >> frame.shift;
    return distance <= largest_distance(frame.width) && frame.base + (distance << frame.shift) == key;
}

static void store_key(uint8_t *at, struct ziplist_frame frame, uint64_t key)
{
    uint64_t distance = (key - frame.base) >> frame.shift;
    for (unsigned i = 0; i < frame.width; i++, distance >>= 8)
        at[i] = (uint8_t)distance;
}

static void store_header(uint8_t *bytes, size_t count, struct ziplist_frame frame)
{
    store_u16(bytes, (uint16_t)count);
    bytes[2] = frame.shift;
    bytes[3] = frame.width;
    store_u64(bytes + 4, frame.base);
}

size_t ziplist_measure(const struct ziplist_item *items, size_t count, struct ziplist_frame *frame)
{
    uint64_t differences = 0;
    size_t size = ZIPLIST_HEADER_SIZE;
    for (size_t i = 0; i < count; i++) {
        differences |= items[i].key ^ items[0].key;
        size += ziplist_stored_size(items[i].size);
    }
    *frame = frame_around(items[0].key, items[count - 1].key, differences, 1);
    return size + count * (FIXED_COLUMNS + frame->width);
}

void ziplist_pack(uint8_t *bytes, const struct ziplist_item *items, size_t count, struct ziplist_frame frame)
{
    store_header(bytes, count, frame);
    uint8_t *tags = bytes + ZIPLIST_HEADER_SIZE;
    uint8_t *distances = tags + FIXED_COLUMNS * count;
    uint8_t *members = distances + count * frame.width;
    for (size_t i = 0; i < count; i++) {
        tags[i] = items[i].tag;
        tags[count + i] = items[i].size;
        store_key(distances + i * frame.width, frame, items[i].key);
        members = short_copy(members, slice_of(items[i].stored, ziplist_stored_size(items[i].size)));
    }
}

size_t ziplist_growth(const struct ziplist *list, const struct ziplist_item *item,
                      struct ziplist_frame *frame)
{
    *frame = list->frame;
    if (!frame_holds(*frame, item->key)) {
        uint64_t differences = 0;
        for (size_t i = 0; i < list->count; i++)
            differences |= ziplist_key(list, i) ^ item->key;
        *frame = frame_around(MIN(ziplist_key(list, 0), item->key),
                              MAX(ziplist_key(list, list->count - 1), item->key), differences, frame->width);
    }
    size_t widening = list->count * (size_t)(frame->width - list->frame.width);
    return widening + FIXED_COLUMNS + frame->width + ziplist_stored_size(item->size);
}

/* The frame is no narrower, so going backwards overwrites only what was read. Returns the new size. */
static size_t reframe(uint8_t *bytes, size_t size, struct ziplist_frame frame)
{
    struct ziplist list = ziplist_of(bytes);
    if (frame.base == list.frame.base && frame.shift == list.frame.shift && frame.width == list.frame.width)
        return size;
    uint8_t *distances = bytes + (list.distances - bytes);
    size_t members_size = size - (size_t)(list.members - bytes);
    memmove(distances + list.count * frame.width, list.members, members_size);
    for (size_t i = list.count; i-- > 0;)
        store_key(distances + i * frame.width, frame, ziplist_key(&list, i));
    store_header(bytes, list.count, frame);
    return size + list.count * (size_t)(frame.width - list.frame.width);
}

enum {
    COLUMN_COUNT = 4
};

/* Where an entry lies in each column, from the start of the block. */
static void locate(const uint8_t *bytes, size_t index, size_t offsets[COLUMN_COUNT])
{
    struct ziplist list = ziplist_of(bytes);
    offsets[0] = (size_t)(list.tags - bytes) + index;
    offsets[1] = (size_t)(list.sizes - bytes) + index;
    offsets[2] = (size_t)(list.distances - bytes) + index * list.frame.width;
    offsets[3] = (size_t)(list.members - bytes) + ziplist_seek(&list, index).offset;
}

void ziplist_insert(uint8_t *bytes, size_t size, size_t index, const struct ziplist_item *item,
                    struct ziplist_frame frame)
{
    size = reframe(bytes, size, frame);
    size_t at[COLUMN_COUNT];
    locate(bytes, index, at);
    size_t fixed = FIXED_COLUMNS + frame.width;
    size_t stored_size = ziplist_stored_size(item->size);
    memmove(bytes + at[3] + fixed + stored_size, bytes + at[3], size - at[3]);
    memmove(bytes + at[2] + fixed, bytes + at[2], at[3] - at[2]);
    memmove(bytes + at[1] + 2, bytes + at[1], at[2] - at[1]);
    memmove(bytes + at[0] + 1, bytes + at[0], at[1] - at[0]);
    bytes[at[0]] = item->tag;
    bytes[at[1] + 1] = item->size;
    store_key(bytes + at[2] + 2, frame, item->key);
    short_copy(bytes + at[3] + fixed, slice_of(item->stored, stored_size));
    store_u16(bytes, (uint16_t)(load_u16(bytes) + 1));
}

size_t ziplist_remove(uint8_t *bytes, size_t size, size_t first, size_t count)
{
    size_t start[COLUMN_COUNT + 1];
    locate(bytes, first, start);
    start[COLUMN_COUNT] = size;
    struct ziplist list = ziplist_of(bytes);
    size_t gaps[COLUMN_COUNT] = {count, count, count * list.frame.width, 0};
    for (size_t i = first; i < first + count; i++)
        gaps[3] += ziplist_stored_size(list.sizes[i]);
    size_t removed = 0;
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        size_t kept = start[column] + gaps[column];
        removed += gaps[column];
        memmove(bytes + kept - removed, bytes + kept, start[column + 1] - kept);
    }
    store_u16(bytes, (uint16_t)(list.count - count));
    return size - removed;
}

bool ziplist_valid(struct slice bytes, bool with_references)
{
    if (bytes.size < ZIPLIST_HEADER_SIZE)
        return false;
    size_t count = load_u16(bytes.data);
    size_t width = bytes.data[3];
    size_t size = ZIPLIST_HEADER_SIZE + count * (FIXED_COLUMNS + width);
    if (count == 0 || width == 0 || width > MAX_WIDTH || bytes.data[2] >= 64 || size > bytes.size)
        return false;
    struct ziplist list = ziplist_of(bytes.data);
    uint64_t previous = score_key(-INFINITY);
    bool valid = true;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = ziplist_key(&list, i);
        valid &= key >= previous;
        valid &=
            list.sizes[i] <= ZIPLIST_MAX_INLINE || (with_references && list.sizes[i] == ZIPLIST_REFERENCE);
        size += ziplist_stored_size(list.sizes[i]);
        previous = key;
    }
    return valid && previous <= score_key(INFINITY) && size == bytes.size;
}

const char *ziplist_check(const struct ziplist *list, const struct heap *heap)
{
    struct slice previous = {0};
    for (struct ziplist_position at = {0}; at.index < list->count; ziplist_advance(list, &at)) {
        struct slice member = ziplist_member(list, heap, at);
        uint32_t hash = member_hash(heap, member);
        struct ziplist_position found;
        if (!ziplist_find(list, heap, member, hash, &found) || found.index != at.index)
            return "a member of a ziplist is repeated, or has the wrong hash";
        if (at.index > 0 && ziplist_key(list, at.index) == ziplist_key(list, at.index - 1) &&
            slice_compare(previous, member) >= 0)
            return "members of equal score are out of order";
        previous = member;
    }
    return NULL;
}
