/* LCS and SORT against Redis, on longer inputs than the random forms have. */
#include "base/random.h"
#include "tests/support/servers.h"

struct pair {
    struct remote *ours, *theirs;
    struct instance *redis;
    struct random random;
};

static struct pair pair_start(void **state)
{
    struct instance *redis = redis_start("");
    return (struct pair){served_afresh(state), node_connect(redis), redis, random_seeded(test_seed())};
}

static void pair_finish(struct pair *pair)
{
    remote_close(pair->theirs);
    node_finish(pair->redis);
}

static void agree(struct pair *pair, const char *line)
{
    if (response_compare(ask(pair->ours, "%s", line), ask(pair->theirs, "%s", line)) != 0)
        fail_msg("the replies to %s differ", line);
}

/* Few letters make many ties. */
static void add_letters(struct pair *pair, struct buffer *line, size_t most, size_t alphabet)
{
    for (size_t left = random_below(&pair->random, most + 1); left > 0; left--)
        buffer_printf(line, "%c", (int)('a' + random_below(&pair->random, alphabet)));
}

static void lcs_breaks_ties_as_redis_does(void **state)
{
    struct pair pair = pair_start(state);
    for (size_t round = 0; round < 100; round++) {
        struct buffer line = {0};
        buffer_printf(&line, "MSET a a");
        add_letters(&pair, &line, round % 10 ? 200 : 1500, 1 + round % 26);
        buffer_printf(&line, " b b");
        add_letters(&pair, &line, 300, 1 + round % 7);
        agree(&pair, (const char *)line.data);
        agree(&pair, "LCS a b IDX WITHMATCHLEN");
        agree(&pair, "LCS b a");
        agree(&pair, "LCS b a LEN");
        buffer_free(&line);
    }
    pair_finish(&pair);
}

static void sort_breaks_ties_as_redis_does(void **state)
{
    static const char *const weights[] = {"0", "-0", "1", "1.0", "-2.5", "1e3", "9007199254740993", "-inf"};
    struct pair pair = pair_start(state);
    for (size_t round = 0; round < 6; round++) {
        struct buffer numbers = {0}, texts = {0}, keys = {0};
        buffer_printf(&numbers, "RPUSH numbers");
        buffer_printf(&texts, "RPUSH texts");
        buffer_printf(&keys, "MSET");
        for (size_t i = 0; i < (size_t)40 << round; i++) {
            const char *weight = weights[random_below(&pair.random, COUNT_OF(weights))];
            buffer_printf(&numbers, " %d", (int)random_below(&pair.random, 200) - 100);
            buffer_printf(&numbers, " %s", weight);
            buffer_printf(&keys, " w:%zu %s", i, weight);
            buffer_printf(&texts, " %s", round % 2 ? "a-shared-start:" : "a");
            add_letters(&pair, &texts, 12, 2);
        }
        agree(&pair, "FLUSHALL");
        agree(&pair, (const char *)numbers.data);
        agree(&pair, (const char *)texts.data);
        agree(&pair, (const char *)keys.data);
        agree(&pair, "SORT numbers");
        agree(&pair, "SORT numbers DESC LIMIT 17 40");
        agree(&pair, "SORT numbers BY w:* GET # GET w:*");
        /* With STORE, Redis too goes by bytes and not by its locale. */
        agree(&pair, "SORT texts ALPHA STORE sorted");
        agree(&pair, "LRANGE sorted 0 -1");
        agree(&pair, "SORT texts ALPHA DESC LIMIT 9 25 STORE sorted");
        agree(&pair, "LRANGE sorted 0 -1");
        buffer_free(&numbers);
        buffer_free(&texts);
        buffer_free(&keys);
    }
    pair_finish(&pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lcs_breaks_ties_as_redis_does),
        cmocka_unit_test(sort_breaks_ties_as_redis_does),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
