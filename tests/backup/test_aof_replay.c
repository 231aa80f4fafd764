/* What the commands of an append-only file do: deadlines, and those that Venn cannot apply. */
#include "tests/backup/aof_scene.h"

#include "base/memory.h"
#include "engine/persistence/loading.h"
#include "tests/support/in_process.h"
#include "tools/common/source/aof_replay_internal.h"
#include "tools/common/source/tool_source.h"

#define SKIP "--skip-unsupported"

static void nothing_expires_before_the_end(void **state)
{
    (void)state;
    const char *file =
        aof_file("SET saved 1 PXAT 1000; INCR saved; PERSIST saved; "
                 "SADD lapsed a; PEXPIREAT lapsed 1000; SADD lapsed b; SUNIONSTORE copy lapsed; "
                 "HSETEX h PXAT 1000 FIELDS 2 f 1 g 1; HINCRBY h f 1; HPERSIST h FIELDS 1 f");
    assert_contains(assert_imports_as(file, NULL, "SET saved 2; SADD copy a b; HSET h f 2").errors,
                    "expired: 1 key and 1 member");
    assert_imports_as(file, "--drop-deadlines",
                      "SET saved 2; SADD lapsed a b; SADD copy a b; HSET h f 2 g 1");
    assert_imports_as(file, "--match=c*", "SADD copy a b");
}

static void relative_times_count_from_the_import(void **state)
{
    (void)state;
    const char *target = new_path();
    BACKUP_OK("import",
              aof_file("SETEX a 5000 1; SET b 1; EXPIRE b 5000; HSET h f 1; HEXPIRE h 5000 FIELDS 1 f; "
                       "RESTORE c 5000000 '\\x00\\x032.5\\t\\x00\\xef`n\\xde\\x13\\xf3\\xe8\\xe3'"),
              target);
    struct served served = served_from(target);
    for (const char *const *key = LIST("a", "b", "c"); *key; key++)
        assert_in_range(ask(served.client, "TTL %s", *key)->integer, 4000, 5000);
    assert_in_range(ask(served.client, "HTTL h FIELDS 1 f")->items[0].integer, 4000, 5000);
    served_finish(served);
}

static void refuses_by_name_what_it_cannot_apply(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"EVAL 'return 1' 0", "\"EVAL\" cannot be applied"},
        {"'OWN.\\x1bSET' a 2", "\"OWN.\\x1bSET\" cannot be applied"},
        {"SADD a x", "\"SADD\" cannot be applied: it answers \"WRONGTYPE"},
        {"GETSET a", "\"GETSET\" cannot be applied: it has the wrong number"},
        {"SELECT -1", "\"SELECT\" cannot be applied"},
        {"SWAPDB 0 20", "\"SWAPDB\" cannot be applied"},
    };
    const char *before = "SCRIPT LOAD 'return 1'; FUNCTION FLUSH; PFCOUNT p; SET a 1";
    assert_imports_as(aof_file(before), NULL, "SET a 1");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *file = aof_file(test_format("%s; %s", before, cases[i][0]));
        const char *expected =
            test_format("appendonly.aof: at offset %zu: the command %s", aof_of(before).size, cases[i][1]);
        assert_contains(import_refusal(file, NULL), expected);
        assert_contains(import_refusal(file, SKIP), expected);
    }
}

static void follows_skipped_keys_wherever_they_go(void **state)
{
    (void)state;
    struct served redis = redis_with_aof("--databases 32");
    struct remote *client = redis.client;
    const char *directory = redis.node->directory, *target = new_path();
    ask(client, "XADD in-base * a b");
    rewrite_aof(client);
    for (const char *const *line =
             LIST("MSET renamed-over 1 copied-over 1 stored-over 1 leaves 1 stays 1",
                  "RENAME in-base renamed-over", "XADD events * a b", "EXPIRE events 5000",
                  "COPY events copied-over REPLACE", "RPUSH names events",
                  "SORT names BY nosort GET * STORE sorted", "XGROUP CREATE replaced g 0 MKSTREAM",
                  "SET replaced 1 XX", "XADD deleted * a b", "DEL deleted", "SADD deleted a",
                  "GEOADD places 13 38 a", "GEORADIUS places 13 38 1 km STORE stored-over", "MOVE leaves 20",
                  "COPY stays stays DB 20", "SELECT 20", "DEL stays", "SELECT 0",
                  "EVAL \"return redis.call('restore', 'restored', 0, redis.call('dump', 'events'))\" 0",
                  "FUNCTION LOAD \"#!lua name=lib\\nredis.register_function('f', function() end)\"");
         *line; line++)
        assert_int_not_equal(ask(client, "%s", *line)->kind, RESPONSE_ERROR);

    const char *said = import_refusal(directory, NULL);
    for (const char *const *part =
             LIST("key \"events\" of database 0 (stream), from \"XADD\" at offset", "key \"renamed-over\"",
                  "key \"restored\"", "database 20", "function library", "cannot hold 7 of");
         *part; part++)
        assert_contains(said, *part);
    BACKUP_OK("import", directory, target, SKIP);
    expect(client, "DEL events renamed-over copied-over stored-over restored", "5");
    assert_string_equal(contents_at(target), contents_of(client));
    served_finish(redis);
}

