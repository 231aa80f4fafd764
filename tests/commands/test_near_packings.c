/* Texts that pack, beside others that nearly do, in every place where the store keeps a text. */
#include "tests/support/servers.h"
#include "tests/support/shaped_text.h"

/* No two are the same, so each must stay apart from all the others. */
static const char *const texts[] = {
    "123e4567-e89b-42d3-a456-426614174000",
    "123E4567-E89B-42D3-A456-426614174000",
    "123e4567-E89B-42d3-a456-426614174000",
    "123e4567-e89b-42d3-a456-42661417400g",
    "123e4567-e89b-42d3-a456_426614174000",
    "123e4567-e89b-42d3-a456-42661417400",
    "123e4567-e89b-42d3-a456-4266141740000",
    "123e4567e89b42d3a456426614174000",
    "session:123e4567-e89b-42d3-a456-426614174000",
    "Session:123e4567-e89b-42d3-a456-426614174000",
    "da39a3ee5e6b4b0d3255bfef95601890afd80709",
    "DA39A3EE5E6B4B0D3255BFEF95601890AFD80709",
    "da39a3ee5e6b4b0d3255bfef95601890afd8070",
    "da39a3ee5e6b4b0d3255BFEF95601890afd80709",
    "0",
    "-0",
    "00",
    "+0",
    "7",
    "07",
    "+7",
    "-7",
    "-07",
    "7.0",
    "127",
    "128",
    "0128",
    "1234567890",
    "01234567890",
    "0000000000",
    "00000000000",
    "9223372036854775807",
    "9223372036854775808",
    "-9223372036854775808",
    "-9223372036854775809",
    "18446744073709551616",
    "000000000000000000000000000000000000000042",
    "user:1234567",
    "user:01234567",
    "10.0.255.7",
    "10.0.256.7",
    "10.00.255.7",
    "10.0.255.7.1",
    "anna@gmail.com",
    "anna@Gmail.com",
    "anna@gmail.co",
    "ann\xc3\xa4@gmail.com",
};

enum {
    COUNT = COUNT_OF(texts)
};

static void expect_text(struct remote *client, const char *line, const char *text)
{
    assert_slices_equal(ask(client, "%s", line)->text, slice_of_text(text));
}

/* The reply has each text once, among as many others as `further`. */
static void expect_each_once(struct remote *client, const char *line, size_t further)
{
    const struct response *reply = ask(client, "%s", line);
    assert_int_equal(reply->count, COUNT + further);
    for (size_t i = 0; i < COUNT; i++) {
        size_t times = 0;
        for (size_t at = 0; at < reply->count; at++)
            times += slice_equal(reply->items[at].text, slice_of_text(texts[i]));
        if (times != 1)
            FAIL("%s has %s %zu times", line, texts[i], times);
    }
}

static void fill(struct remote *client, size_t further)
{
    if (further) {
        expect(client, test_format("HSET h <names %zu>", 2 * further), "*");
        expect(client, test_format("ZADD z <pairs %zu>", further), "*");
        expect(client, test_format("SADD s <names %zu>", further), "*");
        expect(client, test_format("RPUSH l <names %zu>", further), "*");
    }
    for (size_t i = 0; i < COUNT; i++) {
        const char *text = texts[i], *next = texts[(i + 1) % COUNT];
        expect(client, test_format("SET %s %s NX", text, next), "OK");
        expect(client, test_format("HSET h %s %s", text, next), "1");
        expect(client, test_format("SADD s %s", text), "1");
        expect(client, test_format("ZADD z 0 %s", text), "1");
        expect(client, test_format("LPUSH l %s", text), "*");
    }
}

static void check(struct remote *client, size_t further)
{
    expect_each_once(client, "KEYS *", 4);
    expect_each_once(client, "HKEYS h", further);
    expect_each_once(client, "SMEMBERS s", further);
    expect_each_once(client, "ZRANGE z 0 -1", further);
    expect_each_once(client, "LRANGE l 0 -1", further);
    for (size_t i = 0; i < COUNT; i++) {
        const char *text = texts[i], *next = texts[(i + 1) % COUNT];
        expect_text(client, test_format("GET %s", text), next);
        expect_text(client, test_format("HGET h %s", text), next);
        expect(client, test_format("SISMEMBER s %s", text), "1");
        assert_int_equal(ask_integer(client, test_format("LPOS l %s", text)), COUNT - 1 - i);
    }
    expect(client, "OBJECT ENCODING 0128", "int");
    expect(client, "OBJECT ENCODING 1234567890", "embstr");
    expect(client, "OBJECT ENCODING h", further ? "hashtable" : "listpack");
    expect(client, "KEYS 123e4567-e89b-42d3-a456-4266141740?0", "['123e4567-e89b-42d3-a456-426614174000']");
}

static void remove_each(struct remote *client)
{
    static const char *const removals[] = {"DEL", "HDEL h", "SREM s", "ZREM z", "LREM l 0"};
    for (size_t i = 0; i < COUNT; i++)
        for (size_t at = 0; at < COUNT_OF(removals); at++)
            expect(client, test_format("%s %s", removals[at], texts[i]), "1");
}

static void test_each_text_comes_back_and_stays_apart(void **state)
{
    struct served *served = *state;
    for (size_t further = 0; further <= 1000; further += 1000) {
        fill(served_afresh(state), further);
        check(served->client, further);
        expect(served->client, "SAVE", "OK");
        node_crash_and_restart(served->node, &served->client);
        check(served->client, further);
        remove_each(served->client);
    }
}

/* A field's value is unpacked into one room, which the next lookup uses again. */
static void test_sorting_by_packed_fields(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "RPUSH l a b c", "3");
    expect(client, "HSET a mail maria@gmail.com n 300", "2");
    expect(client, "HSET b mail anna@gmail.com n 1000", "2");
    expect(client, "HSET c mail david@gmail.com n 20", "2");
    expect(client, "SORT l BY *->mail ALPHA", "[b, c, a]");
    expect(client, "SORT l BY *->n GET *->n", "['20', '300', '1000']");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_text_comes_back_and_stays_apart),
        cmocka_unit_test(test_sorting_by_packed_fields),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
