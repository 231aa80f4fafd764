/* What no comparison with Redis covers: the commands that it lacks, uniform picks, and replay. */
#include "tests/support/servers.h"
#include "tests/support/shaped_text.h"

static struct remote *with_tags(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SADD java 1 2 ann bo", "4");
    expect(client, "SADD c 2 3 bo cy", "4");
    expect(client, "ZADD redis 1 1 2 3 3 4 4 bo 5 cy", "5");
    expect(client, "SADD banned 3 di", "2");
    expect(client, "SET text v", "OK");
    return client;
}

static void test_counts(void **state)
{
    struct remote *client = with_tags(state);
    expect(client, "SUNIONCARD 3 java c missing", "6");
    expect(client, "SUNIONCARD 2 java c approx LIMIT 4", "4");
    expect(client, "SUNIONCARD 2 java c LIMIT 0 APPROX", "6");
    expect(client, "SDIFFCARD 2 java c", "2");
    expect(client, "SDIFFCARD 2 java c LIMIT 1", "1");
    expect(client, "SDIFFCARD 2 missing c", "0");
    expect(client, "SDIFFCARD 2 java java", "0");
    expect(client, "SDIFFCARD 2 java c APPROX", "error syntax");
    expect(client, "SDIFFCARD 2 missing text", "error WRONGTYPE");
    expect(client, "SUNIONCARD 2 java redis", "error WRONGTYPE");
    expect(client, "SUNIONCARD 0 java", "error numkeys should be greater than 0");
    expect(client, "SUNIONCARD 2 java", "error Number of keys");
    expect(client, "SUNIONCARD 1 java LIMIT", "error syntax");
    expect(client, "SUNIONCARD 1 java LIMIT -1", "error LIMIT can't be negative");
}

static void test_queries(void **state)
{
    struct remote *client = with_tags(state);
    expect(client, "SQUERY 4 java c redis banned \"($1 | $2) & $3 - $4\"", "~['1', bo, cy]");
    expect(client, "SQUERY 3 java c banned \"$1 | $2 & $3\"", "~['1', '2', '3', ann, bo]");
    expect(client, "SQUERY 3 java c banned \"$1 ^ $2 ^ $3\"", "~['1', ann, cy, di]");
    expect(client, "SQUERY 3 c java banned $1-$2-$3", "[cy]");
    expect(client, "SQUERY 2 missing banned $1|$2", "~['3', di]");
    expect(client, "SQUERY 1 java $1 LIMIT 1", "[*]");
    expect(client, "SQUERY 1 java $1 LIMIT 0", "[*, *, *, *]");
    expect(client, "SQUERY 1 java $1 RANDOM 0", "[]");
    expect(client, "SQUERY 1 banned $1 RANDOM 9223372036854775807", "~['3', di]");
    expect(client, "SQUERYCARD 2 java redis $1&$2", "2");
    expect(client, "SQUERYCARD 2 java redis $1|$2 LIMIT 3", "3");
    expect(client, "SQUERY 1 java $1 LIMIT 1 RANDOM 1", "error syntax");
    expect(client, "SQUERY 1 java $1 RANDOM -1", "error RANDOM can't be negative");
    expect(client, "SQUERYCARD 1 java $1 RANDOM 1", "error syntax");
    expect(client, "SQUERY 2 java c", "error an expression must follow the keys");
    expect(client, "SQUERY 2 java text $1", "error WRONGTYPE");
}

static void test_stored_queries(void **state)
{
    struct remote *client = with_tags(state);
    expect(client, "SQUERYSTORE text 1 java $2", "error position 1");
    expect(client, "SQUERYSTORE text 1 java $1 LIMIT 1", "error syntax");
    expect(client, "EXPIRE text 100", "1");
    expect(client, "SQUERYSTORE text 2 java c $1&$2", "2");
    expect(client, "TTL text", "-1");
    expect(client, "SQUERYSTORE redis 2 redis text $1-$2", "4");
    expect(client, "SMEMBERS redis", "~['1', '3', '4', cy]");
    expect(client, "SQUERYSTORE redis 1 java $1^$1", "0");
    expect(client, "EXISTS redis", "0");
}

static const char *nested(size_t depth)
{
    return test_format("SQUERYCARD 1 java %.*s$1%.*s", (int)depth, "((((((((((((((((((((((((((((((((((",
                       (int)depth, "))))))))))))))))))))))))))))))))))");
}

