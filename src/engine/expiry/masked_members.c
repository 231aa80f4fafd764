#include "engine/expiry/masked_members.h"

#include "engine/engine_internal.h"
#include "engine/expiry/due.h"
#include "engine/keyspace/member_deadlines.h"
#include "types/hash/hash.h"
#include "types/zset/zset.h"

#include "engine/keyspace/frozen.h"
#include <math.h>

/* A key that is open for moving members between its value and its side value. */
struct mover {
    struct transaction *transaction;
    struct slice key;
    struct entry entry;
    struct value deadlines;
    struct value
        masked; /* a hash of each masked member and what it had: nothing, a score or a field's value */
    uint64_t moves;
};

bool masked_members_exist(const struct database *database, struct slice key)
{
    const struct hashtable *table = &database->tables[TABLE_MASKED];
    return hashtable_count(table) && hashtable_find(table, hashtable_hash(table->heap, key), key, NULL);
}

static struct value masked_of(struct transaction *transaction, struct slice key)
{
    return database_side_value(transaction_database(transaction), TABLE_MASKED, key, VALUE_HASH,
                               &transaction->arena);
}

struct value masked_members_take(struct transaction *transaction, struct slice key)
{
    if (!masked_members_exist(transaction_database(transaction), key))
        return value_empty(transaction->space, VALUE_HASH);
    frozen_before_change(transaction->engine, transaction_database(transaction), key);
    struct value masked = masked_of(transaction, key);
    if (!masked.object)
        masked.flat = arena_copy(&transaction->arena, masked.flat);
    database_set_side_value(transaction_database(transaction), TABLE_MASKED, key, NULL);
    return masked;
}

void masked_members_put(struct transaction *transaction, struct slice key, struct value *masked)
{
    bool any = hash_count(masked) > 0;
    database_set_side_value(transaction_database(transaction), TABLE_MASKED, key, any ? masked : NULL);
    if (any)
        buffer_free(&masked->storage);
    else
        value_destroy(masked, NULL);
}

/* False if the key is missing. Nothing need be closed until a member has moved. */
static bool open_mover(struct mover *mover, struct transaction *transaction, struct slice key)
{
    *mover = (struct mover){.transaction = transaction, .key = key};
    frozen_before_change(transaction->engine, transaction_database(transaction), key);
    if (!transaction_find_stored(transaction, key, &mover->entry))
        return false;
    mover->deadlines = transaction_member_deadlines(transaction, key);
    mover->masked = masked_of(transaction, key);
    return true;
}

static void close_mover(struct mover *mover)
{
    struct transaction *transaction = mover->transaction;
    struct engine *engine = transaction->engine;
    if (mover->moves == 0)
        return;
    engine->expiry.masking_moves += mover->moves;
    masked_members_put(transaction, mover->key, &mover->masked);
    database_store(transaction_database(transaction), engine_seek(engine, transaction->database, mover->key),
                   mover->key, &mover->entry);
    engine_forget_seek(engine);
    buffer_free(&mover->entry.info.value.storage);
}

static void mask_member(struct mover *mover, struct slice member)
{
    struct value *value = &mover->entry.info.value;
    struct element element;
    struct text_room room;
    if (!collection_find(value, member, &element, &room))
        return;
    bool scored = elements_payload(value->type) == PAYLOAD_SCORE;
    hash_set(&mover->masked, member, scored ? slice_of(&element.score, sizeof element.score) : element.value);
    collection_remove(value, member);
    mover->moves++;
}

static void add_back(struct mover *mover, struct slice member, struct slice kept)
{
    struct value *value = &mover->entry.info.value;
    struct element element = {.bytes = member, .value = kept};
    if (elements_payload(value->type) == PAYLOAD_SCORE)
        element.score = kept.size == sizeof(double) ? load_double(kept.data) : NAN;
    if (type_is_collection(value->type) && !isnan(element.score))
        value_class_of(value->type)->add(value, &element, NULL);
    mover->moves++;
}

static void unmask_member(struct mover *mover, struct slice member)
{
    struct slice kept;
    struct text_room room;
    job_spend(mover->transaction->job, DEADLINE_WORK);
    if (!hash_get(&mover->masked, member, &kept, &room))
        return;
    add_back(mover, member, kept);
    hash_remove(&mover->masked, member);
}

bool masked_members_mask(struct transaction *transaction, struct slice key)
{
    size_t step_size = expiry_step_size(key);
    for (struct mover mover;
         open_mover(&mover, transaction, key) && !expiry_ends_key(transaction, key, &mover.entry);) {
        struct zset_iterator iterator;
        struct zset_entry due;
        zset_iterate(&iterator, &mover.deadlines, hash_count(&mover.masked), ZSET_ASCENDING);
        while (mover.moves < step_size && zset_next(&iterator, &due) &&
               due.score <= (double)transaction->now_ms)
            mask_member(&mover, due.member);
        close_mover(&mover);
        if (mover.moves < step_size)
            return true;
        job_spend(transaction->job, step_size * DEADLINE_WORK);
    }
    return false;
}

void masked_members_restore(struct transaction *transaction, struct slice key)
{
    struct value masked = masked_members_take(transaction, key);
    struct mover mover;
    if (hash_count(&masked) > 0 && open_mover(&mover, transaction, key)) {
        struct hash_iterator iterator;
        struct hashtable_entry member;
        for (hash_iterate(&masked, &iterator); hash_next(&iterator, &member);)
            add_back(&mover, member.key, member.value);
        close_mover(&mover);
    }
    value_destroy(&masked, NULL);
}

