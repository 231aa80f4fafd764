/* Keys and members with deadlines against a naive model, through transactions, snapshots, restarts, the
 * sweep and a replica's masking. */
#include "engine/replica/replication.h"
#include "tests/engine/follower.h"

#include "base/random.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    DATABASES = 2,
    KEYS = 3,
    MEMBERS = 700,
    TYPES = 3,
    STEPS = 4000,
    LONGEST_LIST = 400,
    REPLICA_LEAD_MS = 150,
};
enum {
    SET,
    ZSET,
    HASH
};

static const char letters[TYPES] = {'s', 'z', 'h'};
static const char *const list_words[TYPES] = {"MEMBERS", "MEMBERS", "FIELDS"};

struct model_key {
    int64_t deadline_ms;
    bool present[MEMBERS];
    int64_t member_deadline_ms[MEMBERS];
};

struct trial {
    struct workbench *bench;
    struct follower *follower;
    struct random random;
    struct model_key keys[DATABASES][TYPES][KEYS];

    /* What the step is about. */
    unsigned database, type, key, other;
    unsigned first, end;
    struct buffer list;
};

static unsigned below(struct trial *trial, unsigned bound)
{
    return (unsigned)random_below(&trial->random, bound);
}

static unsigned count_of(const struct model_key *key)
{
    unsigned count = 0;
    for (size_t i = 0; i < MEMBERS; i++)
        count += key->present[i];
    return count;
}

static struct model_key *key_at(struct trial *trial, unsigned index)
{
    struct model_key *key = &trial->keys[trial->database][trial->type][index];
    for (size_t i = 0; i < MEMBERS; i++) {
        key->present[i] &= !key->member_deadline_ms[i] || key->member_deadline_ms[i] > trial->bench->now_ms;
        key->member_deadline_ms[i] *= key->present[i];
    }
    if (count_of(key) == 0 || (key->deadline_ms && key->deadline_ms <= trial->bench->now_ms))
        *key = (struct model_key){0};
    return key;
}

/* Mostly integers. With `paired`, each has its number as its score or value. */
static const char *list_of(struct trial *trial, bool paired)
{
    trial->list.size = 0;
    for (unsigned i = trial->first; i < trial->end; i++) {
        const char *prefix = i % 100 == 99 ? "m" : "";
        if (paired && trial->type == ZSET)
            buffer_printf(&trial->list, " %u", i);
        buffer_printf(&trial->list, " %s%u", prefix, i);
        if (paired && trial->type == HASH)
            buffer_printf(&trial->list, " %u", i);
    }
    return (const char *)trial->list.data;
}

#define RUN_ON_KEY(trial, name, format, ...)                                                                 \
    workbench_run((trial)->bench, (trial)->database, "%s %c%u " format, name, letters[(trial)->type],        \
                  (trial)->key, __VA_ARGS__)

static const char *run_on_list(struct trial *trial, const char *command, const char *options)
{
    char name[32];
    snprintf(name, sizeof name, "%c%s", letters[trial->type], command);
    return RUN_ON_KEY(trial, name, "%s %s %u%s", options, list_words[trial->type], trial->end - trial->first,
                      list_of(trial, false));
}

static void add(struct trial *trial)
{
    struct model_key *key = key_at(trial, trial->key);
    RUN_ON_KEY(trial, ((const char *[]){"SADD", "ZADD", "HSET"})[trial->type], "%s", list_of(trial, true));
    for (unsigned i = trial->first; i < trial->end; i++) {
        key->present[i] = true;
        key->member_deadline_ms[i] *= trial->type != HASH;
    }
}

static void remove_members(struct trial *trial)
{
    struct model_key *key = key_at(trial, trial->key);
    if (trial->type == ZSET && below(trial, 2))
        RUN_ON_KEY(trial, "ZREMRANGEBYSCORE", "%u (%u", trial->first, trial->end);
    else
        RUN_ON_KEY(trial, ((const char *[]){"SREM", "ZREM", "HDEL"})[trial->type], "%s",
                   list_of(trial, false));
    for (unsigned i = trial->first; i < trial->end; i++)
        key->present[i] = false;
}

