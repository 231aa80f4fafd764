#include "engine/changes/zset_changes.h"

#include "base/require.h"
#include "base/work.h"
#include "engine/changes/edit.h"
#include "engine/changes/replays_internal.h"

#include <math.h>

enum {
    /* A removal of no more than this is logged by name, so that the log shows who left. */
    MAX_NAMED_COUNT = 128,
    MAX_NAMED_SIZE = 16 * 1024
};

/* Whether the flags let a member, found or not, take the score. */
static bool is_accepted(unsigned flags, const struct zset_spot *spot, double score)
{
    if (!spot->found)
        return !(flags & ZADD_ONLY_EXISTING);
    return !(flags & ZADD_ONLY_NEW) && !(flags & ZADD_ONLY_GREATER && score <= spot->score) &&
           !(flags & ZADD_ONLY_LESS && score >= spot->score);
}

static enum status add_entry(struct edit *edit, struct zset_entry entry, uint32_t hash, unsigned flags,
                             struct zadd_outcome *outcome)
{
    struct zset_spot spot = zset_find_hashed(&edit->value, entry.member, hash);
    double score = spot.found && flags & ZADD_INCREMENT ? spot.score + entry.score : entry.score;
    if (!is_accepted(flags, &spot, score))
        return STATUS_OK;
    if (isnan(score))
        return STATUS_INVALID;
    outcome->accepted = true;
    outcome->score = score;
    if (spot.found && spot.score == score)
        return STATUS_OK;
    outcome->added += !spot.found;
    outcome->updated += spot.found;
    zset_put(&edit->value, &spot, entry.member, score);
    edit_log_double(edit, score);
    edit_log_bytes(edit, entry.member);
    return STATUS_OK;
}

enum status engine_zset_add(struct transaction *transaction, struct slice key,
                            const struct zset_entry *entries, size_t count, unsigned flags,
                            struct zadd_outcome *outcome)
{
    *outcome = (struct zadd_outcome){0};
    struct edit edit;
    enum status status = edit_open(&edit, transaction, key, VALUE_ZSET, OP_ZADD);
    if (status != STATUS_OK)
        return status;
    for (size_t done = 0; done < count; done += ZSET_BATCH) {
        size_t batch = MIN(ZSET_BATCH, count - done);
        uint32_t hashes[ZSET_BATCH];
        double scores[ZSET_BATCH];
        for (size_t i = 0; i < batch; i++) {
            hashes[i] = member_hash(transaction->space->heap, entries[done + i].member);
            scores[i] = entries[done + i].score;
            job_spend(transaction->job, 1 + work_of_bytes(entries[done + i].member.size));
        }
        if (batch > 1) {
            zset_prefetch_hashes(&edit.value, hashes, batch);
            zset_prefetch_scores(&edit.value, scores, batch);
        }
        for (size_t i = 0; status == STATUS_OK && i < batch; i++) {
            status = add_entry(&edit, entries[done + i], hashes[i], flags, outcome);
            job_spend(transaction->job, ZSET_CHANGE_WORK);
        }
    }
    edit_close(&edit);
    return status;
}

enum status engine_zset_remove(struct transaction *transaction, struct slice key, const struct slice *members,
                               size_t count, uint64_t *removed)
{
    *removed = 0;
    struct edit edit;
    enum status status = edit_open(&edit, transaction, key, VALUE_ZSET, OP_ZREM);
    if (status != STATUS_OK)
        return status;
    for (size_t i = 0; i < count; i++) {
        if (i % ZSET_BATCH == 0 && count > 1)
            value_prefetch(&edit.value, members + i, MIN(ZSET_BATCH, count - i));
        if (zset_remove(&edit.value, members[i])) {
            edit_forget_member(&edit, members[i]);
            edit_log_bytes(&edit, members[i]);
            ++*removed;
        }
        job_spend(transaction->job, ZSET_CHANGE_WORK + work_of_bytes(members[i].size));
    }
    edit_close(&edit);
    return STATUS_OK;
}

static enum status read_ranks(struct transaction *transaction, struct slice key, uint64_t first,
                              uint64_t count, struct value *zset)
{
    if (transaction_read(transaction, key, VALUE_ZSET, zset) == STATUS_WRONG_TYPE)
        return STATUS_WRONG_TYPE;
    return first <= zset_count(zset) && count <= zset_count(zset) - first ? STATUS_OK : STATUS_INVALID;
}

/* The members of a removal, for the log. */
struct names {
    struct text_batch last; /* holds those of the last few that were unpacked. The others are in the arena */
    struct slice texts[MAX_NAMED_COUNT];
    uint32_t hashes[MAX_NAMED_COUNT];
};

