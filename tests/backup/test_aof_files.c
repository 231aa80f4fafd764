/* Which of Redis's files make up its data, and what is done about torn and damaged ones. The folders in
 * redis-files were written by those servers: an AOF, and an RDB file of the same data. */
#include "tests/backup/aof_scene.h"

#include "tests/support/workload.h"
#include "tools/harness/files.h"

#define MANIFEST "appendonly.aof.manifest"
#define BASE "appendonly.aof.2.base.rdb"
#define INCREMENT "appendonly.aof.2.incr.aof"
/* Holds `k`. A checksum of zero is not checked. */
#define RDB_WITH(properties) SLICE("REDIS0010" properties "\0\1k\1v\xff\0\0\0\0\0\0\0\0")
#define PREAMBLE RDB_WITH("\xfa\14aof-preamble\xc0\1")

enum {
    RANDOM_WRITES = 3000
};

#define INSPECT_OK(...) RUN_OK(test_built("venn-inspect"), __VA_ARGS__)

static struct outcome import_from_pipe(const char *producer, const char *target)
{
    return RUN("sh", "-c",
               test_format("%s | %s import /dev/stdin %s", producer, test_built("venn-backup"), target));
}

static void takes_the_whole_aof_and_refuses_a_part(void **state)
{
    (void)state;
    struct served redis = redis_with_aof("");
    expect(redis.client, "SET a 1", "OK");
    expect(redis.client, "SAVE", "OK");
    rewrite_aof(redis.client);
    expect(redis.client, "DEL a", "1");
    expect(redis.client, "SET b 2", "OK");
    const char *parts = path_in(redis.node->directory, "appendonlydir"),
               *dump = path_in(redis.node->directory, "dump.rdb");
    RUN_OK("touch", "-d", "1 hour ago", dump);
    struct slice base = test_read(path_in(parts, BASE)), increment = test_read(path_in(parts, INCREMENT));
    const char *whole = test_file("appendonly.aof", joined(base, increment)), *target = new_path();

    for (const char *const *source = LIST(whole, parts, redis.node->directory, path_in(parts, MANIFEST));
         *source; source++) {
        assert_imports_as(*source, NULL, "SET b 2");
        assert_contains(BACKUP_OK("verify", *source).output, "is sound");
        assert_contains(INSPECT_OK("dump", *source).output, "\"key\":\"b\"");
    }
    program_succeeded(import_from_pipe(test_format("cat %s", whole), target));
    INSPECT_OK("diff", parts, target);
    assert_contains(INSPECT_OK("summary", parts).output, "aof");
    BACKUP_OK("export", parts, new_path());
    BACKUP_OK("create", parts, new_path());

    assert_contains(import_refusal(path_in(parts, BASE), NULL), MANIFEST);
    assert_contains(import_refusal(path_in(parts, INCREMENT), NULL), MANIFEST);
    const char *renamed = test_file("dump.rdb", base);
    assert_contains(import_refusal(renamed, NULL), "only one part");
    assert_contains(import_refusal(test_file(INCREMENT, increment), NULL), "only one part");
    assert_contains(import_refusal(test_file("a.aof.1.base.aof", aof_of("SET a 1")), NULL), "only one part");
    assert_refused(import_from_pipe(test_format("cat %s", renamed), new_path()), "only one part");
    assert_refused(BACKUP("verify", renamed), "only one part");
    assert_contains(BACKUP_OK("salvage", renamed, new_path()).output, "lost: the writes in the other parts");
    assert_contains(assert_imports_as(dump, NULL, "SET a 1").errors, "older than the append-only file");
    served_finish(redis);
}

static void an_aof_that_was_turned_off_does_not_pass_for_the_data(void **state)
{
    (void)state;
    struct served redis = redis_with_aof("");
    const char *directory = redis.node->directory, *dump = path_in(directory, "dump.rdb");
    fill_with_everything(redis.client);
    ask(redis.client, "PFCOUNT visitors:1500");
    expect(redis.client, "SAVE", "OK");
    RUN_OK("touch", "-d", "1 hour", dump);
    BACKUP_OK("import", directory, new_path());

    expect(redis.client, "CONFIG SET appendonly no", "OK");
    expect(redis.client, "SADD names:3 late", "1");
    expect(redis.client, "SAVE", "OK");
    RUN_OK("touch", "-d", "1 hour", dump);
    assert_contains(import_refusal(directory, NULL), "dump.rdb is newer than the append-only file");
    served_finish(redis);
}