static void test_syntax_errors_name_their_position(void **state)
{
    struct remote *client = with_tags(state);
    static const char *const cases[][2] = {
        {"", "1: expected '$' or '('"},
        {"$1 &", "5: expected '$' or '('"},
        {"$1 & java", "6: expected '$' or '('"},
        {"$1 $2", "4: expected an operator or the end"},
        {"$1)", "3: expected an operator or the end"},
        {"($1 | $2", "9: expected an operator or ')'"},
        {"$ 1", "2: expected the number"},
        {"$1 | $0", "6: the number of a key"},
        {"$1 | $3", "6: the number of a key"},
        {"$18446744073709551617", "1: the number of a key"},
        {"any $1", "5: expected '('"},
        {"any()", "5: expected '$' or '('"},
        {"any($1,)", "8: expected '$' or '('"},
        {"all($1 $2)", "8: expected an operator, ',' or ')'"},
        {"any($1..$2 | $1)", "12: expected ',' or ')'"},
        {"any($1..2)", "9: expected '$'"},
        {"any($1..$3)", "9: the number of a key"},
        {"any($2..$1)", "9: a range of keys must not end before it begins"},
        {"$1..$2", "3: a range of keys must be a whole argument"},
        {"atleast($1, $2)", "9: expected a count of 1 or more"},
        {"atleast(0, $1)", "9: expected a count of 1 or more"},
        {"atleast(2 $1)", "11: expected ','"},
        {"$1[]", "4: expected a score"},
        {"$1[1]", "5: expected a score"},
        {"$1[1 nan]", "6: expected a score"},
        {"$1[( 1 2]", "5: expected a score"},
        {"$1[1,2]", "5: expected a space between the two scores"},
        {"$1[1 , 2]", "6: expected a space between the two scores"},
        {"$1[1 2)", "7: expected ']'"},
        {"$1[1 2 3]", "8: expected ']'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(client, test_format("SQUERY 2 java c \"%s\"", cases[i][0]),
               test_format("error position %s", cases[i][1]));
    expect(client, nested(32), "4");
    expect(client, nested(33), "error position 33: parentheses may be nested at most 32 deep");
    expect(client, test_format("SQUERYCARD 1 java \"%65536s\"", "$1"), "4");
    expect(client, test_format("SQUERYCARD 1 java \"%65537s\"", "$1"), "error at most 65536 bytes");
}

static void test_samples_are_uniform(void **state)
{
    enum {
        MEMBERS = 40,
        DRAWS = 300
    };
    struct remote *client = served_afresh(state);
    /* A member ends with its number. */
    static const char *const prefixes[] = {"1", "70000000000", "-5", "name"};
    for (int i = 0; i < MEMBERS; i++)
        expect(client, test_format("SADD s %s%02d", prefixes[i % 4], i), "1");
    static const char *const commands[] = {"SQUERY 1 s $1 RANDOM 10", "SRANDMEMBER s 10", "SRANDMEMBER s -10",
                                           "SPOP t 10"};
    for (size_t command = 0; command < COUNT_OF(commands); command++) {
        uint64_t counts[MEMBERS] = {0};
        for (size_t draw = 0; draw < DRAWS; draw++) {
            if (command == COUNT_OF(commands) - 1)
                expect(client, "SUNIONSTORE t s", "40");
            const struct response *picks = ask(client, "%s", commands[command]);
            assert_int_equal(picks->count, 10);
            for (size_t i = 0; i < picks->count; i++) {
                const uint8_t *end = picks->items[i].text.data + picks->items[i].text.size;
                counts[(end[-2] - '0') * 10 + end[-1] - '0']++;
            }
        }
        assert_evenly_spread(counts, MEMBERS);
    }
}

static void test_a_move_carries_the_deadline(void **state)
{
    struct remote *client = with_tags(state);
    expect(client, "SPEXPIREAT java 9999999999000 MEMBERS 2 ann 1", "[1, 1]");
    expect(client, "SPEXPIREAT c 8888888888000 MEMBERS 1 bo", "[1]");
    expect(client, "SMOVE java c ann", "1");
    expect(client, "SMOVE java c bo", "1");
    expect(client, "SPEXPIRETIME c MEMBERS 2 ann bo", "[9999999999000, -1]");
    expect(client, "SADD java ann", "1");
    expect(client, "SPEXPIRETIME java MEMBERS 2 ann 1", "[-1, 9999999999000]");
    expect(client, "SUNIONSTORE java java", "3");
    expect(client, "SPEXPIRETIME java MEMBERS 1 1", "[-1]");
}

static void add_many(struct remote *client, const char *key, int step)
{
    struct buffer line = {0};
    buffer_printf(&line, "SADD %s", key);
    for (int i = 0; i < 30000; i += step)
        buffer_printf(&line, " %d user:%d", i, i);
    assert_int_equal(ask_integer(client, (const char *)line.data), 2 * 30000 / step);
    buffer_free(&line);
}

static void test_heavy_changes_are_replayed(void **state)
{
    struct served *served = *state;
    struct remote *client = served_afresh(state);
    add_many(client, "twos", 2);
    add_many(client, "threes", 3);
    expect(client, "SINTERSTORE both twos threes", "10000");
    expect(client, "SUNIONSTORE either twos threes", "40000");
    expect(client, "SQUERYSTORE one 2 twos threes $1^$2", "30000");
    expect(client, "SDIFFSTORE twos twos threes", "20000");
    assert_int_equal(ask(client, "SPOP threes 15000")->count, 15000);
    expect(client, "SUNIONSTORE left threes", "5000");
    expect(client, "SMOVE twos moved user:2", "1");
    node_crash_and_restart(served->node, &served->client);
    client = served->client;
    expect(client, "SQUERYCARD 3 both either one $1^$2^$3", "0");
    assert_int_equal(ask(client, "SDIFF either both")->count, 30000);
    expect(client, "SINTERCARD 2 twos one", "19999");
    expect(client, "SINTERCARD 2 left threes", "5000");
    expect(client, "SMEMBERS moved", "['user:2']");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_counts),
        cmocka_unit_test(test_queries),
        cmocka_unit_test(test_stored_queries),
        cmocka_unit_test(test_syntax_errors_name_their_position),
        cmocka_unit_test(test_samples_are_uniform),
        cmocka_unit_test(test_a_move_carries_the_deadline),
        cmocka_unit_test(test_heavy_changes_are_replayed),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