/* False unless the log is to have their names, and has room for them. */
static bool reserve_for_names(struct transaction *transaction, const struct value *zset, uint64_t first,
                              uint64_t count, struct names *names)
{
    if (count > MAX_NAMED_COUNT)
        return false;
    size_t size = 0;
    struct zset_iterator iterator;
    struct text_batch *batch = &names->last;
    zset_iterate(&iterator, zset, first, ZSET_ASCENDING);
    for (size_t done = 0; zset_read(&iterator, count - done, batch, NULL); done += batch->count) {
        bool is_last = done + batch->count == count;
        for (size_t i = 0; i < batch->count; i++) {
            struct slice name = batch->texts[i];
            size += varint_size(name.size) + name.size;
            if (size > MAX_NAMED_SIZE)
                return false;
            bool lasts = is_last && (uintptr_t)name.data - (uintptr_t)&batch->rooms[i] < sizeof *batch->rooms;
            names->texts[done + i] = lasts ? name : arena_copy(&transaction->arena, name);
        }
    }
    zset_prepare_removal(zset, names->texts, count, names->hashes);
    return transaction_reserve(transaction, size, true) == STATUS_OK;
}

static void forget_members(struct edit *edit, uint64_t first, uint64_t count)
{
    struct zset_iterator iterator;
    zset_iterate(&iterator, &edit->value, first, ZSET_ASCENDING);
    for (struct zset_entry entry; count > 0 && zset_next(&iterator, &entry); count--) {
        edit_forget_member(edit, entry.member);
        job_spend(edit->transaction->job, ZSET_CHANGE_WORK);
    }
}

enum status engine_zset_remove_ranks(struct transaction *transaction, struct slice key, uint64_t first,
                                     uint64_t count)
{
    if (count == 0)
        return STATUS_OK;
    struct value zset;
    enum status status = read_ranks(transaction, key, first, count, &zset);
    if (status != STATUS_OK)
        return status;
    struct names names;
    bool is_named = reserve_for_names(transaction, &zset, first, count, &names);
    bool everything = count == zset_count(&zset);
    struct edit edit;
    status = edit_open(&edit, transaction, key, VALUE_ZSET, is_named ? OP_ZREM : OP_ZREMRANGE);
    if (status != STATUS_OK)
        return status;
    if (edit.has_member_deadlines && (is_named || !everything))
        forget_members(&edit, first, count);
    for (size_t i = 0; is_named && i < count; i++) {
        edit_log_bytes(&edit, names.texts[i]);
        job_spend(transaction->job, ZSET_CHANGE_WORK);
    }
    if (everything) {
        struct value nothing = value_empty(transaction->space, VALUE_ZSET);
        edit_replace(&edit, &nothing);
    } else if (is_named) {
        zset_remove_prepared(&edit.value, first, count, names.hashes);
    } else {
        zset_remove_ranks(&edit.value, first, count, transaction->job);
    }
    if (!is_named) {
        edit_log_integer(&edit, (int64_t)first);
        edit_log_integer(&edit, (int64_t)count);
        transaction_add_replay_cost(transaction, count * ZSET_CHANGE_WORK);
    }
    edit_close(&edit);
    return STATUS_OK;
}

enum status engine_zset_read_inputs(struct transaction *transaction, const struct slice *keys, size_t count,
                                    struct zset_algebra *algebra)
{
    algebra->inputs = arena_allocate(&transaction->arena, count * sizeof *algebra->inputs);
    algebra->count = count;
    for (size_t i = 0; i < count; i++) {
        struct key_info info;
        if (!transaction_find(transaction, keys[i], &info))
            info.value = value_empty(transaction->space, VALUE_ZSET);
        if (info.value.type != VALUE_ZSET && info.value.type != VALUE_SET)
            return STATUS_WRONG_TYPE;
        algebra->inputs[i] = (struct zset_input){info.value, 1};
    }
    return STATUS_OK;
}

/* A result that is logged as the operation that made it. */
struct operation {
    uint8_t op;
    struct slice destination;
    const struct slice *keys;
    const struct zset_algebra *algebra; /* NULL for a range of the one key */
    uint64_t first, count;
};

static void log_operation(struct edit *edit, const struct operation *operation)
{
    const struct zset_algebra *algebra = operation->algebra;
    if (!algebra) {
        edit_log_bytes(edit, operation->keys[0]);
        edit_log_integer(edit, (int64_t)operation->first);
        edit_log_integer(edit, (int64_t)operation->count);
        return;
    }
    bool weighted = algebra->operation != ZSET_DIFFERENCE;
    if (weighted)
        edit_log_integer(edit, algebra->aggregate);
    for (size_t i = 0; i < algebra->count; i++) {
        edit_log_bytes(edit, operation->keys[i]);
        if (weighted)
            edit_log_double(edit, algebra->inputs[i].weight);
    }
}

/* Returns whether it has found that the result is empty. */
static bool log_ahead(struct transaction *transaction, const struct operation *operation)
{
    struct edit edit;
    if (!transaction_logs_ahead(transaction))
        return false;
    bool is_empty = transaction->result_deadline_ms != NO_DEADLINE &&
                    (operation->algebra ? zset_algebra_is_empty(operation->algebra, transaction->job)
                                        : operation->count == 0);
    REQUIRE(edit_open(&edit, transaction, operation->destination, VALUE_NONE, operation->op) == STATUS_OK);
    log_operation(&edit, operation);
    edit_close_ahead(&edit, is_empty);
    return is_empty;
}

