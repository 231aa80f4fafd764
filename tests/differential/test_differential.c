/* Sends the same random requests to Venn and to a real Redis, and compares every reply and, after each
 * round and restart, all the data.
 *
 *   VENN_ORACLE=PATH   another redis-server than Debian's
 *   VENN_ROUNDS=N      a longer run
 *   VENN_SEED=N        the same requests again
 *   VENN_TRACE=N       from round N on, prints each request, and compares the data after each
 */
#include "tests/differential/duel.h"
#include "tests/support/servers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_ROUNDS = 8,
    STEPS_A_ROUND = 700,
    MOST_DIFFERENCES = 20,
    LONGEST_TRANSACTION = 6,
    SPOIL_ODDS = 25,
    TRANSACTION_ODDS = 30,
    DATABASES = 16,
    SEVERAL_PAGES = 1000, /* members */
};

static const char *const ENCODINGS[] = {"intset", "hashtable", "ziplist", "skiplist"};

struct run {
    struct instance *venn, *oracle;
    struct duel duel;
    struct values values;
    const struct form_group *focus;
    int protocol, differences;
    bool has_seen[COUNT_OF(ENCODINGS)];
    int64_t largest_set;
};

static bool one_in(struct run *run, uint64_t odds)
{
    return random_below(&run->values.random, odds) == 0;
}

static const struct form_group *any_group(struct run *run)
{
    return &form_groups[random_below(&run->values.random, form_group_count)];
}

/* Debian 13's Redis 8.0 finds members at a negative offset into a skiplist. 7.0 and 8.8 find none. */
static bool misleads_oracle(const struct run *run, const struct phrase *request)
{
    int version = run->duel.oracle_version;
    if (version < FOLLOWED_VERSION || version >= 808 || request->items[0].data[0] != 'Z')
        return false;
    for (size_t i = 1; i + 1 < request->count; i++)
        if (slice_is(request->items[i], "limit") && request->items[i + 1].size &&
            request->items[i + 1].data[0] == '-')
            return true;
    return false;
}

static enum agreement draw(struct run *run, struct phrase *request, bool for_transaction)
{
    const struct form *form;
    do
        form = form_pick(one_in(run, 3) ? run->focus : any_group(run), run->duel.oracle_version,
                         &run->values.random);
    while (for_transaction && (form->agreement > SAME_TIME || strstr(form->grammar, "EXEC")));
    phrase_clear(request);
    form_expand(form, &run->values, request);
    if (!form->is_intact && one_in(run, SPOIL_ODDS))
        values_spoil(&run->values, request);
    return misleads_oracle(run, request) ? draw(run, request, for_transaction) : form->agreement;
}

static bool run_request(struct run *run)
{
    struct phrase request = {0};
    bool agree = duel_run(&run->duel, &request, draw(run, &request, false));
    phrase_free(&request);
    return agree;
}

static bool run_transaction(struct run *run)
{
    struct duel *duel = &run->duel;
    struct phrase requests[LONGEST_TRANSACTION] = {0}, end = {0};
    enum agreement agreements[LONGEST_TRANSACTION];
    size_t count = random_below(&run->values.random, LONGEST_TRANSACTION + 1);
    bool agree = duel_run_line(duel, "MULTI", SAME);
    for (size_t i = 0; i < count; i++) {
        agreements[i] = draw(run, &requests[i], true);
        agree &= duel_run(duel, &requests[i], SAME);
    }
    phrase_split(&end, one_in(run, 10) ? "DISCARD" : "EXEC");
    duel_exchange(duel, &end);
    if (count == 0 || duel->ours->count != count || duel->theirs->count != count)
        agree = agree && duel_judge(duel, &end, SAME, duel->ours, duel->theirs);
    else
        for (size_t i = 0; agree && i < count; i++)
            agree =
                duel_judge(duel, &requests[i], agreements[i], &duel->ours->items[i], &duel->theirs->items[i]);
    for (size_t i = 0; i < count; i++)
        phrase_free(&requests[i]);
    phrase_free(&end);
    return agree;
}

static void describe_key(struct remote *oracle, struct slice key, struct buffer *out)
{
    /* Redis rewrites a HyperLogLog when it first counts it. */
    ask(oracle, "PFCOUNT %.*s", (int)key.size, (const char *)key.data);
    response_describe(ask(oracle, "DEBUG DIGEST-VALUE %.*s", (int)key.size, (const char *)key.data), out);
    response_describe(ask(oracle, "PEXPIRETIME %.*s", (int)key.size, (const char *)key.data), out);
}

