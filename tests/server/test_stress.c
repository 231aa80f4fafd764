/* Many clients at once fire a storm of heavy and light commands at the same keys. Their replies must be
 * those of atomic commands, and after a crash the data must be what it was. VENN_ROUNDS makes it longer. */
#include "base/hash.h"
#include "tests/server/crowd.h"
#include "tests/server/storm.h"
#include "tests/support/program.h"

#include <inttypes.h>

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

/* The items of an array are taken in runs of `width`, whose order does not count. */
static uint64_t digest_of(const struct response *reply, size_t width)
{
    uint64_t digest = hash_bytes(&(struct hash_key){{(uint64_t)reply->integer}}, reply->text);
    for (size_t at = 0; at < reply->count; at += width) {
        struct hash_key run = {0};
        for (size_t i = at; i < reply->count && i - at < width; i++)
            run.words[0] = hash_bytes(&run, reply->items[i].text) + (uint64_t)reply->items[i].integer;
        digest += run.words[0];
    }
    return digest;
}

static void describe_key(struct remote *client, const char *key, struct buffer *out)
{
    static const struct {
        const char *type, *read, *range;
        size_t width;
        const char *deadlines, *list;
    } readers[] = {
        {"set", "SMEMBERS", "", 1, "SPEXPIRETIME", "MEMBERS"},
        {"zset", "ZRANGE", "0 -1 WITHSCORES", SIZE_MAX, "ZPEXPIRETIME", "MEMBERS"},
        {"hash", "HGETALL", "", 2, "HPEXPIRETIME", "FIELDS"},
        {"list", "LRANGE", "0 -1", SIZE_MAX, NULL, NULL},
        {"string", "GET", "", 1, NULL, NULL},
    };
    const struct response *type = ask(client, "TYPE %s", key);
    size_t i = 0;
    while (strcmp(readers[i].type, response_text(type)) != 0)
        assert_true(++i < COUNT_OF(readers));
    const struct response *content = ask(client, "%s %s %s", readers[i].read, key, readers[i].range);
    buffer_printf(out, "%s: %s of %zu, content %" PRIx64, key, readers[i].type, content->count,
                  digest_of(content, readers[i].width));
    buffer_printf(out, ", deadline %" PRId64, ask(client, "PEXPIRETIME %s", key)->integer);
    if (readers[i].deadlines)
        buffer_printf(out, ", member deadlines %" PRIx64,
                      digest_of(ask(client, "%s %s %s %d <names %d>", readers[i].deadlines, key,
                                    readers[i].list, STORM_LASTING_MEMBERS, STORM_LASTING_MEMBERS),
                                SIZE_MAX));
}

/* A line for each key. */
static struct phrase describe_data(struct remote *client)
{
    struct phrase lines = {0};
    for (int database = 0; database < STORM_DATABASES; database++) {
        ask(client, "SELECT %d", database);
        struct response *reply = ask(client, "KEYS *");
        response_sort(reply, 1);
        struct phrase keys = {0};
        for (size_t i = 0; i < reply->count; i++)
            phrase_add(&keys, slice_of(reply->items[i].text.data, reply->items[i].text.size + 1));
        for (size_t i = 0; i < keys.count; i++) {
            struct buffer line = {0};
            buffer_printf(&line, "database %d, ", database);
            describe_key(client, (const char *)keys.items[i].data, &line);
            phrase_add(&lines, slice_of(line.data, line.size + 1));
            buffer_free(&line);
        }
        phrase_free(&keys);
    }
    return lines;
}

static void crash_and_compare(struct crowd *crowd)
{
    struct phrase before = describe_data(crowd->admin);
    program_check_sanitizers(node_log(crowd->node));
    node_crash(crowd->node);
    RUN_OK(test_built("venn-inspect"), "verify", crowd->node->directory);
    node_start(crowd->node);
    remote_close(crowd->admin);
    crowd->admin = node_connect(crowd->node);
    struct phrase after = describe_data(crowd->admin);
    for (size_t i = 0; i < MIN(before.count, after.count); i++)
        assert_string_equal((const char *)before.items[i].data, (const char *)after.items[i].data);
    assert_int_equal(before.count, after.count);
    phrase_free(&before);
    phrase_free(&after);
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
