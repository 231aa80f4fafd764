#include "engine/replica/timeline_history.h"

#include "storage/common/control.h"

uint32_t timeline_history_number(const struct timeline_history *timeline_history)
{
    return timeline_history->count ? timeline_history->timelines[timeline_history->count - 1].number : 1;
}

uint64_t timeline_history_promoted_lsn(const struct timeline_history *timeline_history)
{
    for (size_t i = 0; i < timeline_history->count; i++)
        if (timeline_history->timelines[i].number == timeline_history_number(timeline_history))
            return timeline_history->timelines[i].after_lsn;
    return 0;
}

void timeline_history_forget_oldest(struct timeline_history *timeline_history)
{
    struct timeline *timelines = timeline_history->timelines;
    memmove(timelines, timelines + 1, --timeline_history->count * sizeof *timelines);
}

void timeline_history_begin(struct timeline_history *timeline_history, uint64_t id, uint64_t last_lsn,
                            uint32_t raise)
{
    struct timeline *timelines = timeline_history->timelines;
    uint32_t number = timeline_history_number(timeline_history) + raise;
    while (timeline_history->count > 0 && timelines[timeline_history->count - 1].after_lsn > last_lsn)
        timeline_history->count--;
    /* Restarts with no write between them take one place. The first stays, for replicas that know no other.
     */
    if (timeline_history->count > 1 && timelines[timeline_history->count - 1].after_lsn == last_lsn)
        timeline_history->count--;
    if (timeline_history->count == TIMELINE_LIMIT)
        timeline_history_forget_oldest(timeline_history);
    timelines[timeline_history->count++] = (struct timeline){id, last_lsn, number};
}

void timeline_history_append(struct buffer *out, const struct timeline_history *timeline_history)
{
    buffer_append_byte(out, (uint8_t)timeline_history->count);
    for (const struct timeline *at = timeline_history->timelines;
         at < timeline_history->timelines + timeline_history->count; at++) {
        append_u64(out, at->id);
        append_u64(out, at->after_lsn);
        append_u32(out, at->number);
    }
}

bool timeline_history_read(struct reader *reader, struct timeline_history *timeline_history)
{
    size_t count = read_u8(reader);
    struct timeline previous = {0};
    for (timeline_history->count = 0; timeline_history->count < MIN(count, TIMELINE_LIMIT);) {
        struct timeline next = {.id = read_u64(reader)};
        next.after_lsn = read_u64(reader);
        next.number = read_u32(reader);
        if (next.after_lsn < previous.after_lsn || next.number < previous.number)
            return false;
        previous = timeline_history->timelines[timeline_history->count++] = next;
    }
    return !reader->failed && timeline_history->count == count;
}

static uint32_t number_reached(const struct log_identity *log)
{
    uint32_t number = 0;
    for (size_t i = 0; i < log->timeline_history.count; i++)
        if (log->timeline_history.timelines[i].after_lsn <= log->last_lsn)
            number = log->timeline_history.timelines[i].number;
    return number;
}

bool log_is_ahead(const struct log_identity *log, const struct log_identity *other)
{
    uint32_t number = number_reached(log), other_number = number_reached(other);
    return number != other_number ? number > other_number : log->last_lsn > other->last_lsn;
}

static uint64_t end_of(const struct log_identity *log_identity, size_t index)
{
    const struct timeline_history *timeline_history = &log_identity->timeline_history;
    return MIN(log_identity->last_lsn, index + 1 < timeline_history->count
                                           ? timeline_history->timelines[index + 1].after_lsn
                                           : UINT64_MAX);
}

enum log_relation timeline_history_compare(const struct log_identity *replica,
                                           const struct log_identity *primary, uint64_t *shared_lsn)
{
    *shared_lsn = 0;
    if (!store_id_equal(replica->store, primary->store))
        return LOG_STRANGER;
    for (size_t ours = replica->timeline_history.count; ours-- > 0;) {
        for (size_t theirs = 0; theirs < primary->timeline_history.count; theirs++) {
            const struct timeline *common = &replica->timeline_history.timelines[ours];
            if (common->id != primary->timeline_history.timelines[theirs].id)
                continue;
            *shared_lsn = MIN(end_of(replica, ours), end_of(primary, theirs));
            if (*shared_lsn == replica->last_lsn)
                return LOG_BEHIND;
            uint32_t latest = MAX(timeline_history_number(&replica->timeline_history),
                                  timeline_history_number(&primary->timeline_history));
            return latest > common->number ? LOG_DIVERGED : LOG_ROLLED_BACK;
        }
    }
    return LOG_DIVERGED;
}
