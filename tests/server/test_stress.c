/* Many clients at once fire a storm of heavy and light commands at the same keys. Their replies must be
 * those of atomic commands, and after a crash the data must be what it was. VENN_ROUNDS makes it longer. */
#include "tests/server/crowd.h"
#include "tests/server/storm.h"
#include "tests/support/holdings.h"
#include "tests/support/program.h"

enum {
    ROUNDS = 2,
    WAVES_A_ROUND = 5,
    VOLLEYS_A_WAVE = 8, /* of each client */
    ONE_IN_HANGS_UP = 15,
    ONE_IN_SAVES = 20,
};

struct shot {
    const struct volley *volley;
    struct buffer text;
    size_t replies;
};

/* Any other error means that a form is misspelt, and so tests nothing. */
static bool is_expected_error(const char *text)
{
    static const char *const parts[] = {"no such key", "index out of range", "objects are the same",
                                        "DUMP cannot carry"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(text, parts[i]))
            return true;
    return false;
}

static bool keeps_promise(enum promise promise, const struct response *reply)
{
    if (promise == EQUAL)
        return reply->count > 1 && response_compare(&reply->items[0], &reply->items[reply->count - 1]) == 0;
    size_t count = reply->kind == RESPONSE_INTEGER ? (size_t)reply->integer : reply->count;
    return promise == NOTHING || count % STORM_WHOLE_SIZE == 0;
}

static void judge(struct crowd *crowd, struct remote *client, const struct shot *shot)
{
    const char *text = (const char *)shot->text.data;
    for (size_t left = shot->replies; left > 0; left--) {
        const struct response *reply = remote_receive(client);
        if (!reply)
            FAIL("no reply to %s\n%s", text, node_log(crowd->node));
        if (reply->kind == RESPONSE_ERROR && !is_expected_error(response_text(reply)))
            FAIL("%s: %s", text, response_text(reply));
        if (left == 1 && !keeps_promise(shot->volley->promise, reply))
            FAIL("not atomic: %s", text);
    }
}

static void run_wave(struct crowd *crowd, struct random *random, bool saves)
{
    struct shot shots[CROWD_SIZE][VOLLEYS_A_WAVE] = {0};
    for (size_t i = 0; i < CROWD_SIZE; i++)
        for (struct shot *shot = shots[i]; shot < shots[i] + VOLLEYS_A_WAVE; shot++)
            shot->volley = storm_queue(random, crowd->clients[i], &shot->text, &shot->replies);
    for (size_t i = 0; i < CROWD_SIZE; i++)
        if (!remote_flush(crowd->clients[i]))
            FAIL("the server took no more requests\n%s", node_log(crowd->node));
    for (size_t i = 0; i < CROWD_SIZE; i++) {
        bool hangs_up = random_below(random, ONE_IN_HANGS_UP) == 0;
        for (struct shot *shot = shots[i]; shot < shots[i] + VOLLEYS_A_WAVE; shot++) {
            if (!hangs_up)
                judge(crowd, crowd->clients[i], shot);
            if (saves && random_below(random, ONE_IN_SAVES) == 0)
                ask(crowd->admin, "BGSAVE");
            buffer_free(&shot->text);
        }
        if (hangs_up) {
            crowd_hang_up(crowd, i);
            crowd->clients[i] = node_connect(crowd->node);
        }
    }
}

/* Returns once nothing will change any more. */
static void quiesce(struct crowd *crowd)
{
    for (size_t i = 0; i < CROWD_SIZE; i++)
        crowd_hang_up(crowd, i);
    WAIT_UNTIL(info_integer(crowd->admin, "connected_clients") == 1 &&
               info_integer(crowd->admin, "running_jobs") == 0);
    sleep_ms(STORM_LONGEST_LIFE_MS + 1);
}

static void crash_and_compare(struct crowd *crowd)
{
    struct buffer before = {0}, after = {0};
    holdings_describe(crowd->admin, &before);
    program_check_sanitizers(node_log(crowd->node));
    node_crash(crowd->node);
    RUN_OK(test_built("venn-inspect"), "verify", crowd->node->directory);
    node_start(crowd->node);
    remote_close(crowd->admin);
    crowd->admin = node_connect(crowd->node);
    holdings_describe(crowd->admin, &after);
    holdings_expect_equal(&before, &after);
}

/* The first round recovers from the log alone, and the others from snapshots cut in the storm. */
static void a_storm_is_atomic_and_survives_a_crash(void **state)
{
    struct crowd *crowd = *state;
    struct random random = random_seeded(test_seed());
    int64_t rounds = test_setting("VENN_ROUNDS", ROUNDS);
    for (int64_t round = 0; round < rounds; round++) {
        for (int wave = 0; wave < WAVES_A_ROUND; wave++)
            run_wave(crowd, &random, round % 2 == 1);
        quiesce(crowd);
        crash_and_compare(crowd);
        for (size_t i = 0; i < CROWD_SIZE; i++)
            crowd->clients[i] = node_connect(crowd->node);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {crowd_test(a_storm_is_atomic_and_survives_a_crash)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
