/* Reads a set or a sorted set a batch at a time. */
#include "base/work.h"
#include "types/zset/zset_algebra_internal.h"

enum {
    HASHED_PER_COPIED = 3 /* the time of hashing bytes over that of copying them */
};

void reader_start(struct input_reader *reader, const struct zset_input *input, uint64_t from, uint64_t to,
                  struct job *job)
{
    reader->input = input;
    reader->job = job;
    reader->left = to - from;
    reader->batch.is_fleeting = !is_sorted_set(input);
    if (is_sorted_set(input))
        zset_iterate(&reader->sorted, &input->value, from, ZSET_ASCENDING);
    else
        set_iterate_from(&reader->plain, &input->value, from);
}

static bool read_entry(struct input_reader *reader, struct set_entry *room, struct zset_entry *entry)
{
    if (is_sorted_set(reader->input))
        return zset_next(&reader->sorted, entry);
    if (!set_next(&reader->plain, room))
        return false;
    *entry = (struct zset_entry){room->member, 1};
    return true;
}

bool reader_next(struct input_reader *reader)
{
    struct member_batch *batch = &reader->batch;
    size_t count = 0;
    size_t wanted = MIN(reader->left, ZSET_BATCH);
    for (struct zset_entry entry; count < wanted && read_entry(reader, &reader->rooms[count], &entry);
         count++) {
        batch->members[count] = entry.member;
        batch->hashes[count] = member_hash(reader->input->value.space->heap, entry.member);
        batch->scores[count] = entry.score;
        job_spend(reader->job, 1 + HASHED_PER_COPIED * work_of_bytes(entry.member.size));
    }
    reader->left -= count;
    batch->count = count;
    return count > 0;
}

void reader_weigh(struct input_reader *reader, enum zset_aggregate aggregate)
{
    struct member_batch *batch = &reader->batch;
    for (size_t i = 0; i < batch->count; i++)
        batch->scores[i] = number_or_zero(weighted(aggregate, reader->input, batch->scores[i]));
}

uint64_t reading_work(const struct zset_input *input)
{
    uint64_t count = value_count(&input->value);
    return is_sorted_set(input) ? zset_work(&input->value, count) : set_work(&input->value, count);
}
