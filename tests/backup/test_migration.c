#include "tests/backup/aof_scene.h"

#include "tools/harness/files.h"

#include <sys/stat.h>

static struct served start_redis(void)
{
    struct instance *node = redis_start("--databases 32");
    return (struct served){node, node_connect(node)};
}

static void goes_to_redis_and_back(void **state)
{
    (void)state;
    struct served redis = start_redis();
    const char *dump = path_in(redis.node->directory, "dump.rdb"), *imported = new_path(),
               *backup = new_path();
    fill_with_everything(redis.client);
    int64_t visitors = ask_integer(redis.client, "PFCOUNT visitors:1500");
    const char *expected = contents_of(redis.client);
    expect(redis.client, "SAVE", "OK");

    struct instance *mistaken = venn_prepare("");
    mkdir(mistaken->directory, S_IRWXU);
    assert_true(files_write(path_in(mistaken->directory, "dump.rdb"), test_read(dump)));
    assert_contains(node_refuses_to_start(mistaken),
                    test_format("`venn-backup import %s NEW_DIR`", mistaken->directory));
    BACKUP_OK("import", mistaken->directory, new_path());
    node_finish(mistaken);

    BACKUP_OK("create", dump, backup);
    BACKUP_OK("restore", backup, imported);
    assert_string_equal(contents_at(imported), expected);
    BACKUP_OK("import", dump, imported);
    struct served venn = served_from(imported);
    assert_string_equal(contents_of(venn.client), expected);
    assert_int_equal(ask_integer(venn.client, "PFCOUNT visitors:1500"), visitors);
    expect(venn.client, "PFADD visitors:3 another", "1");
    expect(venn.client, "PFCOUNT visitors:3", "4");

    node_crash(redis.node);
    files_remove_tree(dump);
    BACKUP_OK("export", venn.node->directory, dump);
    node_start(redis.node);
    remote_close(redis.client);
    redis.client = node_connect(redis.node);
    assert_string_equal(contents_of(redis.client), contents_of(venn.client));
    expect(redis.client, "PFADD visitors:3 another more", "1");
    expect(redis.client, "PFCOUNT visitors:3", "5");
    served_finish(venn);
    served_finish(redis);
}

static void names_what_it_cannot_hold(void **state)
{
    (void)state;
    struct served redis = start_redis();
    const char *dump = path_in(redis.node->directory, "dump.rdb"), *target = new_path();
    expect(redis.client, "SET plain 1", "OK");
    expect(redis.client, "XADD \"events\\x1b\" 1-1 a b", "1-1");
    expect(redis.client, "FUNCTION LOAD \"#!lua name=lib\\nredis.register_function('f', function() end)\"",
           "lib");
    expect(redis.client, "SELECT 20", "OK");
    expect(redis.client, "SET far 1", "OK");
    expect(redis.client, "SAVE", "OK");
    struct outcome refusal = BACKUP("import", dump, target);
    assert_refused(refusal, "key \"events\\x1b\" of database 0 (stream)");
    assert_refused(refusal, "key \"far\" of database 20");
    assert_refused(refusal, "function");
    assert_nothing_at(target);
    assert_contains(BACKUP_OK("import", dump, target, "--skip-unsupported").output, "1 key; skipped 3");
    served_finish(redis);
}

static void exports_member_deadlines_only_where_they_fit(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory, *file = new_path(), *target = new_path();
    expect(served->client, "HSET h a 1 b 2", "2");
    expect(served->client, "HPEXPIREAT h 9999999999999 FIELDS 1 a", "[1]");
    assert_refused(BACKUP("export", directory, file), "--for redis-7.4");
    assert_nothing_at(file);
    for (const char *const *server = LIST("redis-7.4", "valkey-9"); *server; server++) {
        BACKUP_OK("export", directory, file, "--for", *server);
        BACKUP_OK("import", file, target);
        struct served copy = served_from(target);
        expect(copy.client, "HPEXPIRETIME h FIELDS 2 a b", "[9999999999999, -1]");
        served_finish(copy);
        files_remove_tree(file);
    }
    expect(served->client, "SADDEX s PXAT 9999999999999 MEMBERS 1 m", "1");
    expect(served->client, "PEXPIREAT s 9999999999999", "1");
    assert_refused(BACKUP("export", directory, file, "--for", "redis-7.4"), "the set \"s\"");
    BACKUP_OK("export", directory, file, "--drop-member-deadlines");
    BACKUP_OK("import", file, target);
    expect(served->client, "HPERSIST h FIELDS 1 a", "[1]");
    expect(served->client, "SPERSIST s MEMBERS 1 m", "[1]");
    assert_string_equal(contents_at(target), contents_of(served->client));
}

