/* Makes a sorted set of a list of members and scores, through a draft. */
#include "types/element_list.h"
#include "types/zset/zset_draft_internal.h"
#include "types/zset/zset_internal.h"

enum {
    ENTRY_WORK = 8,
    SLOTS_AN_ENTRY = 4
};

/* Its scratch serves as a table of the entries' numbers, by their hashes. */
static bool has_distinct_members(struct zset_draft *draft)
{
    uint32_t *slots = (void *)zset_draft_scratch(draft);
    size_t slot_count = SLOTS_AN_ENTRY * draft->count;
    job_zero(draft->job, slots, slot_count * sizeof *slots);
    for (size_t i = 0; i < draft->count; i++, job_spend(draft->job, 1)) {
        const struct draft_entry *entry = &draft->entries[i];
        size_t at = entry->hash * slot_count >> 32;
        for (; slots[at]; at = at + 1 < slot_count ? at + 1 : 0)
            if (draft_same_member(entry, &draft->entries[slots[at] - 1]))
                return false;
        slots[at] = (uint32_t)i + 1;
    }
    return true;
}

bool zset_fill(struct value *empty, struct slice list, size_t count, struct job *job)
{
    struct zset_draft draft = {.job = job};
    zset_draft_reserve(&draft, count);
    bool is_in_order = true;
    for (size_t i = 0; i < count; i++) {
        struct element element;
        element_list_take(&list, PAYLOAD_SCORE, &element);
        struct draft_entry entry = {.score = element.score + 0.0, /* which turns -0 into 0 */
                                    .hash = member_hash(empty->space->heap, element.bytes)};
        struct text_room room;
        draft_set_text(&entry, element.bytes, &room);
        is_in_order &= i == 0 || draft.entries[i - 1].score < entry.score;
        zset_draft_add(&draft, &entry);
        job_spend(job, ENTRY_WORK + work_of_bytes(element.bytes.size));
    }
    bool are_distinct = has_distinct_members(&draft);
    if (are_distinct && !is_in_order)
        zset_draft_sort(&draft);
    if (are_distinct)
        *empty = zset_draft_build(&draft, empty->space);
    zset_draft_free(&draft);
    return are_distinct;
}
