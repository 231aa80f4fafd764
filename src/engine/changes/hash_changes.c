#include "engine/changes/hash_changes.h"

#include "base/work.h"
#include "engine/changes/edit.h"
#include "engine/changes/replays_internal.h"
#include "types/elements.h"
#include "types/hash/hash.h"

static bool set_field(struct edit *edit, struct slice field, struct slice value)
{
    edit_log_bytes(edit, field);
    edit_log_bytes(edit, value);
    return hash_set(&edit->value, field, value);
}

enum status engine_hash_set(struct transaction *transaction, struct slice key, const struct slice *pairs,
                            size_t pair_count, uint64_t *added)
{
    struct edit edit;
    enum status status = edit_open(&edit, transaction, key, VALUE_HASH, OP_HSET);
    if (status != STATUS_OK)
        return status;
    *added = 0;
    for (const struct slice *pair = pairs; pair < pairs + 2 * pair_count; pair += 2) {
        if (set_field(&edit, pair[0], pair[1]))
            ++*added;
        else
            edit_forget_member(&edit, pair[0]);
        job_spend(transaction->job, HASH_FIELD_WORK + work_of_bytes(pair[0].size + pair[1].size));
    }
    edit_close(&edit);
    return STATUS_OK;
}

enum status engine_hash_update(struct transaction *transaction, struct slice key, struct slice field,
                               struct slice value)
{
    struct edit edit;
    enum status status = edit_open(&edit, transaction, key, VALUE_HASH, OP_HUPDATE);
    if (status != STATUS_OK)
        return status;
    set_field(&edit, field, value);
    edit_close(&edit);
    return STATUS_OK;
}

enum status engine_hash_remove(struct transaction *transaction, struct slice key, const struct slice *fields,
                               size_t count, uint64_t *removed)
{
    *removed = 0;
    struct edit edit;
    enum status status = edit_open(&edit, transaction, key, VALUE_HASH, OP_HDEL);
    if (status != STATUS_OK)
        return status;
    for (size_t i = 0; i < count; i++) {
        collection_prefetch_ahead(&edit.value, fields, count, i);
        if (hash_remove(&edit.value, fields[i])) {
            edit_log_bytes(&edit, fields[i]);
            edit_forget_member(&edit, fields[i]);
            ++*removed;
        }
        job_spend(transaction->job, HASH_FIELD_WORK + work_of_bytes(fields[i].size));
    }
    edit_close(&edit);
    return STATUS_OK;
}

enum status replay_hash_set(struct transaction *transaction, struct change *change)
{
    size_t count;
    uint64_t added;
    const struct slice *pairs = change_all_bytes(transaction, change, &count);
    return engine_hash_set(transaction, change->key, pairs, count / 2, &added);
}

enum status replay_hash_update(struct transaction *transaction, struct change *change)
{
    struct slice field = change_bytes(change);
    return engine_hash_update(transaction, change->key, field, change_bytes(change));
}

enum status replay_hash_remove(struct transaction *transaction, struct change *change)
{
    size_t count;
    uint64_t removed;
    const struct slice *fields = change_all_bytes(transaction, change, &count);
    return engine_hash_remove(transaction, change->key, fields, count, &removed);
}
