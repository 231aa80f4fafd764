#include "engine/replica/timeline_history.h"

#include "storage/control.h"

uint32_t lineage_number(const struct lineage *lineage)
{
    return lineage->count ? lineage->timelines[lineage->count - 1].number : 1;
}

void lineage_begin(struct lineage *lineage, uint64_t id, uint64_t last_lsn, bool promoted)
{
    struct timeline *timelines = lineage->timelines;
    uint32_t number = lineage_number(lineage) + promoted;
    while (lineage->count > 0 && timelines[lineage->count - 1].after_lsn > last_lsn)
        lineage->count--;
    /* Restarts with no write between them take one place. The first stays, for replicas that know no other.
     */
    if (lineage->count > 1 && timelines[lineage->count - 1].after_lsn == last_lsn)
        lineage->count--;
    if (lineage->count == TIMELINE_LIMIT)
        memmove(timelines, timelines + 1, --lineage->count * sizeof *timelines);
    timelines[lineage->count++] = (struct timeline){id, last_lsn, number};
}

void lineage_append(struct buffer *out, const struct lineage *lineage)
{
    buffer_append_byte(out, (uint8_t)lineage->count);
    for (const struct timeline *at = lineage->timelines; at < lineage->timelines + lineage->count; at++) {
        append_u64(out, at->id);
        append_u64(out, at->after_lsn);
        append_u32(out, at->number);
    }
}

bool lineage_read(struct reader *reader, struct lineage *lineage)
{
    size_t count = read_u8(reader);
    struct timeline previous = {0};
    for (lineage->count = 0; lineage->count < MIN(count, TIMELINE_LIMIT);) {
        struct timeline next = {.id = read_u64(reader)};
        next.after_lsn = read_u64(reader);
        next.number = read_u32(reader);
        if (next.after_lsn < previous.after_lsn || next.number < previous.number)
            return false;
        previous = lineage->timelines[lineage->count++] = next;
    }
    return !reader->failed && lineage->count == count;
}

static uint64_t end_of(const struct pedigree *pedigree, size_t index)
{
    const struct lineage *lineage = &pedigree->lineage;
    return MIN(pedigree->last_lsn,
               index + 1 < lineage->count ? lineage->timelines[index + 1].after_lsn : UINT64_MAX);
}

enum kinship lineage_compare(const struct pedigree *replica, const struct pedigree *primary,
                             uint64_t *shared_lsn)
{
    *shared_lsn = 0;
    if (!store_id_equal(replica->store, primary->store))
        return KIN_STRANGER;
    for (size_t ours = replica->lineage.count; ours-- > 0;) {
        for (size_t theirs = 0; theirs < primary->lineage.count; theirs++) {
            const struct timeline *common = &replica->lineage.timelines[ours];
            if (common->id != primary->lineage.timelines[theirs].id)
                continue;
            *shared_lsn = MIN(end_of(replica, ours), end_of(primary, theirs));
            if (*shared_lsn == replica->last_lsn)
                return KIN_BEHIND;
            uint32_t latest = MAX(lineage_number(&replica->lineage), lineage_number(&primary->lineage));
            return latest > common->number ? KIN_DIVERGED : KIN_ROLLED_BACK;
        }
    }
    return KIN_DIVERGED;
}