static void expire_members(struct trial *trial)
{
    static const char *const conditions[] = {"", "NX", "XX", "GT", "LT"};
    struct model_key *key = key_at(trial, trial->key);
    unsigned condition = below(trial, COUNT_OF(conditions));
    int64_t deadline_ms = trial->bench->now_ms + below(trial, 300) - 10;
    struct buffer expected = {0};
    buffer_printf(&expected, "*%u\r\n", trial->end - trial->first);
    for (unsigned i = trial->first; i < trial->end; i++) {
        int64_t old_ms = key->member_deadline_ms[i] ? key->member_deadline_ms[i] : INT64_MAX;
        bool met = (bool[]){true, old_ms == INT64_MAX, old_ms != INT64_MAX, deadline_ms > old_ms,
                            deadline_ms < old_ms}[condition];
        buffer_printf(&expected, ":%d\r\n",
                      !key->present[i]                     ? -2
                      : !met                               ? 0
                      : deadline_ms > trial->bench->now_ms ? 1
                                                           : 2);
        if (met)
            key->member_deadline_ms[i] = deadline_ms;
    }
    char options[64];
    snprintf(options, sizeof options, "%" PRId64 " %s", deadline_ms, conditions[condition]);
    assert_string_equal(run_on_list(trial, "pexpireat", options), expected.data);
    buffer_free(&expected);
}

static void persist_members(struct trial *trial)
{
    struct model_key *key = key_at(trial, trial->key);
    run_on_list(trial, "persist", "");
    for (unsigned i = trial->first; i < trial->end; i++)
        key->member_deadline_ms[i] = 0;
}

static void expire_key(struct trial *trial)
{
    unsigned delay_ms = below(trial, 1000) + 1;
    key_at(trial, trial->key)->deadline_ms = trial->bench->now_ms + delay_ms;
    RUN_ON_KEY(trial, "PEXPIRE", "%u", delay_ms);
}

static void rename_or_copy(struct trial *trial)
{
    struct model_key *key = key_at(trial, trial->key);
    bool renames = below(trial, 2);
    RUN_ON_KEY(trial, renames ? "RENAME" : "COPY", "%c%u %s", letters[trial->type], trial->other,
               renames ? "" : "REPLACE");
    if (count_of(key))
        *key_at(trial, trial->other) = *key;
    if (renames)
        *key = (struct model_key){0};
}

static void store_union(struct trial *trial)
{
    char letter = letters[trial->type = below(trial, 2)];
    struct model_key result = {0};
    const struct model_key *first = key_at(trial, trial->key);
    const struct model_key *second = key_at(trial, trial->other);
    for (size_t i = 0; i < MEMBERS; i++)
        result.present[i] = first->present[i] || second->present[i];
    if (trial->type == SET)
        RUN_ON_KEY(trial, "SUNIONSTORE", "%c%u %c%u", letter, trial->key, letter, trial->other);
    else
        RUN_ON_KEY(trial, "ZUNIONSTORE", "2 %c%u %c%u AGGREGATE MAX", letter, trial->key, letter,
                   trial->other);
    *key_at(trial, trial->key) = result;
}

static void swap_databases(struct trial *trial)
{
    struct model_key swapped[TYPES][KEYS];
    workbench_run(trial->bench, 0, "SWAPDB 0 1");
    memcpy(swapped, trial->keys[0], sizeof swapped);
    memcpy(trial->keys[0], trial->keys[1], sizeof swapped);
    memcpy(trial->keys[1], swapped, sizeof swapped);
}