/* A checksum of zero is not checked. */
#define RDB(items) test_file("dump.rdb", SLICE("REDIS0009" items "\xff\0\0\0\0\0\0\0\0"))

static void handles_twins_passed_deadlines_and_damage(void **state)
{
    (void)state;
    const char *target = new_path();
    assert_refused(BACKUP("import", RDB("\0\1k\1v\0\1k\1w"), target), "\"k\" is there twice");
    const char *cut = test_file("cut.rdb", SLICE("REDIS0009\0\1k\1v\0\1j\7w"));
    assert_refused(BACKUP("import", cut, target), "offset");
    assert_nothing_at(target);
    assert_contains(BACKUP_OK("salvage", cut, new_path()).output, "wrote 1 key");

    const char *stale = RDB("\xfc\1\0\0\0\0\0\0\0\0\1k\1v\0\1j\1w");
    assert_contains(BACKUP_OK("import", stale, new_path()).errors, "expired: 1 key");
    assert_contains(BACKUP_OK("import", stale, new_path(), "--drop-deadlines").output, "wrote 2 keys");
    BACKUP_OK("import", RDB(""), target);
    assert_string_equal(contents_at(target), "");
}

/* Runs the example under a heading of the manual, with Redis at hand under the names that it uses. The line
 * that starts a server is the caller's. */
static void follow_recipe(const char *heading, const char *directory, const struct instance *redis)
{
    const char *text = strstr((const char *)test_read("docs/migration.md").data, heading);
    assert_non_null(text);
    text = strstr(text, "\n\n    ") + 2;
    struct buffer script = {0};
    buffer_printf(&script, "cd %s; PATH=%s:$PATH; ln -sfn %s redis", directory, test_built(""),
                  redis->directory);
    for (const char *line; *text == ' ' && (line = test_next_line(&text)); text += *text == '\n') {
        line += strspn(line, " ");
        const char *home = strstr(line, "/var/lib/redis");
        if (home)
            line = test_format("%.*s%s", (int)(home - line), line, home + strlen("/var/lib/"));
        if (strncmp(line, "redis-cli ", strlen("redis-cli ")) == 0)
            line = test_format("redis-cli -p %d %s", redis->port, line + strlen("redis-cli "));
        if (strncmp(line, "venn-server ", strlen("venn-server ")) != 0)
            buffer_printf(&script, "\n%s", line);
    }
    RUN_OK("sh", "-ec", (const char *)script.data);
    buffer_free(&script);
}

static void the_manuals_recipes_work(void **state)
{
    (void)state;
    struct served redis = redis_with_aof("--repl-diskless-sync-delay 0");
    const char *by_rdb = test_directory(), *by_aof = test_directory();
    fill_with_everything(redis.client);
    rewrite_aof(redis.client);
    expect(redis.client, "DEL long", "1");
    const char *expected = contents_of(redis.client);
    follow_recipe("## From an RDB file", by_rdb, redis.node);
    assert_string_equal(contents_at(path_in(by_rdb, "venn-data")), expected);
    follow_recipe("## From an append-only file", by_aof, redis.node);
    follow_recipe("## Checking the result", by_aof, redis.node);
    served_finish(redis);

    redis = start_redis();
    node_stop(redis.node);
    follow_recipe("## Back to Redis", by_aof, redis.node);
    assert_string_equal(contents_at(path_in(by_aof, "venn-data")), expected);
    node_start(redis.node);
    remote_close(redis.client);
    redis.client = node_connect(redis.node);
    assert_string_equal(contents_of(redis.client), expected);
    served_finish(redis);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(goes_to_redis_and_back),
        cmocka_unit_test(the_manuals_recipes_work),
        cmocka_unit_test(names_what_it_cannot_hold),
        served_test(exports_member_deadlines_only_where_they_fit),
        cmocka_unit_test(handles_twins_passed_deadlines_and_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