static void random_writes_come_out_as_in_redis(void **state)
{
    (void)state;
    for (const char *const *preamble = LIST("yes", "no"); *preamble; preamble++) {
        struct served redis =
            redis_with_aof(test_format("--aof-timestamp-enabled yes --aof-use-rdb-preamble %s", *preamble));
        struct workload workload = {random_seeded(test_seed()), 40, .shortest_life_ms = 10000000};
        struct phrase request = {0};
        for (int i = 0; i < RANDOM_WRITES; i++) {
            workload_write(&workload, &request);
            assert_non_null(remote_call(redis.client, &request));
            if (i == RANDOM_WRITES * 9 / 10)
                rewrite_aof(redis.client);
        }
        phrase_free(&request);
        const char *target = new_path();
        BACKUP_OK("import", redis.node->directory, target);
        expect(redis.client, "SAVE", "OK");
        assert_string_equal(INSPECT_OK("diff", path_in(redis.node->directory, "dump.rdb"), target).output,
                            "");
        served_finish(redis);
    }
}

static void reads_what_other_servers_wrote(void **state)
{
    (void)state;
    for (const char *const *server = LIST("redis-6.2", "redis-8.8", "valkey-9.1"); *server; server++) {
        const char *directory = path_in("tests/backup/redis-files", *server), *target = new_path();
        BACKUP_OK("import", directory, target);
        INSPECT_OK("diff", path_in(directory, "dump.rdb"), target);
        assert_contains(INSPECT_OK("get", target, "rescued", "--format", "json").output, "\"value\":\"2\"");
    }
}

/* A base that holds `k`, and two increments. */
static const char *parts_with(const char *manifest, struct slice first_increment)
{
    const char *directory = test_directory();
    put_file(directory, "a.manifest", slice_of_text(manifest));
    put_file(directory, "a base", RDB_WITH("\xfa\10aof-base\xc0\1"));
    put_file(directory, "a.1.incr.aof", first_increment);
    put_file(directory, "a.2.incr.aof", aof_of("APPEND k 2"));
    return directory;
}

static const char *parts(const char *manifest)
{
    return parts_with(manifest, aof_of("APPEND k 1; SELECT 5"));
}

#define BASE_LINE "file \"a\\x20base\" seq 1 type b"
#define ALL_LINES BASE_LINE "\nfile a.1.incr.aof seq 1 type i\nfile a.2.incr.aof seq 2 type i\n"

static void reads_a_manifest_as_people_save_it(void **state)
{
    (void)state;
    assert_imports_as(parts("\xef\xbb\xbf# it's edited\r\n\r\n"
                            "file gone seq 1 type h\r\n"
                            "type i seq 1 file a.1.incr.aof startoffset 7\r"
                            " FILE 'a base'\tSEQ 1 TYPE b \r\n"
                            "file a.2.incr.aof seq 2 type i"),
                      NULL, "SET k v12");
    const char *directory = parts(ALL_LINES);
    put_file(directory, "temp-a.manifest", SLICE("file"));
    put_file(directory, "copy", SLICE(ALL_LINES));
    assert_imports_as(directory, NULL, "SET k v12");
    assert_imports_as(path_in(directory, "copy"), NULL, "SET k v12");
    assert_contains(import_refusal(path_in(directory, "a base"), NULL), "a.manifest");
}

static void refuses_a_manifest_that_is_wrong(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "lists no file"},
        {ALL_LINES "file a.3.incr.aof seq 3 type i", "a.3.incr.aof is missing"},
        {ALL_LINES "file a.3.incr.aof seq 3 ty", "line 4"},
        {ALL_LINES "file b seq 2 type b", "second base"},
        {ALL_LINES "file b seq 2 type i", "out of order"},
        {ALL_LINES "file a.2.incr.aof seq 3 type i", "listed before"},
        {BASE_LINE " file a.1.incr.aof seq 1 type i", "line 1"},
        {"file ../a seq 1 type b", "beside the manifest"},
        {"file \"a seq 1 type b", "quote"},
        {BASE_LINE, "does not list \"a."},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(import_refusal(parts(cases[i][0]), NULL), cases[i][1]);
    assert_contains(
        assert_imports_as(parts(BASE_LINE "\nfile a.1.incr.aof seq 1 type i"), NULL, "SET k v1").errors,
        "does not list \"a.2.incr.aof\"");

    const char *directory = parts(ALL_LINES), *target = new_path();
    files_remove_tree(path_in(directory, "a.2.incr.aof"));
    assert_contains(BACKUP_OK("salvage", directory, target).output, "a.2.incr.aof is missing");
    INSPECT_OK("diff", target, aof_file("SET k v1"));
    put_file(directory, "b.manifest", SLICE(ALL_LINES));
    assert_contains(import_refusal(directory, NULL), "Name the one that is meant");
    files_remove_tree(path_in(directory, "a.manifest"));
    files_remove_tree(path_in(directory, "b.manifest"));
    assert_contains(import_refusal(directory, NULL), "not their manifest");
}

