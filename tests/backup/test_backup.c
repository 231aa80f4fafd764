#include "tests/backup/scene.h"

#include "tests/support/parting.h"
#include "tools/harness/files.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static const char *restored(const char *source, const char *option, const char *value)
{
    const char *target = new_path();
    BACKUP_OK("restore", source, target, option, value);
    return target;
}

static const char *checksums_of(const char *directory)
{
    return RUN_OK("find", directory, "-type", "f", "-exec", "cksum", "{}", "+").output;
}

static void restores_everything_and_changes_no_source(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory, *backup = new_path(), *copy = new_path();
    fill_with_everything(served->client);
    expect(served->client, "SAVE", "OK");
    expect(served->client, "SETRANGE large 600000 x", "600001");
    expect(served->client, "SPEXPIREAT ids:3 9999999999999 MEMBERS 1 0", "[1]");
    const char *expected = contents_of(served->client);
    node_crash(served->node);

    const char *before = checksums_of(directory);
    BACKUP_OK("create", directory, backup);
    assert_string_equal(contents_at(restored(directory, NULL, NULL)), expected);
    assert_string_equal(checksums_of(directory), before);

    RUN_OK("chmod", "-R", "a-w", backup);
    assert_contains(BACKUP_OK("verify", backup).output, "is sound");
    BACKUP_OK("create", backup, copy);
    RUN_OK("chmod", "-R", "u+w", backup);
    struct served again = served_from(restored(copy, NULL, NULL));
    assert_string_equal(contents_of(again.client), expected);
    expect(again.client, "SPEXPIRETIME ids:3 MEMBERS 1 0", "[9999999999999]");
    expect(again.client, "SADD later a", "1");
    node_crash_and_restart(again.node, &again.client);
    expect(again.client, "SMEMBERS later", "[a]");
    served_finish(again);
}

static void undoes_a_flush_after_further_snapshots(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory;
    fill_with_everything(served->client);
    const char *expected = contents_of(served->client), *lsn = last_lsn(directory), *time = time_now();
    expect(served->client, "FLUSHALL", "OK");
    for (int i = 0; i < 5; i++) {
        add_names(served->client, "after", i, 1);
        expect(served->client, "SAVE", "OK");
    }
    node_crash_and_restart(served->node, &served->client);
    assert_string_equal(contents_at(restored(directory, "--until", time)), expected);
    assert_string_equal(contents_at(restored(directory, "--until-lsn", lsn)), expected);
    assert_string_equal(
        contents_at(restored(directory, "--until-lsn", test_format("%d", (int)strtol(lsn, NULL, 10) + 1))),
        "");

    const char *target = new_path(), *range = test_format("LSN 0 to %s", last_lsn(directory));
    assert_refused(BACKUP("restore", directory, target, "--until", "10m"), range);
    assert_refused(BACKUP("restore", directory, target, "--until", "2999-01-01"), range);
    assert_refused(BACKUP("restore", directory, target, "--until-lsn", "1000"), range);
    assert_nothing_at(target);
}

static void a_restored_store_has_no_empty_past(void **state)
{
    struct served *served = *state;
    add_names(served->client, "names", 0, 2000);
    const char *target = restored(served->node->directory, NULL, NULL);
    assert_refused(BACKUP("restore", target, new_path(), "--until-lsn", "0"), "LSN 1 to 1");
    assert_int_equal(unlink(path_in(target, "snapshots-1.mdb")), 0);
    struct instance *node = venn_prepare("");
    assert_int_equal(rename(target, node->directory), 0);
    assert_contains(node_refuses_to_start(node), "venn-backup salvage");
    node_finish(node);
}

