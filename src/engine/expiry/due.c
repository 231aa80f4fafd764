#include "engine/expiry/due.h"

#include "engine/engine_internal.h"
#include "engine/keyspace/member_deadlines.h"
#include "types/zset/zset.h"

enum {
    KEY_BYTES_A_MEMBER = 16
};

uint64_t expiry_due_count(struct transaction *transaction, struct slice key)
{
    struct value deadlines = transaction_member_deadlines(transaction, key);
    return zset_count_below(&deadlines, (double)transaction->now_ms, true);
}

uint64_t expiry_masked_count(struct transaction *transaction, struct slice key)
{
    struct value masked = database_side_value(transaction_database(transaction), TABLE_MASKED, key,
                                              VALUE_HASH, &transaction->arena);
    return value_count(&masked);
}

bool expiry_ends_key(struct transaction *transaction, struct slice key, const struct entry *entry)
{
    if (deadline_has_passed(entry->info.deadline_ms, transaction->now_ms))
        return true;
    return deadline_has_passed(entry->member_due_ms, transaction->now_ms) &&
           expiry_due_count(transaction, key) >=
               value_count(&entry->info.value) + expiry_masked_count(transaction, key);
}

size_t expiry_step_size(struct slice key)
{
    return MAX(MEMBERS_A_STEP, key.size / KEY_BYTES_A_MEMBER);
}