/* A change must wake a watcher. Redis also wakes one for some writes that change nothing; Venn need not. */
static bool run_watched(struct run *run)
{
    struct duel *duel = &run->duel;
    struct phrase request = {0}, watch = {0};
    enum agreement agreement;
    do
        agreement = draw(run, &request, true);
    while (slice_is(request.items[0], "select"));
    phrase_split(&watch, "WATCH");
    if (request.count > 1 &&
        memmem(request.items[1].data, request.items[1].size, KEY_PREFIX, strlen(KEY_PREFIX)))
        phrase_add(&watch, request.items[1]);
    else
        values_add(&run->values, SLICE("key"), &watch);
    struct buffer before = {0}, after = {0};
    describe_key(duel->oracle, watch.items[1], &before);
    bool agree = duel_run(duel, &watch, SAME) && duel_run(duel, &request, agreement);
    describe_key(duel->oracle, watch.items[1], &after);
    if (agree && duel_run_line(duel, "MULTI", SAME)) {
        duel->ours = ask(duel->venn, "EXEC");
        duel->theirs = ask(duel->oracle, "EXEC");
        bool has_changed = !slice_equal(buffer_slice(&before), buffer_slice(&after));
        bool aborts = duel->ours->kind == RESPONSE_NIL;
        if (has_changed ? !aborts : aborts && duel->theirs->kind != RESPONSE_NIL)
            agree = duel_report(duel, &request, "EXEC differs after WATCH and");
    }
    buffer_free(&before);
    buffer_free(&after);
    phrase_free(&request);
    phrase_free(&watch);
    return agree;
}

static void reconnect(struct run *run)
{
    remote_close(run->duel.venn);
    remote_close(run->duel.oracle);
    run->duel.venn = node_connect(run->venn);
    run->duel.oracle = node_connect(run->oracle);
    ask(run->duel.venn, "HELLO %d", run->protocol);
    ask(run->duel.oracle, "HELLO %d", run->protocol);
}

static void start_over(struct run *run)
{
    reconnect(run);
    assert_true(duel_run_line(&run->duel, "FLUSHALL", SAME));
}

/* Going on from empty servers lets one run show several faults. */
static void check(struct run *run, bool agree, int64_t round, const char *when)
{
    if (agree)
        return;
    printf("  in round %" PRId64 " (RESP%d), %s\n", round, run->protocol, when);
    if (++run->differences >= MOST_DIFFERENCES || run->duel.is_traced)
        FAIL("stopping at difference number %d", run->differences);
    start_over(run);
}

static bool compare_all_data(struct run *run)
{
    bool agree = true;
    for (int database = DATABASES - 1; agree && database >= 0; database--)
        agree = duel_run_line(&run->duel, test_format("SELECT %d", database), SAME) &&
                duel_compare_database(&run->duel);
    return agree;
}

static void note_encodings(struct run *run)
{
    const struct response *encoding =
        ask(run->duel.venn, "OBJECT ENCODING " KEY_PREFIX "%s", one_in(run, 2) ? "set0" : "zset0");
    for (size_t i = 0; i < COUNT_OF(ENCODINGS); i++)
        run->has_seen[i] |= slice_is(encoding->text, ENCODINGS[i]);
    for (int i = 0; i < 3; i++) {
        int64_t size = ask(run->duel.venn, "SCARD " KEY_PREFIX "set%d", i)->integer;
        run->largest_set = MAX(run->largest_set, size);
    }
}

static bool run_step(struct run *run)
{
    bool agree = one_in(run, TRANSACTION_ODDS)   ? run_transaction(run)
                 : one_in(run, TRANSACTION_ODDS) ? run_watched(run)
                                                 : run_request(run);
    if (agree && one_in(run, 10))
        note_encodings(run);
    if (agree && run->duel.is_traced) {
        run->duel.is_traced = false;
        agree = duel_compare_database(&run->duel);
        run->duel.is_traced = true;
    }
    return agree;
}