static void adds_only_what_is_new_and_prunes_the_rest(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory, *backup = new_path(), *expected[3], *lsns[3];
    add_names(served->client, "bulk", 0, 60000);
    expect(served->client, "SAVE", "OK");
    BACKUP_OK("create", directory, backup);
    assert_contains(BACKUP_OK("create", directory, backup).output, "Added 0 B");
    uint64_t first_size = files_tree_bytes(backup);
    add_names(served->client, "bulk", 60000, 3);
    expect(served->client, "SAVE", "OK");
    BACKUP_OK("create", directory, backup);
    assert_true(files_tree_bytes(backup) - first_size < first_size / 20);

    expect(served->client, "DEL bulk", "1");
    for (int i = 0; i < 3; i++) {
        add_names(served->client, "names", i * 500, 500);
        expected[i] = contents_of(served->client);
        lsns[i] = last_lsn(directory);
        expect(served->client, "SAVE", "OK");
        add_names(served->client, "tail", i, 1);
        BACKUP_OK("create", directory, backup);
    }
    assert_null(strstr(BACKUP_OK("list", backup).output, "gap"));
    assert_string_equal(contents_at(restored(backup, "--until-lsn", lsns[0])), expected[0]);

    assert_contains(BACKUP_OK("prune", backup, "--keep", "2").output, "removed 4 points");
    assert_true(files_tree_bytes(backup) < first_size / 10);
    assert_refused(BACKUP("restore", backup, new_path(), "--until-lsn", lsns[0]), "points 5 to 6");
    for (int i = 1; i < 3; i++)
        assert_string_equal(contents_at(restored(backup, "--until-lsn", lsns[i])), expected[i]);
    add_names(served->client, "tail", 10, 1);
    BACKUP_OK("create", directory, backup);
    BACKUP_OK("verify", backup);
    assert_string_equal(contents_at(restored(backup, NULL, NULL)), contents_of(served->client));
}

struct writer {
    struct remote *client;
    atomic_int acknowledged;
    atomic_bool stop;
};

/* Both keys change in one record, and snapshots keep trimming the log. */
static void *keep_writing(void *context)
{
    struct writer *writer = context;
    const char *step = "EVAL \"redis.call('SETRANGE', 'filler', 0, "
                       "string.rep(redis.sha1hex(redis.call('INCR', 'count')), 99)) "
                       "return redis.call('SADD', 'seen', redis.call('GET', 'count'))\" 0";
    while (!writer->stop) {
        const struct response *reply = remote_call_line(writer->client, step);
        if (!reply || reply->integer != 1)
            break;
        if (++writer->acknowledged % 16 == 0)
            remote_call_line(writer->client, "BGSAVE");
    }
    return NULL;
}

static void check_consistent(const char *backup, int acknowledged)
{
    struct served copy = served_from(restored(backup, NULL, NULL));
    int64_t count = ask_integer(copy.client, "INCRBY count 0");
    assert_true(count >= acknowledged);
    assert_int_equal(ask_integer(copy.client, "SCARD seen"), count);
    expect(copy.client, "SCARD bulk", "40000");
    served_finish(copy);
}

static void is_consistent_under_load_and_survives_kills(void **state)
{
    struct served *served = *state;
    const char *backup = new_path();
    add_names(served->client, "bulk", 0, 40000);
    struct writer writer = {.client = served->client};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, keep_writing, &writer), 0);
    const char *const *create = LIST(test_built("venn-backup"), "create", served->node->directory, backup);
    int safe = -1;
    for (int round = 0; round < 6; round++) {
        const char *log = test_file("log", SLICE(""));
        pid_t child = child_start(&(struct child_options){.arguments = create, .output = log, .errors = log});
        usleep((useconds_t)((test_seed() >> round) % 8000));
        child_kill(child);
        if (safe >= 0 || access(backup, F_OK) == 0)
            check_consistent(backup, safe);
        WAIT_UNTIL(writer.acknowledged > safe + 20);
        safe = writer.acknowledged;
        assert_string_equal(
            program_succeeded(program_run((struct child_options){.arguments = create})).errors, "");
        check_consistent(backup, safe);
    }
    writer.stop = true;
    pthread_join(thread, NULL);
    BACKUP_OK("verify", backup);
}

static void points_stay_right_when_the_source_is_replaced(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory, *backup = new_path(), *older = new_path();
    expect(served->client, "SADD s shared", "1");
    node_stop(served->node);
    RUN_OK("cp", "-a", directory, older);
    struct served first = served_from(directory), second = served_from(older);
    expect(first.client, "SADD s first", "1");
    expect(first.client, "SAVE", "OK");
    const char *time = time_now();
    BACKUP_OK("create", first.node->directory, backup);
    expect(second.client, "SADD s second", "1");
    expect(second.client, "SAVE", "OK");
    expect(second.client, "SADD s third", "1");
    assert_contains(BACKUP_OK("create", second.node->directory, backup).errors,
                    "does not go on from point 1");

    assert_string_equal(contents_at(restored(backup, NULL, NULL)), contents_of(second.client));
    assert_string_equal(contents_at(restored(backup, "--until", time)), contents_of(first.client));
    assert_refused(BACKUP("restore", backup, new_path(), "--until-lsn", "2"), "--point");
    const char *other = restored(backup, "--point", "1");
    assert_refused(BACKUP("create", other, backup), "--new-store");
    BACKUP_OK("create", other, backup, "--new-store");
    assert_string_equal(contents_at(restored(backup, NULL, NULL)), contents_of(first.client));
    served_finish(first);
    served_finish(second);
}