void masked_members_restore_all(struct transaction *transaction)
{
    const struct hashtable *table = &transaction_database(transaction)->tables[TABLE_MASKED];
    for (uint64_t left = hashtable_count(table); left; left--) {
        struct hashtable_entry first;
        hashtable_at(table, 0, &first);
        masked_members_restore(transaction, arena_copy(&transaction->arena, first.key));
        transaction_next_command(transaction);
    }
}

static bool names_all_shown(const struct mover *mover, const struct slice *members, size_t count)
{
    const struct value *value = &mover->entry.info.value;
    uint64_t named = 0;
    for (size_t i = 0; value_count(value) <= count && i < count; i++)
        named += collection_contains(value, members[i]);
    return named >= value_count(value);
}

/* Sees to it that the value has a member besides these, if any is masked. Returns how many are still masked.
 */
static uint64_t keep_one_shown(struct mover *mover, const struct slice *members, size_t count)
{
    uint64_t rank = hash_count(&mover->masked);
    struct text_room room;
    if (names_all_shown(mover, members, count))
        for (uint64_t shown = value_count(&mover->entry.info.value); shown <= count && rank > 0; shown++)
            unmask_member(mover, zset_at(&mover->deadlines, --rank, &room).member);
    return rank;
}

/* Puts back the members, and returns what was the last masked one by deadline, or a score of 0. */
static struct zset_entry expose(struct transaction *transaction, struct slice key,
                                const struct slice *members, size_t count)
{
    struct zset_entry last = {0};
    struct mover mover;
    if (!open_mover(&mover, transaction, key))
        return last;
    uint64_t rank = keep_one_shown(&mover, members, count);
    if (rank > 0) {
        struct text_room room;
        last = zset_at(&mover.deadlines, rank - 1, &room);
        last.member = arena_copy(&transaction->arena, last.member);
    }
    for (size_t i = 0; i < count; i++)
        unmask_member(&mover, members[i]);
    close_mover(&mover);
    return last;
}

void masked_members_forget(struct transaction *transaction, struct slice key, const struct slice *members,
                           size_t count)
{
    struct mover mover;
    if (!masked_members_exist(transaction_database(transaction), key) ||
        !open_mover(&mover, transaction, key))
        return;
    keep_one_shown(&mover, members, count);
    for (size_t i = 0; i < count; i++) {
        mover.moves += hash_remove(&mover.masked, members[i]);
        job_spend(transaction->job, DEADLINE_WORK);
    }
    close_mover(&mover);
}

/* Masks those of the members whose deadlines come no later in the order than `last`. */
static void cover(struct transaction *transaction, struct slice key, const struct slice *members,
                  size_t count, struct zset_entry last)
{
    struct mover mover;
    if (!open_mover(&mover, transaction, key))
        return;
    for (size_t i = 0; i < count; i++) {
        double deadline;
        if (zset_score(&mover.deadlines, members[i], &deadline) &&
            (deadline < last.score ||
             (deadline == last.score && slice_compare(members[i], last.member) <= 0)))
            mask_member(&mover, members[i]);
        job_spend(transaction->job, DEADLINE_WORK);
    }
    close_mover(&mover);
}

void masked_members_forget_until(struct transaction *transaction, struct slice key, int64_t moment_ms)
{
    struct value masked = masked_members_take(transaction, key);
    struct value deadlines = transaction_member_deadlines(transaction, key);
    struct zset_iterator iterator;
    struct zset_entry due;
    zset_iterate(&iterator, &deadlines, 0, ZSET_ASCENDING);
    while (hash_count(&masked) > 0 && zset_next(&iterator, &due) && due.score <= (double)moment_ms)
        hash_remove(&masked, due.member);
    masked_members_put(transaction, key, &masked);
}

/* Returns how many there are. `members` may be NULL. */
static size_t named_members(const struct change *change, struct slice *members)
{
    size_t count = 0;
    bool is_value = false;
    struct fields fields = fields_of(change);
    for (struct field field; fields_next(&fields, &field);) {
        if (field.letter != 'b')
            continue;
        if (members && !is_value)
            members[count] = field.bytes;
        count += !is_value;
        is_value = !is_value && change->kind->values == VALUES_STORED;
    }
    return count;
}

static enum status replay_beside_masked(struct transaction *replayer, struct change *change)
{
    replayer->internal->keeps_masked = true;
    enum status status = change->kind->replay(replayer, change);
    replayer->internal->keeps_masked = false;
    return status;
}

enum status masked_members_replay(struct transaction *replayer, struct change *change)
{
    enum member_use use = change->kind->members;
    if (use == MEMBERS_ALL)
        return change->kind->replay(replayer, change);
    if (use == MEMBERS_NONE || !masked_members_exist(transaction_database(replayer), change->key))
        return replay_beside_masked(replayer, change);
    size_t count = named_members(change, NULL);
    struct slice *members = arena_allocate(&replayer->arena, count * sizeof *members);
    named_members(change, members);
    if (use == MEMBERS_REMOVED) {
        masked_members_forget(replayer, change->key, members, count);
        return replay_beside_masked(replayer, change);
    }
    struct zset_entry last = expose(replayer, change->key, members, count);
    enum status status = replay_beside_masked(replayer, change);
    cover(replayer, change->key, members, count, last);
    return status;
}
