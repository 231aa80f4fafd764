#include "engine/changes/removals.h"

#include "engine/engine_internal.h"
#include "engine/expiry/masked_members.h"
#include "engine/keyspace/member_deadlines.h"
#include "types/elements.h"
#include "types/zset/zset.h"

bool edit_close_deleting(struct edit *edit)
{
    if (edit->existed) {
        if (edit->value.object)
            transaction_discard(edit->transaction, &edit->value);
        edit->value.type = VALUE_NONE;
        edit_log_nothing(edit);
    }
    edit_close(edit);
    return edit->existed;
}

void edit_close_removing(struct edit *edit, const struct slice *members, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        job_spend(edit->transaction->job, DEADLINE_WORK);
        collection_remove(&edit->value, members[i]);
        edit_forget_member(edit, members[i]);
        edit_log_bytes(edit, members[i]);
    }
    /* Even with no members, so that an expiry always ends with the key's next deadline up to date. */
    edit_log_nothing(edit);
    edit_member_deadlines(edit);
    edit_close(edit);
}

void edit_close_removing_until(struct edit *edit, int64_t moment_ms)
{
    struct buffer member = {0};
    masked_members_forget_until(edit->transaction, edit->key, moment_ms);
    struct value *deadlines = edit_member_deadlines(edit);
    for (uint64_t count = zset_count_below(deadlines, (double)moment_ms, true); count > 0; count--) {
        struct text_room room;
        member.size = 0;
        buffer_append(&member, zset_at(deadlines, 0, &room).member);
        collection_remove(&edit->value, buffer_slice(&member));
        zset_remove(deadlines, buffer_slice(&member));
        transaction_add_replay_cost(edit->transaction, DEADLINE_WORK);
    }
    buffer_free(&member);
    edit_log_integer(edit, moment_ms);
    edit_close(edit);
}