static void compare(struct trial *trial)
{
    const struct model_key *key = key_at(trial, trial->key);
    struct buffer expected = {0};
    buffer_printf(&expected, ":%u\r\n", count_of(key));
    assert_string_equal(
        RUN_ON_KEY(trial, ((const char *[]){"SCARD", "ZCARD", "HLEN"})[trial->type], "%s", ""),
        expected.data);
    expected.size = 0;
    buffer_printf(&expected, ":%" PRId64 "\r\n",
                  !count_of(key)     ? -2
                  : key->deadline_ms ? key->deadline_ms
                                     : -1);
    assert_string_equal(RUN_ON_KEY(trial, "PEXPIRETIME", "%s", ""), expected.data);
    expected.size = 0;
    buffer_printf(&expected, "*%u\r\n", trial->end - trial->first);
    for (unsigned i = trial->first; i < trial->end; i++)
        buffer_printf(&expected, ":%" PRId64 "\r\n",
                      !key->present[i]             ? -2
                      : key->member_deadline_ms[i] ? key->member_deadline_ms[i]
                                                   : -1);
    assert_string_equal(run_on_list(trial, "pexpiretime", ""), expected.data);
    buffer_free(&expected);
}

static void pass_time(struct trial *trial)
{
    workbench_commit(trial->bench);
    trial->bench->now_ms += below(trial, 60);
}

static void compare_as_replica(struct trial *trial)
{
    pass_time(trial);
    uint64_t lsn = engine_last_lsn(trial->bench->engine);
    assert_int_equal(engine_set_following(trial->bench->engine, true, &(struct error){0}), STATUS_OK);
    compare(trial);
    pass_time(trial);
    compare(trial);
    workbench_work(trial->bench);
    assert_int_equal(engine_last_lsn(trial->bench->engine), lsn);
    assert_int_equal(engine_set_following(trial->bench->engine, false, &(struct error){0}), STATUS_OK);
}

/* Its clock is ahead, so records reach it after it has masked members that they concern. */
static void compare_on_replica(struct trial *trial)
{
    static struct trial later;
    follower_catch_up(trial->follower);
    later = *trial;
    later.bench = &trial->follower->bench;
    later.bench->now_ms = trial->bench->now_ms + REPLICA_LEAD_MS;
    for (later.key = 0; later.key < KEYS; later.key++)
        compare(&later);
    workbench_check(later.bench);
    trial->list = later.list;
}

static void do_upkeep(struct trial *trial)
{
    workbench_check(trial->bench);
    if (below(trial, 10) == 0)
        engine_request_snapshot(trial->bench->engine);
    if (below(trial, 3) == 0)
        workbench_work(trial->bench);
    if (below(trial, 15) == 0) {
        follower_catch_up(trial->follower);
        workbench_restart(trial->bench);
        follower_reconnect(trial->follower);
    }
}

static void deadlines_follow_the_model(void **state)
{
    static void (*const steps[])(struct trial *) = {
        add,
        add,
        add,
        remove_members,
        expire_members,
        expire_members,
        expire_members,
        persist_members,
        expire_key,
        rename_or_copy,
        store_union,
        swap_databases,
        compare,
        compare,
        compare_as_replica,
        compare_on_replica,
        compare_on_replica,
        pass_time,
        do_upkeep,
    };
    static struct workbench bench;
    static struct follower follower;
    static struct trial trial = {.bench = &bench, .follower = &follower};
    (void)state;
    trial.random = random_seeded(test_seed());
    workbench_open(&bench);
    follower_open(&follower, &bench);
    for (int64_t step = test_setting("VENN_STEPS", STEPS); step > 0; step--) {
        trial.database = below(&trial, DATABASES);
        trial.type = below(&trial, TYPES);
        trial.key = below(&trial, KEYS);
        trial.other = (trial.key + 1 + below(&trial, KEYS - 1)) % KEYS;
        unsigned length = 1 + below(&trial, below(&trial, 2) ? LONGEST_LIST : 20);
        trial.first = below(&trial, below(&trial, 2) ? MEMBERS - length : 10);
        trial.end = trial.first + length;
        steps[below(&trial, COUNT_OF(steps))](&trial);
        if (below(&trial, 2))
            workbench_commit(trial.bench);
    }
    workbench_close(&follower.bench);
    workbench_close(&bench);
    buffer_free(&trial.list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(deadlines_follow_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
