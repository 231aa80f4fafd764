/* Reads a set or a sorted set a batch at a time. */
#include "base/require.h"
#include "base/work.h"
#include "types/zset/zset_algebra_internal.h"

enum {
    READ_WORK = 1,
    HASH_WORK = 2,
    HASHED_PER_COPIED = 3, /* the time of hashing bytes over that of copying them */
    ITEM_FIELD_SIZE = offsetof(struct draft_entry, hash),
};

void reader_start(struct input_reader *reader, const struct zset_input *input, enum hashing hashing,
                  uint64_t from, uint64_t to, struct job *job)
{
    reader->input = input;
    reader->hashing = hashing;
    reader->packs_late = false;
    reader->job = job;
    reader->left = to - from;
    if (is_sorted_set(input))
        zset_iterate(&reader->sorted, &input->value, from, ZSET_ASCENDING);
    else
        set_iterate_from(&reader->plain, &input->value, from);
}

/* The bytes of an entry and its size, in registers. */
struct item_field {
    uint64_t front __attribute__((vector_size(16)));
    uint32_t back;
};

static inline struct item_field field_load(const void *bytes)
{
    struct item_field field;
    memcpy(&field.front, bytes, sizeof field.front);
    field.back = load_u32((const uint8_t *)bytes + sizeof field.front);
    return field;
}

/* Has all bits of the first `size` bytes set. */
static inline struct item_field field_mask(size_t size)
{
    static const uint8_t ones[DRAFT_INLINE_ITEM + ITEM_FIELD_SIZE] = {[0 ... DRAFT_INLINE_ITEM - 1] =
                                                                          UINT8_MAX};
    return field_load(ones + DRAFT_INLINE_ITEM - size);
}

/* Loads a whole field from where the item would begin if the prefix lay before its cell, and puts that there.
 */
static inline void join_item(struct draft_entry *entry, const uint8_t *start, size_t size,
                             struct item_field prefix, struct item_field prefix_mask)
{
    struct item_field field = field_load(start), mask = field_mask(size);
    field.front = (field.front & mask.front & ~prefix_mask.front) | prefix.front;
    field.back = (field.back & mask.back & ~prefix_mask.back) | prefix.back | (uint32_t)size << 24;
    memcpy(entry, &field.front, sizeof field.front);
    store_u32((uint8_t *)entry + sizeof field.front, field.back);
}

/* A long member ends the batch, as it may be of any size. */
static void read_column(struct input_reader *reader, const struct series *members,
                        struct column_position *place)
{
    const struct column column = members->column;
    size_t shared = column.shape.prefix_size, count = reader->batch.count;
    uint8_t padded[ITEM_FIELD_SIZE] = {0};
    short_copy(padded, slice_of(column.prefix, MIN(shared, DRAFT_INLINE_ITEM)));
    const struct item_field prefix = field_load(padded), mask = field_mask(MIN(shared, DRAFT_INLINE_ITEM));
    const uint8_t *end = members->end;
    size_t first = place->index, offset = place->offset;
    for (size_t i = 0; i < count; i++) {
        struct draft_entry *entry = &reader->batch.entries[i];
        struct column_position at = {first + i, offset};
        struct slice cell = column_cell(&column, at);
        offset += cell.size;
        const uint8_t *start = cell.data - shared;
        if (!shared && item_is_reference(cell)) {
            draft_point_at(entry, DRAFT_LONG_TEXT, overflow_bytes(reader->sorted.heap, reference_id(cell)));
            entry->hash = ziplist_hash(members, reader->sorted.heap, at);
            reader->batch.count = count = i + 1;
        } else if (shared + cell.size <= DRAFT_INLINE_ITEM && end - start >= ITEM_FIELD_SIZE) {
            join_item(entry, start, shared + cell.size, prefix, mask);
        } else {
            draft_set_item(entry, series_item(members, at, &reader->items[i]));
        }
    }
    *place = (struct column_position){first + count, offset};
}

static void read_integers(struct member_batch *batch, const struct series *members,
                          struct column_position *at)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct draft_entry *entry = &batch->entries[i];
        memset(entry, 0, ITEM_FIELD_SIZE);
        entry->size = (uint8_t)quick_pack_integer(series_integer(members, at->index + i), entry->bytes).size;
    }
    *at = series_seek(members, at->index + batch->count);
}

