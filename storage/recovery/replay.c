#include "storage/recovery/replay.h"

#include "base/memory.h"

enum {
    RECORDS_PER_PROGRESS = 1024
};

bool moment_excludes(struct moment moment, uint64_t lsn, int64_t time_us)
{
    return lsn > moment.lsn || time_us > moment.time_us;
}

const struct snapshot *snapshot_at(const struct snapshot_list *list, struct moment moment)
{
    for (size_t i = list->count; i-- > 0;) {
        const struct snapshot *snapshot = &list->items[i];
        if (!moment_excludes(moment, snapshot->lsn, snapshot->time_us))
            return snapshot;
    }
    return NULL;
}

enum status replay_snapshot(struct replay *replay, const struct snapshot_list *list, struct blob_source blobs,
                            const struct store_consumer *consumer, unsigned thread_limit, struct error *error)
{
    for (;; replay->snapshot--) {
        memory_free(replay->facts);
        replay->facts = memory_zeroed(replay->snapshot->chunk_count + 1, sizeof *replay->facts);
        enum status status =
            snapshot_load(blobs, replay->snapshot, consumer, thread_limit, replay->facts, error);
        if (status != STATUS_DAMAGED || replay->snapshot == list->items)
            return status;
        if (!replay->healed)
            replay->damage = *error;
        replay->healed = true;
    }
}

enum status replay_records(struct replay *replay, struct record_source records, struct moment until,
                           const struct store_consumer *consumer, struct error *error)
{
    uint64_t first_lsn = replay->snapshot->lsn;
    replay->reached = (struct moment){first_lsn, replay->snapshot->time_us};
    while (replay->reached.lsn < until.lsn) {
        struct log_record record;
        enum status status = records.next(records.context, &record, error);
        if (status != STATUS_OK)
            return status == STATUS_NOT_FOUND ? STATUS_OK : status;
        if (moment_excludes(until, record.lsn, record.time_us))
            break;
        if (consumer->progress && record.lsn % RECORDS_PER_PROGRESS == 0)
            consumer->progress(consumer->context, records.stage, record.lsn - first_lsn,
                               MAX(records.last_lsn, record.lsn) - first_lsn);
        status = consumer->record(consumer->context, &record, error);
        if (status != STATUS_OK)
            return records.blame(records.context, &record, status, error);
        replay->reached = (struct moment){record.lsn, record.time_us};
    }
    return STATUS_OK;
}