static void refuses_to_guess_what_a_skipped_key_held(void **state)
{
    (void)state;
    for (const char *const *later = LIST("ZUNIONSTORE u 1 x", "RPUSH x a", "SET x 1 NX", "SET x 1 KEEPTTL",
                                         "RENAMENX a x", "SORT x STORE l", "SELECT 1; SET x 1; MOVE x 0");
         *later; later++)
        assert_contains(
            import_refusal(aof_file(test_format("SET a 1; ARSET x 0 v; ARDEL x 0; %s", *later)), SKIP),
            "depends on a key that Venn cannot hold");
    assert_contains(import_refusal(aof_file("SELECT 20; SET a 1; MOVE a 0"), SKIP),
                    "from a database above 15");
    assert_imports_as(
        aof_file("SET a 1; SELECT 20; FLUSHALL; SELECT 0; SET b 1; SELECT 20; FLUSHDB; SWAPDB 0 1"), SKIP,
        "SELECT 1; SET b 1");
}

static void a_rewrite_after_opening_changes_nothing(void **state)
{
    (void)state;
    struct served redis = redis_with_aof("");
    expect(redis.client, "MSET a 1 b 2", "OK");
    struct tool_source tool_source;
    struct loaded loaded;
    struct error error;
    assert_int_equal(tool_source_open(&tool_source, redis.node->directory, &error), STATUS_OK);
    expect(redis.client, "SET c 3", "OK");
    rewrite_aof(redis.client);
    expect(redis.client, "FLUSHALL", "OK");
    for (int loads = 0; loads < 2; loads++) {
        struct engine_stats stats;
        assert_int_equal(tool_source_load(&tool_source, TOOL_SOURCE_LATEST, &loaded, &error), STATUS_OK);
        engine_stats(loaded.engine, &stats);
        assert_int_equal(stats.databases[0].keys, 2);
        engine_destroy(loaded.engine);
    }
    assert_true(redis_files_have_grown(&tool_source.redis));
    tool_source_close(&tool_source);
    served_finish(redis);
}

struct replayed {
    uint64_t digest;
    uint64_t torn_size;
    size_t memory; /* still held at the end */
};

static struct replayed replay_bytes(struct slice bytes, bool as_pipe)
{
    size_t memory_before = memory_used();
    FILE *file = fmemopen((void *)bytes.data, bytes.size, "r");
    struct progress progress = {0};
    struct engine *engine = tool_source_create_engine(&progress);
    struct transaction *transaction = transaction_create(engine);
    struct unsupported unsupported = {UNSUPPORTED_REFUSE, .progress = &progress};
    struct aof_replay replay;
    struct aof_reader reader;
    struct error error;
    aof_replay_open(&replay, transaction, &unsupported);
    aof_reader_open(&reader, file, as_pipe ? AOF_SIZE_OF_PIPE : bytes.size, 0, SLICE(""));
    if (aof_replay_file(&replay, &reader, "test", &error) != STATUS_OK)
        FAIL("of %zu bytes: %s", bytes.size, error.text);
    struct replayed replayed = {in_process_digest(engine, 0),
                                reader.torn ? reader.end_offset - reader.torn_offset : 0,
                                memory_used() - memory_before};
    aof_reader_close(&reader);
    aof_replay_close(&replay);
    transaction_destroy(transaction);
    engine_destroy(engine);
    fclose(file);
    return replayed;
}

static void a_cut_anywhere_keeps_exactly_the_whole_writes(void **state)
{
    (void)state;
    struct buffer file = {0}, cut = {0};
    for (const char *const *write = LIST("SET a '*1\\r\\n\\x00'", "#TS:1700000000",
                                         "MULTI; INCR n; SELECT 2; #TS:1; INCR n; EXEC", "RPUSH l '' a");
         *write; write++) {
        size_t whole = file.size;
        buffer_append(&file, aof_of(*write));
        uint64_t digest = replay_bytes(slice_of(file.data, whole), false).digest;
        for (size_t size = whole; size < file.size; size++)
            for (size_t zeros = 0; zeros <= 100 * KIB; zeros += 100 * KIB) {
                cut.size = 0;
                buffer_append(&cut, slice_of(file.data, size));
                memset(buffer_extend(&cut, zeros), 0, zeros);
                struct replayed replayed = replay_bytes(buffer_slice(&cut), size % 2);
                assert_int_equal(replayed.digest, digest);
                assert_int_equal(replayed.torn_size, cut.size - whole);
            }
    }
    buffer_free(&file);
    buffer_free(&cut);
}

static void memory_follows_the_data_and_not_the_file(void **state)
{
    (void)state;
    struct slice churn = aof_of("DEL l; RPUSH l <names 5000>; SET s <bytes 200000>");
    struct buffer file = {0};
    buffer_append(&file, aof_of("MULTI"));
    while (file.size < 40 * MIB)
        buffer_append(&file, churn);
    buffer_append(&file, aof_of("EXEC"));
    struct replayed once = replay_bytes(churn, false), often = replay_bytes(buffer_slice(&file), false);
    assert_int_equal(often.digest, once.digest);
    assert_in_range(often.memory, 0, once.memory + MIB);
    assert_int_equal(replay_bytes(buffer_slice(&file), true).digest, once.digest);
    buffer_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_expires_before_the_end),
        cmocka_unit_test(relative_times_count_from_the_import),
        cmocka_unit_test(refuses_by_name_what_it_cannot_apply),
        cmocka_unit_test(follows_skipped_keys_wherever_they_go),
        cmocka_unit_test(refuses_to_guess_what_a_skipped_key_held),
        cmocka_unit_test(a_rewrite_after_opening_changes_nothing),
        cmocka_unit_test(a_cut_anywhere_keeps_exactly_the_whole_writes),
        cmocka_unit_test(memory_follows_the_data_and_not_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
