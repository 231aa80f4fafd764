/* What a replica's files say of when things happened. */
#include "base/clock.h"
#include "tests/replication/group.h"
#include "tests/support/program.h"
#include "tools/common/time_text.h"

#include <unistd.h>

/* A moment between what came before and what comes after. */
static const char *mark_time(void)
{
    usleep(5000);
    const char *text = test_format("%s", time_format(system_clock.wall_us(&system_clock)).text);
    usleep(5000);
    return text;
}

static struct outcome members_at(const char *source, const char *time)
{
    return RUN(test_built("venn-inspect"), "get", source, "s", "--format", "csv", "--until", time);
}

static void a_backup_of_a_replica_ends_with_its_last_write(void **state)
{
    (void)state;
    struct served primary = served_start("--sync-replicas auto");
    struct served replica = member_start_replica(&primary, "");
    member_await_link(&replica);
    expect(primary.client, "SADD s first", "1");
    const char *between = mark_time();
    expect(primary.client, "SADD s second", "1");
    expect(primary.client, "WAIT 1 0", "1");
    const char *cut_off = mark_time();
    int unused_port;
    int reservation = port_reserve(&unused_port);
    expect(replica.client, test_format("REPLICAOF 127.0.0.1 %d", unused_port), "OK");
    expect(primary.client, "SADD s missed", "1");
    const char *missed = mark_time();
    expect(replica.client, "SAVE", "OK");

    const char *backup = test_format("%s/backup", test_directory());
    struct outcome created = RUN_OK(test_built("venn-backup"), "create", replica.node->directory, backup);
    const char *stated = strstr(created.output, "LSN 2, ") + strlen("LSN 2, ");
    assert_true(strncmp(between, stated, strlen(between)) < 0 &&
                strncmp(stated, cut_off, strlen(cut_off)) < 0);
    for (const char *const *source = LIST(backup, replica.node->directory); *source; source++) {
        assert_contains(members_at(*source, missed).errors, "outside the history");
        assert_contains(program_succeeded(members_at(*source, between)).output, "first");
    }
    close(reservation);
    served_finish(replica);
    served_finish(primary);
}

static void writes_keep_their_times_when_a_replica_catches_up(void **state)
{
    (void)state;
    struct served primary = served_start("--sync-replicas auto");
    struct served replica = member_start_replica(&primary, "");
    member_await_link(&replica);
    expect(primary.client, "SADD s early", "1");
    expect(primary.client, "WAIT 1 0", "1");
    member_crash(&replica);
    expect(primary.client, "SADD s while-away", "1");
    const char *between = mark_time();
    expect(primary.client, "SADD s late", "1");
    member_revive(&replica);
    assert_same_data(&primary, &replica);
    const char *members = program_succeeded(members_at(replica.node->directory, between)).output;
    assert_contains(members, "while-away");
    assert_null(strstr(members, "late"));
    served_finish(replica);
    served_finish(primary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backup_of_a_replica_ends_with_its_last_write),
        cmocka_unit_test(writes_keep_their_times_when_a_replica_catches_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
