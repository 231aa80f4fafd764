#include "types/zset/zset_draft_internal.h"

#include "base/memory.h"
#include "base/work.h"
#include "types/zset/zset_internal.h"

enum {
    FIRST_TEXT_SIZE = 512,
    LARGEST_TEXT_SIZE = 4 * 1024 * 1024,
    BUILD_WORK = 4, /* for each entry */
};

struct draft_text {
    struct draft_text *next;
    size_t size; /* of the whole block */
    size_t used;
};

/* The block was just resized, and has room for the entries to move by one. */
static void place_entries(struct zset_draft *draft, uint8_t *block, size_t old_offset)
{
    size_t offset = -(uintptr_t)block % sizeof *draft->entries;
    if (offset != old_offset)
        memmove(block + offset, block + old_offset, draft->count * sizeof *draft->entries);
    draft->block = block;
    draft->entries = (void *)(block + offset);
}

static size_t offset_of_entries(const struct zset_draft *draft)
{
    return (uintptr_t)draft->entries - (uintptr_t)draft->block;
}

void zset_draft_reserve(struct zset_draft *draft, size_t capacity)
{
    if (capacity <= draft->capacity)
        return;
    size_t offset = offset_of_entries(draft);
    place_entries(draft, memory_resize(draft->block, (capacity + 1) * sizeof *draft->entries), offset);
    draft->capacity = capacity;
}

void zset_draft_make_room(struct zset_draft *draft, size_t more)
{
    if (draft->count + more <= draft->capacity)
        return;
    size_t offset = offset_of_entries(draft), room = draft->capacity;
    place_entries(draft, memory_grow(draft->block, &room, draft->count + more + 1, sizeof *draft->entries),
                  offset);
    draft->capacity = room - 1;
}

void zset_draft_keep(struct zset_draft *draft, struct draft_entry *entry)
{
    struct slice member = draft_bytes(entry);
    struct draft_text *text = draft->texts;
    if (!text || member.size > text->size - text->used) {
        size_t size = text ? MIN(2 * text->size, LARGEST_TEXT_SIZE) : FIRST_TEXT_SIZE;
        size = MAX(size, sizeof *text + member.size);
        text = memory_allocate(size);
        *text = (struct draft_text){draft->texts, size, sizeof *text};
        draft->texts = text;
    }
    uint8_t *copy = (uint8_t *)text + text->used;
    text->used += member.size;
    slice_copy(copy, member);
    draft_point_at(entry, entry->size, slice_of(copy, member.size));
}

void zset_draft_absorb(struct zset_draft *draft, struct zset_draft *other)
{
    if (other->count) {
        zset_draft_make_room(draft, other->count);
        job_populate(draft->job, draft->entries + draft->count, other->count * sizeof *other->entries);
        job_copy(draft->job, draft->entries + draft->count, other->entries,
                 other->count * sizeof *other->entries);
        draft->count += other->count;
    }
    while (other->texts) {
        struct draft_text *text = other->texts;
        other->texts = text->next;
        text->next = draft->texts;
        draft->texts = text;
    }
    zset_draft_free(other);
}

void zset_draft_read(const struct zset_draft *draft, size_t rank, struct text_batch *members, double *scores)
{
    size_t count = MIN(draft->count - rank, TEXT_BATCH);
    bool ends_long = false;
    for (members->count = 0; members->count < count && !ends_long; members->count++) {
        const struct draft_entry *entry = zset_draft_at(draft, rank + members->count);
        members->texts[members->count] = draft_bytes(entry);
        scores[members->count] = entry->score;
        ends_long = draft_is_long(entry);
    }
    quick_unpack_items(members->texts, members->count - ends_long, members->rooms);
}

static bool stays_flat(const struct zset_draft *draft, const struct value_space *space)
{
    size_t count = draft->count, size = 0;
    /* A member that lies in its entry is no longer than an id, which mostly settles it without unpacking. */
    bool settled = zset_stays_flat(space, count, LONGEST_ID, count * LONGEST_ID);
    for (size_t i = 0; settled && i < count; i++)
        settled = !draft_is_outside(&draft->entries[i]);
    for (size_t i = 0; !settled && i < count; i++) {
        struct text_room room;
        size_t member_size = draft_text(&draft->entries[i], &room).size;
        size += member_size;
        if (!zset_stays_flat(space, count, member_size, size))
            return false;
    }
    return true;
}

