/* MEMORY USAGE against the memory that keys really take, and against venn-inspect. */
#include "base/memory.h"
#include "engine/engine_internal.h"
#include "engine/keyspace/footprint.h"
#include "engine/persistence/loading.h"
#include "engine/replica/replication.h"
#include "tests/support/in_process.h"
#include "tests/support/program.h"
#include "tests/support/servers.h"
#include "tests/support/workbench.h"

#include <stdlib.h>

#define DEADLINES "4000000000000"

static const struct shape {
    int keys;             /* enough of a small one to share the keyspace's pages */
    const char *lines[2]; /* each has the key after its first word */
} shapes[] = {
    {9000, {"SET 7"}},
    {9000, {"SET <bytes 100> PXAT " DEADLINES}},
    {3000, {"SET <bytes 400>"}},
    {1, {"SET <bytes 3000000>"}},
    {20, {"SETBIT 80000000 1", "SETBIT 5 1"}},
    {50, {"PFADD <names 5000>"}},
    {3000, {"SADD <ints 20>"}},
    {1000, {"SADD <ints 500>"}},
    {3000, {"SADD <names 20>"}},
    {100, {"SADD <ints 20000>"}},
    {1, {"SADD <names 50000>"}},
    {300, {"SADD <names 5000>"}},
    {1000, {"SADD <bytes 130> <bytes 140> <bytes 150>"}},
    {1, {"SADD <ints 100000>", "SPEXPIREAT " DEADLINES " MEMBERS 100000 <ints 100000>"}},
    {3000, {"SADD a b", "SPEXPIREAT " DEADLINES " MEMBERS 1 a"}},
    {1000, {"ZADD <pairs 50>"}},
    {200, {"ZADD <pairs 200>"}},
    {1, {"ZADD <pairs 50000>"}},
    {500, {"ZADD 1 <bytes 260> 2 <bytes 300> 3 <bytes 5000>"}},
    {1, {"ZADD <pairs 30000>", "ZPEXPIREAT " DEADLINES " MEMBERS 30000 <names 30000>"}},
    {3000, {"HSET <names 20>"}},
    {1, {"HSET <names 100000>"}},
    {500, {"HSET <bytes 200> <bytes 400> f <bytes 3000>"}},
    {1, {"HSET <pairs 30000>", "HPEXPIREAT " DEADLINES " FIELDS 30000 <ints 30000>"}},
    {3000, {"RPUSH <names 20>"}},
    {1, {"RPUSH <names 100000>"}},
    {500, {"RPUSH <bytes 300> <bytes 3000>"}},
};

/* Keys with no common prefix, which a page would keep once. */
static const char *key_at(int index)
{
    return test_format("%x", (unsigned)index * 2654435761U);
}

static const char *with_key(const char *line, const char *key)
{
    int verb = (int)strcspn(line, " ");
    return test_format("%.*s %s%s", verb, line, key, line + verb);
}

static void run(const struct command_table *table, struct transaction *transaction, const char *line)
{
    struct phrase phrase = {0};
    struct buffer reply = {0};
    phrase_split(&phrase, line);
    assert_true(in_process_run(table, transaction, &phrase, &reply));
    assert_int_not_equal(reply.data[0], '-');
    phrase_free(&phrase);
    buffer_free(&reply);
}

/* Returns the memory that an engine with that many keys gives back at its end. It has no store, so nothing
 * but its data grows. */
static size_t memory_held(const struct shape *shape, int keys, size_t *reported)
{
    struct command_table *table = command_table_create(NULL, 0);
    struct engine *engine = engine_create(
        &(struct engine_options){.settings = engine_default_settings(), .seed = test_seed() | 1});
    struct transaction *transaction = transaction_create(engine);
    transaction_begin(transaction, 0, 1);
    run(table, transaction, "SET first-deadline v PX 1000"); /* which the database sets up for */
    for (int i = 0; i < keys; i++) {
        const char *key = key_at(i);
        for (size_t at = 0; at < COUNT_OF(shape->lines) && shape->lines[at]; at++)
            run(table, transaction, with_key(shape->lines[at], key));
    }
    for (int i = 0; i < keys; i++) {
        const char *key = key_at(i);
        struct key_info info;
        assert_true(transaction_find(transaction, slice_of_text(key), &info));
        size_t exact = value_footprint(&info.value);
        assert_in_range(value_rough_footprint(&info.value), exact - MIN(exact, exact / 8 + KIB),
                        exact + exact / 4 + KIB);
        *reported += transaction_key_footprint(transaction, slice_of_text(key), &info);
    }
    transaction_commit(transaction);
    transaction_destroy(transaction);
    command_table_destroy(table);
    garbage_finish(&engine->garbage);
    size_t full = memory_used();
    engine_destroy(engine);
    return full - memory_used();
}

static void keys_hold_what_is_reported(void **state)
{
    (void)state;
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        size_t reported = 0;
        size_t held = memory_held(shape, shape->keys, &reported) - memory_held(shape, 0, &reported);
        if (reported < held - held / 8 || reported > held + held / 8)
            FAIL("%s: %zu bytes are reported, and %zu held", shape->lines[0], reported, held);
    }
}

static void the_inspector_agrees_with_the_server(void **state)
{
    struct served *served = *state;
    for (int i = 0; i < (int)COUNT_OF(shapes); i++)
        for (size_t at = 0; at < COUNT_OF(shapes[i].lines) && shapes[i].lines[at]; at++)
            ask(served->client, "%s", with_key(shapes[i].lines[at], key_at(i)));
    expect(served->client, "SAVE", "OK");
    node_crash_and_restart(served->node, &served->client);
    const char *rows =
        RUN_OK(test_built("venn-inspect"), "keys", served->node->directory, "--format", "json").output;
    for (int i = 0; i < (int)COUNT_OF(shapes); i++) {
        const char *row = strstr(rows, test_format("\"key\":\"%s\"", key_at(i)));
        assert_non_null(row);
        int64_t bytes = ask_integer(served->client, test_format("MEMORY USAGE %s", key_at(i)));
        /* The order in which pages load decides how much room their lists are left with. */
        assert_in_range(strtoll(strchr(strstr(row, "\"bytes\""), ':') + 1, NULL, 10), bytes - bytes / 100,
                        bytes + bytes / 100);
    }
}

static void a_replica_counts_the_members_that_it_hides(void **state)
{
    (void)state;
    struct workbench bench;
    workbench_open(&bench);
    workbench_run(&bench, 0, "HSET k stays 1 goes <bytes 100000>");
    workbench_run(&bench, 0, "HPEXPIRE k 1 FIELDS 1 goes");
    workbench_commit(&bench);
    assert_int_equal(engine_set_following(bench.engine, true, &(struct error){0}), STATUS_OK);
    bench.now_ms++;
    assert_string_equal(workbench_run(&bench, 0, "HLEN k"), ":1\r\n");
    struct key_info info;
    assert_true(transaction_find(bench.transaction, SLICE("k"), &info));
    assert_in_range(transaction_key_footprint(bench.transaction, SLICE("k"), &info), 100000, 102000);
    workbench_close(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(keys_hold_what_is_reported),
                                       served_test(the_inspector_agrees_with_the_server),
                                       cmocka_unit_test(a_replica_counts_the_members_that_it_hides)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