static void run_round(struct run *run, int64_t round)
{
    run->duel.is_traced = round >= test_setting("VENN_TRACE", INT64_MAX);
    values_change_climate(&run->values, (size_t)round);
    /* The first rounds must build sets, whatever the seed. */
    run->focus = round < DEFAULT_ROUNDS ? &form_groups[round % 4 == 1] : any_group(run);
    run->protocol = 2 + (int)((test_seed() + (uint64_t)round) % 2);
    if (one_in(run, 3))
        start_over(run);
    else
        reconnect(run);
    if (round >= DEFAULT_ROUNDS && one_in(run, 3))
        expect(run->duel.venn, "CONFIG SET set-max-intset-entries 4 zset-max-ziplist-entries 3", "OK");
    /* Recovery then meets the log alone, a snapshot alone, or both. */
    int save_at = round % 3 == 0 ? -1 : round % 3 == 1 ? STEPS_A_ROUND / 2 : STEPS_A_ROUND - 1;
    for (int step = 0; step < STEPS_A_ROUND; step++) {
        check(run, run_step(run), round, "among the requests");
        if (step == save_at)
            ask(run->duel.venn, one_in(run, 2) ? "SAVE" : "BGSAVE");
    }
    check(run, compare_all_data(run), round, "in the data at its end");
    node_crash(run->venn);
    node_start(run->venn);
    reconnect(run);
    check(run, compare_all_data(run), round, "in the data after a restart");
}

static void replies_and_data_agree(void **state)
{
    struct run *run = *state;
    run->values.random = random_seeded(test_seed());
    int64_t rounds = test_setting("VENN_ROUNDS", DEFAULT_ROUNDS), round = 0;
    for (bool has_seen_all = false; round < rounds || !has_seen_all; round++) {
        assert_true(round < rounds + 10 * DEFAULT_ROUNDS);
        run_round(run, round);
        has_seen_all =
            run->largest_set >= SEVERAL_PAGES && !memchr(run->has_seen, false, sizeof run->has_seen);
    }
    print_message("%" PRId64 " steps against Redis %s\n", round * STEPS_A_ROUND,
                  info_text(run->duel.oracle, "redis_version"));
    assert_int_equal(run->differences, 0);
}

static bool is_about_data(const struct response *docs)
{
    static const char *const groups[] = {"set",     "sorted-set", "string",      "list",        "hash",
                                         "generic", "bitmap",     "hyperloglog", "transactions"};
    for (size_t i = 0; i + 1 < docs->count; i += 2)
        for (size_t j = 0; slice_is(docs->items[i].text, "group") && j < COUNT_OF(groups); j++)
            if (slice_is(docs->items[i + 1].text, groups[j]))
                return true;
    return false;
}

static void every_data_command_is_drawn_or_exempt(void **state)
{
    struct run *run = *state;
    const struct response *table = ask(run->duel.venn, "COMMAND DOCS");
    size_t drawn = 0, missing = 0;
    for (size_t i = 0; i + 1 < table->count; i += 2) {
        struct slice name = table->items[i].text;
        if (!is_about_data(&table->items[i + 1]) || form_exemption(name))
            continue;
        if (form_exists(name)) {
            drawn++;
        } else {
            print_error("%s needs a form or an exemption in forms.c\n", (const char *)name.data);
            missing++;
        }
    }
    assert_true(drawn > 0);
    assert_int_equal(missing, 0);
}

static int start_servers(void **state)
{
    struct run *run = calloc(1, sizeof *run);
    /* SORT ALPHA follows Redis's locale, and a high rate of ticks ends its short waits on time. */
    setenv("LC_ALL", "C", true);
    run->oracle = redis_start("--hz 500 --enable-debug-command local");
    run->venn = venn_start("");
    run->protocol = 2;
    reconnect(run);
    char *rest;
    long major = strtol(info_text(run->duel.oracle, "redis_version"), &rest, 10);
    run->duel.oracle_version = (int)(100 * major + strtol(rest + 1, NULL, 10));
    *state = run;
    return 0;
}

static int stop_servers(void **state)
{
    struct run *run = *state;
    if (!run)
        return 0;
    remote_close(run->duel.venn);
    remote_close(run->duel.oracle);
    node_finish(run->oracle);
    node_finish(run->venn);
    free(run);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_data_command_is_drawn_or_exempt),
        cmocka_unit_test(replies_and_data_agree),
    };
    return cmocka_run_group_tests(tests, start_servers, stop_servers);
}