static void build_flat(const struct zset_draft *draft, struct value *zset)
{
    struct ziplist_entries entries = ziplist_entries_create(draft->count, 0);
    for (size_t rank = 0; rank < draft->count; rank++) {
        const struct draft_entry *entry = zset_draft_at(draft, rank);
        entries.keys[rank] = score_key(entry->score);
        entries.items[rank] = draft_bytes(entry);
        entries.tags[rank] = (uint8_t)entry->hash;
    }
    zset_make_flat(zset, entries);
    ziplist_entries_free(entries);
}

struct leaves {
    struct buffer images;
    size_t count; /* of their members */
};

struct building {
    const struct zset_draft *draft;
    struct skiplist_builder whole;
    struct leaves *parts;
    size_t part_count;
};

static size_t first_rank_of(const struct building *building, size_t part)
{
    return part_start(building->draft->count, building->part_count, part);
}

/* The builder of a part stops at a long member. Returns how many it added. */
static size_t add_entries(struct skiplist_builder *builder, const struct zset_draft *draft, size_t from,
                          size_t to)
{
    for (size_t rank = from; rank < to; rank++) {
        const struct draft_entry *entry = zset_draft_at(draft, rank);
        if (!draft_is_long(entry))
            skiplist_builder_add(builder, draft_bytes(entry), entry->hash, score_key(entry->score));
        else if (!builder->images)
            skiplist_builder_add_long(builder, draft_bytes(entry), entry->hash, score_key(entry->score));
        else
            return rank - from;
    }
    return to - from;
}

static void make_leaves(void *context, size_t part, struct job *job)
{
    struct building *building = context;
    struct leaves *leaves = &building->parts[part];
    size_t from = first_rank_of(building, part);
    struct skiplist_builder builder;
    skiplist_build_part(&builder, &building->whole, from, &leaves->images, job);
    leaves->count = add_entries(&builder, building->draft, from, first_rank_of(building, part + 1));
    skiplist_builder_finish(&builder);
}

/* A long member needs a page of the heap at once, so the job adds the rest of a part that has met one. */
static bool collect_leaves(void *context, size_t part)
{
    struct building *building = context;
    struct leaves *leaves = &building->parts[part];
    skiplist_builder_add_part(&building->whole, &leaves->images, leaves->count);
    buffer_free(&leaves->images);
    add_entries(&building->whole, building->draft, building->whole.count, first_rank_of(building, part + 1));
    return true;
}

static void build_skiplist(struct zset_draft *draft, struct value *zset)
{
    struct zset_object *large = zset_object_create(zset->space->heap);
    struct building building;
    building.draft = draft;
    building.part_count = draft_part_count(draft->job, draft->count * BUILD_WORK);
    skiplist_build(&building.whole, &large->list, draft->count, zset_draft_scratch(draft), draft->job);
    building.whole.has_only_tags = draft->has_only_tags;
    if (building.part_count) {
        building.parts = memory_zeroed(building.part_count, sizeof *building.parts);
        job_split(draft->job, building.part_count, make_leaves, collect_leaves, &building);
        memory_free(building.parts);
    } else {
        add_entries(&building.whole, draft, 0, draft->count);
    }
    skiplist_builder_finish(&building.whole);
    value_set_object(zset, ZSET_SKIPLIST, &large->object);
}

struct value zset_draft_build(struct zset_draft *draft, struct value_space *space)
{
    struct value zset = value_empty(space, VALUE_ZSET);
    if (!stays_flat(draft, space))
        build_skiplist(draft, &zset);
    else if (draft->count > 0)
        build_flat(draft, &zset);
    return zset;
}

void zset_draft_free(struct zset_draft *draft)
{
    memory_free(draft->block);
    memory_free(draft->scratch);
    for (struct draft_text *text = draft->texts, *next; text; text = next) {
        next = text->next;
        memory_free(text);
    }
    *draft = (struct zset_draft){.job = draft->job};
}
