/* Random writes of every kind with short deadlines, while a replica is read, saved and killed. What its
 * readers hide must not change what it replays. VENN_ROUNDS makes it longer. */
#include "tests/replication/group.h"
#include "tests/support/program.h"
#include "tests/support/workload.h"

enum {
    PIPELINE = 40,
    MOST_ITEMS = 3000,
    SHORTEST_LIFE_MS = 3,
    ROUNDS_A_CRASH = 10,
};

static void post_some(struct remote *client, struct workload *workload,
                      void (*make)(struct workload *workload, struct phrase *request))
{
    struct phrase request = {0};
    for (int i = 0; i < PIPELINE; i++) {
        make(workload, &request);
        remote_queue(client, request.items, request.count);
    }
    assert_true(remote_flush(client));
    phrase_free(&request);
}

static void take_replies(struct remote *client)
{
    for (int i = 0; i < PIPELINE; i++)
        next_response(client);
}

static void a_replica_ends_with_its_primarys_data(void **state)
{
    (void)state;
    struct workload workload = {random_seeded(test_seed()), MOST_ITEMS, SHORTEST_LIFE_MS};
    struct served primary = served_start(""), replica = member_start_replica(&primary, "");
    member_await_link(&replica);
    for (int64_t round = 1, rounds = test_setting("VENN_ROUNDS", 40); round <= rounds; round++) {
        post_some(primary.client, &workload, workload_write);
        post_some(replica.client, &workload, workload_read);
        take_replies(replica.client);
        ask(replica.client, "BGSAVE");
        if (round % ROUNDS_A_CRASH == 0) {
            member_crash(&replica);
            member_revive(&replica);
        }
        take_replies(primary.client);
    }
    sleep_ms(40 * SHORTEST_LIFE_MS);
    expect(primary.client, "SELECT 0", "OK");
    expect(replica.client, "SELECT 0", "OK");
    expect(primary.client, "WAIT 1 0", "1");
    assert_same_data(&primary, &replica);
    RUN_OK(test_built("venn-inspect"), "diff", primary.node->directory, replica.node->directory);
    served_finish(replica);
    served_finish(primary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_replica_ends_with_its_primarys_data)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
