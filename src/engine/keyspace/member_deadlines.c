#include "engine/keyspace/member_deadlines.h"

#include "engine/engine_internal.h"
#include "engine/keyspace/frozen.h"
#include "types/zset/zset.h"

bool engine_has_member_deadlines(const struct engine *engine)
{
    return engine->has_member_deadlines;
}

struct value transaction_member_deadlines(struct transaction *transaction, struct slice key)
{
    struct value frozen;
    if (transaction->internal->frozen && frozen_member_deadlines(transaction, key, &frozen))
        return frozen;
    /* The key was mostly just sought, which makes this free. */
    const struct hashtable_place *place = engine_seek(transaction->engine, transaction->database, key);
    struct entry entry;
    if (place->found)
        entry_decode(transaction->space, place->value, &entry);
    if (!place->found || !entry.info.has_member_deadlines)
        return value_empty(transaction->space, VALUE_ZSET);
    return database_hashed_side_value(transaction_database(transaction), TABLE_MEMBER_DEADLINES, place->hash,
                                      key, VALUE_ZSET, &transaction->arena);
}

int64_t transaction_member_deadline(struct transaction *transaction, struct slice key, struct slice member)
{
    if (!transaction->engine->has_member_deadlines)
        return NO_DEADLINE;
    struct value deadlines = transaction_member_deadlines(transaction, key);
    return member_deadline_in(&deadlines, member);
}

int64_t member_deadline_in(const struct value *deadlines, struct slice member)
{
    double score;
    return zset_count(deadlines) > 0 && zset_score(deadlines, member, &score) ? (int64_t)score : NO_DEADLINE;
}

static bool are_deadlines(const struct value *deadlines)
{
    struct zset_iterator iterator;
    struct zset_entry entry;
    double indexed;
    zset_iterate(&iterator, deadlines, 0, ZSET_ASCENDING);
    for (double previous = 1; zset_next(&iterator, &entry); previous = entry.score)
        if (!(entry.score >= previous && entry.score <= (double)MEMBER_DEADLINE_MAX_MS) ||
            !zset_score(deadlines, entry.member, &indexed) || indexed != entry.score ||
            entry.score != (double)(int64_t)entry.score)
            return false;
    return true;
}

bool member_deadlines_valid(struct database *database)
{
    struct hashtable_iterator iterator;
    struct hashtable_entry stored;
    hashtable_iterate(&database->tables[TABLE_MEMBER_DEADLINES], 0, &iterator);
    while (hashtable_next(&iterator, &stored)) {
        struct entry entry;
        entry_decode(database->space, stored.value, &entry);
        if (!are_deadlines(&entry.info.value))
            return false;
    }
    return true;
}
