/* While a sync is under way, no client learns of the writes that it covers, and others are served. */
#include "tests/support/servers.h"
#include "tests/support/slow_disk.h"

enum {
    SYNC_MS = 500,
    BYSTANDERS = 3,
    QUICK_WRITES = 100,
};

struct exchange {
    const char *request, *reply;
};

static const struct exchange WRITES[] = {
    {"SADD tags new", "1"},
    {"DEL doomed", "1"},
    {"RPUSH jobs first", "1"},
    {"SUNIONSTORE stored big tags", "20002"},
};

static const struct exchange WITNESSES[] = {
    {"SISMEMBER tags new", "1"},
    {"SADD tags new", "0"},
    {"GET tags", "error WRONGTYPE"},
    {"SDIFF tags big", "~[old, new]"},
    {"EXISTS doomed", "0"},
    {"SCARD stored", "20002"},
    {"KEYS doom*", "[]"},
    {"SCAN 0 MATCH doom* COUNT 1000", "['0', []]"},
    {"DBSIZE", "*"},
    {"SORT endings BY nosort GET doom*", "[null]"},
    {"EVAL \"return redis.call('EXISTS', 'doomed')\" 0", "0"},
};

static void post_each(struct instance *node, const struct exchange *exchanges, size_t count,
                      struct remote **clients)
{
    for (size_t i = 0; i < count; i++) {
        clients[i] = node_connect(node);
        post(clients[i], exchanges[i].request);
    }
}

static void none_is_answered(const struct exchange *exchanges, size_t count, struct remote **clients)
{
    for (size_t i = 0; i < count; i++)
        if (remote_has_input(clients[i], 0))
            FAIL("%s was answered before the sync ended", exchanges[i].request);
}

static void each_is_answered(const struct exchange *exchanges, size_t count, struct remote **clients)
{
    for (size_t i = 0; i < count; i++) {
        expect_next(clients[i], exchanges[i].reply);
        remote_close(clients[i]);
    }
}

/* Keys share the slots that track their latest writes, so one of these may wait by chance. */
static void a_bystander_is_served(struct instance *node)
{
    struct remote *clients[BYSTANDERS];
    for (int i = 0; i < BYSTANDERS; i++) {
        clients[i] = node_connect(node);
        post(clients[i], test_format("GET calm%d", i));
    }
    int turn = 0;
    WAIT_UNTIL(remote_has_input(clients[++turn % BYSTANDERS], 0));
    expect_next(clients[turn % BYSTANDERS], "water");
    for (int i = 0; i < BYSTANDERS; i++)
        remote_close(clients[i]);
}

static void hold_a_sync_after(int quick_writes)
{
    struct slow_disk disk;
    struct instance *node = venn_prepare("");
    slow_disk_attach(&disk, node, 0);
    node_start(node);
    struct remote *waiter = node_connect(node), *writers[COUNT_OF(WRITES)], *witnesses[COUNT_OF(WITNESSES)];
    expect(waiter, "MSET doomed x calm0 water calm1 water calm2 water", "OK");
    expect(waiter, "SADD tags old", "1");
    expect(waiter, "SADD endings ed", "1");
    expect(waiter, "SADD big <names 20000>", "20000");
    for (int i = 0; i < quick_writes; i++)
        expect(waiter, "INCR warm", "*");
    post(waiter, "BLPOP jobs 0");
    struct remote *observer = node_connect(node);
    WAIT_UNTIL(info_integer(observer, "blocked_clients") == 1);

    slow_disk_hold(&disk);
    for (size_t i = 0; i < COUNT_OF(WRITES); i++) {
        int64_t lsn = info_integer(observer, "log_last_lsn");
        post_each(node, &WRITES[i], 1, &writers[i]);
        WAIT_UNTIL(info_integer(observer, "log_last_lsn") > lsn &&
                   info_integer(observer, "running_jobs") == 0);
    }
    remote_close(observer);
    post_each(node, WITNESSES, COUNT_OF(WITNESSES), witnesses);
    a_bystander_is_served(node);
    expect_silence(waiter, SYNC_MS);
    none_is_answered(WRITES, COUNT_OF(WRITES), writers);
    none_is_answered(WITNESSES, COUNT_OF(WITNESSES), witnesses);

    slow_disk_release(&disk);
    each_is_answered(WRITES, COUNT_OF(WRITES), writers);
    each_is_answered(WITNESSES, COUNT_OF(WITNESSES), witnesses);
    expect_next(waiter, "[jobs, first]");
    remote_close(waiter);
    node_finish(node);
}

static void a_write_and_all_who_saw_it_wait_for_the_sync(void **state)
{
    (void)state;
    hold_a_sync_after(0);
}

/* By then the event loop syncs the log itself, so its standby loop has to serve everyone. */
static void the_same_holds_when_a_fast_disk_stalls(void **state)
{
    (void)state;
    hold_a_sync_after(QUICK_WRITES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_and_all_who_saw_it_wait_for_the_sync),
        cmocka_unit_test(the_same_holds_when_a_fast_disk_stalls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