static void points_stay_right_when_the_source_is_rewound(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory;
    const char *before_cut = new_path(), *with_tail = new_path(), *across_gap = new_path();
    expect(served->client, "SADD s shared", "1");
    BACKUP_OK("create", directory, before_cut);
    expect(served->client, "SADD s tail", "1");
    expect(served->client, "SAVE", "OK");
    const char *old_contents = contents_of(served->client);
    BACKUP_OK("create", directory, with_tail);
    BACKUP_OK("create", directory, across_gap);
    served_rewind(served, 1);
    expect(served->client, "SADD s next", "1");
    expect(served->client, "SAVE", "OK");
    expect(served->client, "SADD s last", "1");

    assert_null(strstr(BACKUP_OK("create", directory, before_cut).errors, "does not go on"));
    assert_string_equal(contents_at(restored(before_cut, NULL, NULL)), contents_of(served->client));
    assert_contains(BACKUP_OK("create", directory, with_tail).errors, "does not go on from point 1");
    /* Its history begins with the very LSN at which the point ends, on the same timeline. */
    expect(served->client, "CONFIG SET history 0", "OK");
    WAIT_UNTIL(BACKUP("restore", directory, new_path(), "--until-lsn", "1").status == 1);
    BACKUP_OK("create", directory, across_gap);
    const char *const backups[] = {with_tail, across_gap};
    for (size_t i = 0; i < COUNT_OF(backups); i++) {
        assert_string_equal(contents_at(restored(backups[i], NULL, NULL)), contents_of(served->client));
        assert_string_equal(contents_at(restored(backups[i], "--point", "1")), old_contents);
        assert_refused(BACKUP("restore", backups[i], new_path(), "--until-lsn", "2"), "--point");
    }
    expect(served->client, "SADD s more", "1");
    assert_null(strstr(BACKUP_OK("create", directory, with_tail).errors, "does not go on"));
}

static void selects_keys_and_drops_deadlines(void **state)
{
    struct served *served = *state;
    const char *backup = new_path(), *target = new_path();
    expect(served->client, "MSET user:1 a other b", "OK");
    expect(served->client, "SADD user:2 stays goes", "2");
    expect(served->client, "SET user:3 c", "OK");
    expect(served->client,
           "EVAL \"redis.call('PEXPIRE', 'user:3', 20) return redis.call('SPEXPIRE', 'user:2', 20, "
           "'MEMBERS', 1, 'goes')\" 0",
           "[1]");
    expect_eventually(served->client, "SCARD user:2", "1");
    BACKUP_OK("create", served->node->directory, backup);
    assert_contains(BACKUP_OK("restore", backup, new_path(), "--until-lsn", "4").errors,
                    "1 key and 1 member");
    BACKUP_OK("restore", backup, target, "--until-lsn", "4", "--match", "user:*", "--drop-deadlines");
    struct served copy = served_from(target);
    expect(copy.client, "KEYS *", "~[user:1, user:2, user:3]");
    expect(copy.client, "TTL user:3", "-1");
    expect(copy.client, "STTL user:2 MEMBERS 2 stays goes", "[-1, -1]");
    served_finish(copy);
}

static void writes_over_nothing(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory, *file = test_file("mine", SLICE("mine"));
    const char *occupied = test_directory(), *empty = test_directory(), *target = new_path();
    expect(served->client, "SET a b", "OK");
    assert_true(files_write(path_in(occupied, "notes"), SLICE("mine")));
    const char *const *taken = LIST(file, occupied, directory);
    for (const char *const *verb = LIST("create", "restore", "salvage", "export"); *verb; verb++)
        for (size_t i = 0; taken[i]; i++)
            assert_refused(BACKUP(*verb, directory, taken[i]), "already exists");
    assert_true(slice_equal(test_read(file), SLICE("mine")));
    assert_string_equal(RUN_OK("ls", "-A", occupied).output, "notes\n");

    assert_refused(BACKUP("restore", occupied, target), "neither");
    assert_refused(BACKUP("create", file, target), file);
    assert_refused(RUN("prlimit", "--fsize=20000", test_built("venn-backup"), "restore", directory, target),
                   target);
    assert_nothing_at(target);

    BACKUP_OK("restore", directory, test_format("%s/", empty));
    assert_string_equal(contents_at(empty), contents_of(served->client));

    BACKUP_OK("create", directory, target);
    int reader = open(target, O_RDONLY | O_CLOEXEC);
    assert_int_equal(flock(reader, LOCK_SH), 0);
    assert_refused(BACKUP("prune", target, "--keep", "1"), "in use");
    close(reader);
}