static void leaves_out_a_torn_tail_of_the_last_file(void **state)
{
    (void)state;
    struct slice whole = aof_of("#TS:1700000000; SET a 1; MULTI; INCR a; EXEC");
    const struct slice tails[] = {SLICE("*2\r\n$3\r\nDEL\r\n$1\r"), aof_of("MULTI; DEL a"), SLICE("#TS:17"),
                                  SLICE("\0\0\0"), SLICE("*2\r\n$3\r\nD\0\0\0\0\0\0\0\0\0\0\0\0")};
    for (size_t i = 0; i < COUNT_OF(tails); i++) {
        struct slice torn = joined(whole, tails[i]);
        const char *said = assert_imports_as(test_file("appendonly.aof", torn), NULL, "SET a 2").errors;
        assert_contains(
            said, test_format("at offset %zu. Its last %zu bytes are left out", whole.size, tails[i].size));
        assert_contains(import_refusal(parts_with(ALL_LINES, torn), NULL),
                        test_format("a.1.incr.aof: at offset %zu", whole.size));
    }
}

static void refuses_damage_in_the_middle(void **state)
{
    (void)state;
    struct slice before = aof_of("SET a 1"), after = aof_of("SET b 2; MULTI; SET c 3; EXEC");
    const struct slice faults[] = {SLICE("\0\0\0\0"),      SLICE("*2\r\n$3\r\nDEL\r\n"),
                                   SLICE("junk\r\n"),      SLICE("*2\r\n$3\r\nDEL\r\n$9001\r\na\r\n"),
                                   aof_of("MULTI; DEL a"), aof_of("EXEC"),
                                   SLICE("*0\r\n")};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        const char *file = test_file("appendonly.aof", joined(joined(before, faults[i]), after)),
                   *target = new_path();
        assert_contains(import_refusal(file, NULL),
                        test_format("appendonly.aof: at offset %zu", before.size));
        assert_contains(BACKUP_OK("salvage", file, target).output, "lost: all that follows");
        INSPECT_OK("diff", target, aof_file("SET a 1"));
    }
    assert_contains(
        import_refusal(test_file("a.aof", SLICE("*3\n$3\nSET\n$1\na\n$20\n01234567890123456789\n")), NULL),
        "CRLF to LF");
}

static void tells_commands_from_other_bytes_after_an_rdb(void **state)
{
    (void)state;
    struct slice rdb = RDB_WITH("\xfa\10aof-base\xc0\0");
    const struct slice others[] = {SLICE("\n"),    SLICE("junk"), SLICE("\0\0"),
                                   SLICE("*junk"), SLICE("#"),    rdb};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_contains(import_refusal(test_file("dump.rdb", joined(rdb, others[i])), NULL),
                        test_format("at offset %zu: the RDB data ends there", rdb.size));
    assert_imports_as(test_file("dump.rdb", joined(rdb, aof_of("APPEND k 1"))), NULL, "SET k v1");
    assert_imports_as(test_file("appendonly.aof", PREAMBLE), NULL, "SET k v");
    assert_contains(import_refusal(test_file("dump.rdb", PREAMBLE), NULL), "only one part");

    struct served redis = redis_with_aof("--repl-diskless-sync-delay 0");
    program_succeeded(import_from_pipe(test_format("redis-cli -p %d --rdb -", redis.node->port), new_path()));
    served_finish(redis);
}

static void only_an_aof_may_be_empty(void **state)
{
    (void)state;
    assert_imports_as(aof_file(""), NULL, "");
    assert_contains(import_refusal(test_file("dump.rdb", SLICE("")), NULL), "empty");
    assert_contains(import_refusal(test_file("dump.rdb", SLICE("\0\0\0")), NULL), "not an RDB file");
    assert_refused(import_from_pipe("true", new_path()), "empty");
    assert_contains(import_refusal(test_directory(), NULL), "holds no RDB or append-only file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_the_whole_aof_and_refuses_a_part),
        cmocka_unit_test(an_aof_that_was_turned_off_does_not_pass_for_the_data),
        cmocka_unit_test(random_writes_come_out_as_in_redis),
        cmocka_unit_test(reads_what_other_servers_wrote),
        cmocka_unit_test(reads_a_manifest_as_people_save_it),
        cmocka_unit_test(refuses_a_manifest_that_is_wrong),
        cmocka_unit_test(leaves_out_a_torn_tail_of_the_last_file),
        cmocka_unit_test(refuses_damage_in_the_middle),
        cmocka_unit_test(tells_commands_from_other_bytes_after_an_rdb),
        cmocka_unit_test(only_an_aof_may_be_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
