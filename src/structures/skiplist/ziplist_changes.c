/* Writing a block, whole or an entry at a time. */
#include "structures/skiplist/ziplist.h"

#include "base/memory.h"
#include "structures/gaps.h"

struct ziplist_entries ziplist_entries_create(size_t count, size_t extra)
{
    struct ziplist_entries entries = {.count = count};
    entries.keys = memory_allocate(count * (sizeof *entries.keys + sizeof *entries.items + 1) + extra);
    entries.items = (void *)(entries.keys + count);
    entries.tags = (void *)(entries.items + count);
    return entries;
}

struct ziplist_entries ziplist_unpack(const struct ziplist *lists, size_t count)
{
    size_t total = 0, items_size = 0;
    for (const struct ziplist *list = lists; list < lists + count; list++) {
        struct series members = ziplist_members(list);
        total += list->count;
        items_size += series_items_size(&members);
    }
    struct ziplist_entries entries = ziplist_entries_create(total, items_size);
    uint8_t *room = entries.tags + total;
    size_t done = 0;
    for (const struct ziplist *list = lists; list < lists + count; done += list++->count) {
        struct series members = ziplist_members(list);
        series_items(&members, room, entries.items + done);
        room += series_items_size(&members);
        memcpy(entries.tags + done, list->tags, list->count);
        for (size_t i = 0; i < list->count; i++)
            entries.keys[done + i] = ziplist_key(list, i);
    }
    return entries;
}

void ziplist_entries_free(struct ziplist_entries entries)
{
    memory_free(entries.keys);
}

/* Of the header, the tags and the distances. */
static size_t size_before_members(size_t count, struct score_frame scores)
{
    return ZIPLIST_HEADER_SIZE + count * (1 + (size_t)scores.frame.width);
}

static void store_header(uint8_t *bytes, size_t count, struct score_frame scores)
{
    store_u16(bytes, (uint16_t)count);
    bytes[2] = scores.scale;
    frame_store(bytes + 3, scores.frame);
}

static inline void put_key(struct score_frame scores, uint8_t *distances, size_t index, uint64_t key)
{
    frame_put(scores.frame, distances, index, key_ordinal(scores.scale, key));
}

static inline bool frame_has_key(struct score_frame scores, uint64_t key)
{
    return scale_has(scores.scale, key) && frame_holds(scores.frame, key_ordinal(scores.scale, key));
}

size_t ziplist_measure(struct ziplist_entries entries, struct ziplist_shape *shape)
{
    shape->scores = score_frame_around(entries.keys, entries.count, 1);
    return size_before_members(entries.count, shape->scores) +
           series_measure(entries.items, entries.count, &shape->members);
}

void ziplist_pack(uint8_t *bytes, struct ziplist_entries entries, const struct ziplist_shape *shape)
{
    struct score_frame scores = shape->scores;
    store_header(bytes, entries.count, scores);
    uint8_t *distances = slice_copy(bytes + ZIPLIST_HEADER_SIZE, slice_of(entries.tags, entries.count));
    for (size_t i = 0; i < entries.count; i++)
        put_key(scores, distances, i, entries.keys[i]);
    series_write(bytes + size_before_members(entries.count, scores), entries.items, entries.count,
                 &shape->members);
}

/* It is never narrower, so that scores which only just fit a width do not move it back and forth. */
static NOT_INLINED struct score_frame frame_with(const struct ziplist *list, uint64_t key)
{
    uint64_t *keys = memory_allocate((list->count + 1) * sizeof *keys);
    keys[0] = key;
    for (size_t i = 0; i < list->count; i++)
        keys[i + 1] = ziplist_key(list, i);
    struct score_frame scores = score_frame_around(keys, list->count + 1, list->scores.frame.width);
    memory_free(keys);
    return scores;
}

void ziplist_prepare(const struct ziplist *list, const struct ziplist_entry *entry,
                     struct ziplist_insertion *insertion)
{
    struct score_frame scores = list->scores;
    if (!frame_has_key(scores, entry->key))
        scores = frame_with(list, entry->key);
    insertion->shape.scores = scores;
    size_t members_size =
        series_size_with(list->members, list->count, entry->item, &insertion->shape.members);
    size_t start = size_before_members(list->count + 1, scores);
    insertion->room = start + MAX(members_size, list->members.size);
    insertion->size = start + members_size;
}

void ziplist_insert(uint8_t *bytes, size_t size, size_t index, const struct ziplist_entry *entry,
                    const struct ziplist_shape *shape)
{
    struct ziplist list = ziplist_of(slice_of(bytes, size));
    struct score_frame scores = shape->scores;
    size_t count = list.count, width = scores.frame.width;
    uint8_t *members = bytes + size_before_members(count + 1, scores);
    memmove(members, list.members.data, list.members.size);
    series_insert(members, list.members.size, count, index, entry->item, &shape->members);

    uint8_t *tags = bytes + ZIPLIST_HEADER_SIZE, *distances = tags + count;
    /* The frame is no narrower, so going backwards overwrites only what was read. */
    if (scores.scale != list.scores.scale || !frame_equal(scores.frame, list.scores.frame))
        for (size_t i = count; i-- > 0;)
            put_key(scores, distances, i, ziplist_key(&list, i));
    gaps_open(tags, count * (1 + width), (struct gap){index, 1}, (struct gap){count + index * width, width});
    tags[index] = entry->tag;
    put_key(scores, distances + 1, index, entry->key);
    store_header(bytes, count + 1, scores);
}

bool ziplist_key_fits(const struct ziplist *list, size_t index, uint64_t key)
{
    return (index == 0 || ziplist_key(list, index - 1) < key) &&
           (index + 1 == list->count || key < ziplist_key(list, index + 1)) &&
           frame_has_key(list->scores, key);
}

void ziplist_set_key(uint8_t *bytes, size_t size, size_t index, uint64_t key)
{
    struct ziplist list = ziplist_of(slice_of(bytes, size));
    put_key(list.scores, bytes + ZIPLIST_HEADER_SIZE + list.count, index, key);
}

size_t ziplist_remove(uint8_t *bytes, size_t size, size_t first, size_t count)
{
    struct ziplist list = ziplist_of(slice_of(bytes, size));
    size_t width = list.scores.frame.width;
    uint8_t *members = bytes + size_before_members(list.count, list.scores);
    size = (size_t)(members - bytes) + series_remove(members, list.members.size, list.count, first, count);
    store_u16(bytes, (uint16_t)(list.count - count));
    return gaps_close(bytes, size, (struct gap){ZIPLIST_HEADER_SIZE + first, count},
                      (struct gap){ZIPLIST_HEADER_SIZE + list.count + first * width, count * width});
}