/* It runs in a directory of its own, where the names are relative. */
static struct outcome backup_in(const char *place, const char *verb, const char *source, const char *target)
{
    return RUN("env", "-C", place, test_built("venn-backup"), verb, source, target);
}

static void a_name_that_is_not_local_makes_nothing_here(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory, *place = test_directory();
    expect(served->client, "SET a b", "OK");
    for (const char *const *verb = LIST("create", "restore", "salvage", "export"); *verb; verb++) {
        for (const char *const *name = LIST("user@host:path", "host:", "remote:venn", "ann@host10:22",
                                            "nas01:14-days", "db-01:2026-03-01.rdb", "s3://b/k");
             *name; name++)
            assert_refused(backup_in(place, *verb, directory, *name), "names another machine");
        if (strcmp(*verb, "export") != 0)
            assert_refused(backup_in(place, *verb, directory, "-"), "standard output");
    }
    assert_refused(
        RUN("env", "-C", place, test_built("venn-inspect"), "keys", directory, "--output", "host:keys"),
        "names another machine");
    assert_string_equal(RUN_OK("ls", "-A", place).output, "");
    program_succeeded(backup_in(place, "create", directory, "./user@host:path"));
    assert_refused(backup_in(place, "create", directory, "user@host:path"), "names another machine");
    program_succeeded(backup_in(place, "export", directory, "venn-2026-03-01T14:05:09.rdb"));
}

static void a_dash_is_a_standard_stream(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory, *place = test_directory(), *target = new_path();
    fill_with_everything(served->client);
    RUN_OK("env", "-C", place, "bash", "-c",
           "set -o pipefail; \"$0\" export \"$1\" - | \"$0\" import - \"$2\"", test_built("venn-backup"),
           directory, target);
    assert_string_equal(contents_at(target), contents_of(served->client));
    assert_string_equal(
        RUN_OK("env", "-C", place, test_built("venn-inspect"), "keys", directory, "--output", "-").output,
        RUN_OK(test_built("venn-inspect"), "keys", directory).output);
    assert_string_equal(RUN_OK("ls", "-A", place).output, "");
    assert_refused(RUN("sh", "-c", "\"$0\" export \"$1\" - >/dev/full", test_built("venn-backup"), directory),
                   "No space left");
}

static void refuses_a_wrong_command_line(void **state)
{
    (void)state;
    const char *const *lines[] = {
        LIST("frob"),
        LIST("restore", "a"),
        LIST("restore", "a", "b", "--keep", "1"),
        LIST("restore", "a", "b", "--until", "10"),
        LIST("restore", "a", "b", "--until", "1m", "--until-lsn", "1"),
        LIST("restore", "a", "b", "--until-lsn", "-1"),
        LIST("restore", "a", "b", "--match", "a", "--match", "b"),
        LIST("restore", "a", "b", "--frob"),
        LIST("prune", "a"),
        LIST("prune", "a", "--keep", "0"),
        LIST("export", "a", "b", "--for", "memcached"),
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const char *arguments[10] = {test_built("venn-backup")};
        for (size_t j = 0; lines[i][j]; j++)
            arguments[j + 1] = lines[i][j];
        struct outcome outcome = program_run((struct child_options){.arguments = arguments});
        assert_int_equal(outcome.status, 2);
        assert_contains(outcome.errors, "--help");
    }
    assert_contains(BACKUP_OK("--help").output, "Examples:");
    assert_null(strstr(BACKUP_OK("prune", "--help").output, "--until-lsn"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(restores_everything_and_changes_no_source),
        served_test(undoes_a_flush_after_further_snapshots),
        served_test(a_restored_store_has_no_empty_past),
        served_test(adds_only_what_is_new_and_prunes_the_rest),
        served_test(is_consistent_under_load_and_survives_kills),
        cmocka_unit_test_prestate_setup_teardown(is_consistent_under_load_and_survives_kills, served_setup,
                                                 served_teardown, "--history 0"),
        served_test(points_stay_right_when_the_source_is_replaced),
        served_test(points_stay_right_when_the_source_is_rewound),
        served_test(selects_keys_and_drops_deadlines),
        served_test(writes_over_nothing),
        served_test(a_name_that_is_not_local_makes_nothing_here),
        served_test(a_dash_is_a_standard_stream),
        cmocka_unit_test(refuses_a_wrong_command_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