/* Stops at the end of a leaf. Of each hash it sets only the tag, unless the member is long. */
static void read_sorted(struct input_reader *reader)
{
    struct zset_iterator *iterator = &reader->sorted;
    REQUIRE(zset_has_next(iterator));
    const struct ziplist block = iterator->block;
    struct member_batch *batch = &reader->batch;
    struct column_position start = iterator->at;
    size_t count = batch->count = MIN(MIN(reader->left, TEXT_BATCH), block.count - start.index);
    for (size_t i = 0; i < count; i++) {
        batch->entries[i].hash = block.tags[start.index + i];
        batch->entries[i].score = ziplist_score(&block, start.index + i);
    }
    if (iterator->members.form == SERIES_INTEGERS)
        read_integers(batch, &iterator->members, &iterator->at);
    else
        read_column(reader, &iterator->members, &iterator->at);
    if (reader->hashing == MEMBER_HASHES)
        series_read(&iterator->members, iterator->heap, &start, false, batch->count, &reader->texts);
}

void reader_pack(struct input_reader *reader)
{
    for (size_t i = 0; !is_sorted_set(reader->input) && i < reader->batch.count; i++)
        draft_set_text(&reader->batch.entries[i], draft_bytes(&reader->batch.entries[i]), &reader->items[i]);
}

static void read_plain(struct input_reader *reader)
{
    struct text_batch *texts = &reader->texts;
    REQUIRE(set_read(&reader->plain, texts));
    reader->batch.count = texts->count = MIN(reader->left, texts->count);
    for (size_t i = 0; i < texts->count; i++) {
        reader->batch.entries[i].score = 1;
        draft_point_at(&reader->batch.entries[i], DRAFT_LONG_TEXT, texts->texts[i]);
    }
    if (!reader->packs_late)
        reader_pack(reader);
}

static void hash_members(struct input_reader *reader, const struct heap *heap)
{
    for (size_t i = 0; i < reader->batch.count; i++) {
        struct slice text = reader->texts.texts[i];
        if (!draft_is_long(&reader->batch.entries[i]) || !is_sorted_set(reader->input))
            reader->batch.entries[i].hash = member_hash(heap, text);
        job_spend(reader->job, HASH_WORK + HASHED_PER_COPIED * work_of_bytes(text.size));
    }
}

static void hash_items(struct input_reader *reader, const struct heap *heap)
{
    /* The digits of pi keep even a key of zeros from making a factor 0. */
    const uint64_t keys[] = {heap->hash_key.words[0] ^ 0x243f6a8885a308d3,
                             heap->hash_key.words[1] ^ 0x13198a2e03707344, 0xa4093822299f31d1};
    size_t outside_size = 0;
    for (size_t i = 0, count = reader->batch.count; i < count; i++) {
        struct draft_entry *entry = &reader->batch.entries[i];
        uint64_t hash = entry->hash;
        if (!draft_is_outside(entry)) {
            struct item_field field = field_load(entry);
            hash = hash_fold(hash_fold(field.front[0] ^ keys[0], field.front[1] ^ keys[1]) ^ field.back,
                             keys[2]);
        } else {
            outside_size += draft_bytes(entry).size;
            if (!draft_is_long(entry))
                hash = hash_bytes(&heap->hash_key, draft_bytes(entry));
        }
        entry->hash = ((uint32_t)hash & ~(uint32_t)UINT8_MAX) | (uint8_t)entry->hash;
    }
    job_spend(reader->job, HASHED_PER_COPIED * work_of_bytes(outside_size));
}

/* Each step goes through the whole batch, so that none waits for bytes that the one before has just stored.
 */
bool reader_next(struct input_reader *reader)
{
    _Static_assert((int)TEXT_BATCH <= (int)ZSET_BATCH, "the texts fit a batch");
    if (reader->left == 0)
        return false;
    bool is_sorted = is_sorted_set(reader->input);
    (is_sorted ? read_sorted : read_plain)(reader);
    const struct heap *heap = reader->input->value.space->heap;
    if (!is_sorted || reader->hashing == MEMBER_HASHES)
        hash_members(reader, heap);
    if (reader->hashing == ITEM_HASHES)
        hash_items(reader, heap);
    job_spend(reader->job, reader->batch.count * READ_WORK);
    reader->left -= reader->batch.count;
    return true;
}

void reader_weigh(struct input_reader *reader, enum zset_aggregate aggregate)
{
    struct member_batch *batch = &reader->batch;
    if (reader->input->weight == 1 && aggregate != AGGREGATE_COUNT)
        return;
    for (size_t i = 0; i < batch->count; i++)
        batch->entries[i].score = number_or_zero(weighted(aggregate, reader->input, batch->entries[i].score));
}

uint64_t reading_work(const struct zset_input *input)
{
    uint64_t count = value_count(&input->value);
    return is_sorted_set(input) ? zset_work(&input->value, count) : set_work(&input->value, count);
}
