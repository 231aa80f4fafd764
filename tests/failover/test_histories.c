/* Seeded histories of groups of two, three and five, and of the same code with a safeguard taken out.
 * VENN_HISTORIES sets their number, and VENN_HISTORY runs the one of that seed with the servers' logs. */
#include "server/replication/failover/peers.h"
#include "tests/failover/history.h"
#include "tests/support/test.h"

#include <inttypes.h>
#include <malloc.h>

enum {
    DEFAULT_HISTORIES = 300, /* enough for the totals to be steady */
    MOST_HISTORIES_TO_A_LOSS = 3000,
};

static enum mutation {
    UNCHANGED,
    WITHOUT_CATCHING_UP,
    WITHOUT_FENCE,
} mutation;

/* Without the fence, a server says that it has promised, and goes on as before. */
static struct promise empty_promise(const struct replication *replication)
{
    FOR_EACH_PEER(peer, replication)
    if (peer_is_of_group(peer, &replication->role.group) && peer->greeting.fences)
        return peer->greeting.promise;
    return (struct promise){0};
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
bool __real_log_is_ahead(const struct log_identity *log, const struct log_identity *other);
bool __wrap_log_is_ahead(const struct log_identity *log, const struct log_identity *other);
void __real_fencing_work(struct replication *replication);
void __wrap_fencing_work(struct replication *replication);
void __real_own_log_greet(const struct replication *replication, struct greeting *greeting);
void __wrap_own_log_greet(const struct replication *replication, struct greeting *greeting);

bool __wrap_log_is_ahead(const struct log_identity *log, const struct log_identity *other)
{
    return mutation != WITHOUT_CATCHING_UP && __real_log_is_ahead(log, other);
}

void __wrap_fencing_work(struct replication *replication)
{
    if (mutation == WITHOUT_FENCE && empty_promise(replication).timeline > 0)
        replication->peers.has_news = true;
    else
        __real_fencing_work(replication);
}

void __wrap_own_log_greet(const struct replication *replication, struct greeting *greeting)
{
    __real_own_log_greet(replication, greeting);
    if (mutation == WITHOUT_FENCE && !greeting->fences && empty_promise(replication).timeline > 0) {
        greeting->promise = empty_promise(replication);
        greeting->is_held = true;
    }
}
/* NOLINTEND(bugprone-reserved-identifier) */

static bool run(const struct command_table *commands, uint64_t seed, struct history_totals *totals)
{
    static const size_t sizes[] = {2, 3, 3, 5};
    return history_run(commands, sizes[seed % COUNT_OF(sizes)], seed, totals);
}

static void nothing_is_lost_and_the_group_serves_again(void **state)
{
    uint64_t first = (uint64_t)test_setting("VENN_HISTORY", 0);
    uint64_t count = first ? 1 : (uint64_t)test_setting("VENN_HISTORIES", DEFAULT_HISTORIES);
    first = first ? first : test_seed() << 20;
    struct history_totals totals = {0};
    for (uint64_t seed = first; seed < first + count; seed++)
        if (!run(*state, seed, &totals))
            FAIL("VENN_HISTORY=%" PRIu64 ": %s", seed, totals.violation.text);
    print_message("%" PRIu64 " histories: %" PRIu64 " writes, %" PRIu64 " reads, %" PRIu64
                  " promotions, %" PRIu64 " rewinds, %" PRIu64 " full copies, %" PRIu64
                  " majorities lost with their disks\n",
                  count, totals.writes, totals.reads, totals.promotions, totals.rewinds, totals.full_copies,
                  totals.lost_majorities);
    if (count < DEFAULT_HISTORIES)
        return;
    assert_true(totals.promotions > count && totals.rewinds > count / 10 && totals.full_copies > count);
    assert_in_range(totals.lost_majorities, 0, count / 4);
}

static void expect_a_loss(const struct command_table *commands, enum mutation chosen)
{
    struct history_totals totals = {0};
    mutation = chosen;
    uint64_t seed = 1;
    for (; seed < MOST_HISTORIES_TO_A_LOSS && !totals.has_lost; seed++)
        (void)!run(commands, seed, &totals);
    mutation = UNCHANGED;
    print_message("history %" PRIu64 ": %s\n", seed - 1, totals.violation.text);
    assert_true(totals.has_lost);
}

static void without_catching_up_writes_are_lost(void **state)
{
    expect_a_loss(*state, WITHOUT_CATCHING_UP);
}

static void so_they_are_without_the_fence(void **state)
{
    expect_a_loss(*state, WITHOUT_FENCE);
}

static int set_up(void **state)
{
    /* LMDB asks for megabytes of zeros at each opening, which a new mapping gives for nothing. */
    mallopt(M_MMAP_THRESHOLD, MIB);
    *state = command_table_create(NULL, 0);
    return 0;
}

static int tear_down(void **state)
{
    command_table_destroy(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_lost_and_the_group_serves_again),
        cmocka_unit_test(without_catching_up_writes_are_lost),
        cmocka_unit_test(so_they_are_without_the_fence),
    };
    if (test_setting("VENN_HISTORY", 0))
        cmocka_set_test_filter("nothing_is_lost*");
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
