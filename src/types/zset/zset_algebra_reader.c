/* Reads a set or a sorted set a batch at a time. */
#include "base/require.h"
#include "base/work.h"
#include "types/zset/zset_algebra_internal.h"

enum {
    READ_WORK = 3,
    HASHED_PER_COPIED = 3 /* the time of hashing bytes over that of copying them */
};

void reader_start(struct input_reader *reader, const struct zset_input *input, uint64_t from, uint64_t to,
                  struct job *job)
{
    reader->input = input;
    reader->job = job;
    reader->left = to - from;
    if (is_sorted_set(input))
        zset_iterate(&reader->sorted, &input->value, from, ZSET_ASCENDING);
    else
        set_iterate_from(&reader->plain, &input->value, from);
}

/* Stops at the end of a leaf. */
static void read_sorted(struct input_reader *reader)
{
    double scores[TEXT_BATCH];
    REQUIRE(zset_read(&reader->sorted, reader->left, &reader->texts, scores));
    const struct series members = reader->sorted.members;
    struct column_position at = reader->sorted.at;
    for (size_t i = reader->texts.count; i-- > 0;) {
        struct draft_entry *entry = &reader->batch.entries[i];
        entry->score = scores[i];
        series_retreat(&members, &at);
        if (series_is_reference(&members, at))
            draft_point_at(entry, DRAFT_LONG_TEXT, reader->texts.texts[i]);
        else
            draft_copy_item(entry, &members, at, &reader->items[i]);
    }
}

static void read_plain(struct input_reader *reader)
{
    struct text_batch *texts = &reader->texts;
    texts->count = MIN(reader->left, TEXT_BATCH);
    for (size_t i = 0; i < texts->count; i++) {
        struct set_entry read;
        REQUIRE(set_next(&reader->plain, &read));
        texts->texts[i] = read.member;
        if (read.member.size <= TEXT_MAX_SIZE) {
            texts->texts[i].data = texts->rooms[i].bytes;
            short_copy(texts->rooms[i].bytes, read.member);
        }
    }
    for (size_t i = 0; i < texts->count; i++) {
        reader->batch.entries[i].score = 1;
        draft_set_text(&reader->batch.entries[i], texts->texts[i], &reader->items[i]);
    }
}

/* Each step goes through the whole batch, so that none waits for bytes that the one before has just stored.
 */
bool reader_next(struct input_reader *reader)
{
    _Static_assert((int)TEXT_BATCH <= (int)ZSET_BATCH, "the texts fit a batch");
    if (reader->left == 0)
        return false;
    (is_sorted_set(reader->input) ? read_sorted : read_plain)(reader);
    size_t count = reader->batch.count = reader->texts.count;
    const struct heap *heap = reader->input->value.space->heap;
    for (size_t i = 0; i < count; i++) {
        struct slice text = reader->texts.texts[i];
        reader->batch.entries[i].hash = member_hash(heap, text);
        job_spend(reader->job, READ_WORK + HASHED_PER_COPIED * work_of_bytes(text.size));
    }
    reader->left -= count;
    return true;
}

void reader_weigh(struct input_reader *reader, enum zset_aggregate aggregate)
{
    struct member_batch *batch = &reader->batch;
    for (size_t i = 0; i < batch->count; i++)
        batch->entries[i].score = number_or_zero(weighted(aggregate, reader->input, batch->entries[i].score));
}

uint64_t reading_work(const struct zset_input *input)
{
    uint64_t count = value_count(&input->value);
    return is_sorted_set(input) ? zset_work(&input->value, count) : set_work(&input->value, count);
}