static void install(struct transaction *transaction, const struct operation *operation, struct value *result,
                    uint64_t work)
{
    struct edit edit;
    REQUIRE(edit_open(&edit, transaction, operation->destination, VALUE_NONE, operation->op) == STATUS_OK);
    if (edit.existed || zset_count(result) > 0) {
        edit_replace(&edit, result);
        log_operation(&edit, operation);
    }
    transaction_add_replay_cost(transaction, work);
    edit_close(&edit);
}

uint64_t engine_zset_store(struct transaction *transaction, struct slice destination,
                           const struct zset_algebra *algebra, const struct slice *keys)
{
    static const uint8_t ops[] = {[ZSET_UNION] = OP_ZUNIONSTORE,
                                  [ZSET_INTERSECTION] = OP_ZINTERSTORE,
                                  [ZSET_DIFFERENCE] = OP_ZDIFFSTORE};
    struct operation operation = {ops[algebra->operation], destination, keys, .algebra = algebra};
    bool is_empty = log_ahead(transaction, &operation);
    uint64_t work = zset_algebra_work(algebra);
    struct value result = value_empty(transaction->space, VALUE_ZSET);
    if (!is_empty) {
        struct zset_draft draft = zset_algebra_run(algebra, transaction->job);
        result = zset_draft_build(&draft, transaction->space);
        zset_draft_free(&draft);
    }
    uint64_t count = zset_count(&result);
    install(transaction, &operation, &result, work);
    return count;
}

enum status engine_zset_store_ranks(struct transaction *transaction, struct slice destination,
                                    struct slice source, uint64_t first, uint64_t count)
{
    struct value zset;
    enum status status = read_ranks(transaction, source, first, count, &zset);
    if (status != STATUS_OK)
        return status;
    struct operation operation = {OP_ZRANGESTORE, destination, &source, .first = first, .count = count};
    log_ahead(transaction, &operation);
    uint64_t work = zset_work(&zset, count);
    struct value result = zset_copy_ranks(&zset, first, count, transaction->job);
    install(transaction, &operation, &result, work);
    return STATUS_OK;
}

enum status replay_zset_add(struct transaction *transaction, struct change *change)
{
    size_t count = 0;
    for (struct change rest = *change; change_has_more(&rest); count++) {
        change_double(&rest);
        change_bytes(&rest);
    }
    struct zset_entry *entries = arena_allocate(&transaction->arena, count * sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        entries[i].score = change_double(change);
        entries[i].member = change_bytes(change);
    }
    return engine_zset_add(transaction, change->key, entries, count, 0, &(struct zadd_outcome){0});
}

enum status replay_zset_remove(struct transaction *transaction, struct change *change)
{
    size_t count;
    const struct slice *members = change_all_bytes(transaction, change, &count);
    return engine_zset_remove(transaction, change->key, members, count, &(uint64_t){0});
}

enum status replay_zset_remove_ranks(struct transaction *transaction, struct change *change)
{
    uint64_t first = (uint64_t)change_integer(change);
    return engine_zset_remove_ranks(transaction, change->key, first, (uint64_t)change_integer(change));
}

enum status replay_zset_store_ranks(struct transaction *transaction, struct change *change)
{
    struct slice source = change_bytes(change);
    uint64_t first = (uint64_t)change_integer(change);
    return engine_zset_store_ranks(transaction, change->key, source, first, (uint64_t)change_integer(change));
}

enum status replay_zset_weighted(struct transaction *transaction, struct change *change)
{
    int64_t aggregate = change_integer(change);
    size_t count = 0;
    for (struct change rest = *change; change_has_more(&rest); count++) {
        change_bytes(&rest);
        change_double(&rest);
    }
    if (aggregate < 0 || aggregate >= AGGREGATE_LIMIT || count == 0)
        return STATUS_INVALID;
    struct slice *keys = arena_allocate(&transaction->arena, count * sizeof *keys);
    double *weights = arena_allocate(&transaction->arena, count * sizeof *weights);
    for (size_t i = 0; i < count; i++) {
        keys[i] = change_bytes(change);
        weights[i] = change_double(change);
    }
    struct zset_algebra algebra = {.operation = change->op == OP_ZUNIONSTORE ? ZSET_UNION : ZSET_INTERSECTION,
                                   .aggregate = (enum zset_aggregate)aggregate};
    enum status status = engine_zset_read_inputs(transaction, keys, count, &algebra);
    if (status != STATUS_OK)
        return status;
    for (size_t i = 0; i < count; i++)
        algebra.inputs[i].weight = weights[i];
    engine_zset_store(transaction, change->key, &algebra, keys);
    return STATUS_OK;
}

enum status replay_zset_difference(struct transaction *transaction, struct change *change)
{
    size_t count;
    const struct slice *keys = change_all_bytes(transaction, change, &count);
    struct zset_algebra algebra = {.operation = ZSET_DIFFERENCE};
    enum status status = count ? engine_zset_read_inputs(transaction, keys, count, &algebra) : STATUS_INVALID;
    if (status == STATUS_OK)
        engine_zset_store(transaction, change->key, &algebra, keys);
    return status;
}
