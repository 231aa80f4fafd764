/* The functions of expressions, ranked pages, facets and draws, as clients see them. tests/types compares
 * their results with a model. */
#include "tests/support/servers.h"

#define TAGS "5 java c go banned fame "

static struct remote *with_people(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SADD java 1 2 10 ann bo", "5");
    expect(client, "SADD c 2 3 bo cy", "4");
    expect(client, "SADD go 2 3 ann di", "4");
    expect(client, "SADD banned 3", "1");
    expect(client, "ZADD fame 5 2 5 10 5 ann 9 3 -inf bo 0.5 cy 7 ed", "7");
    expect(client, "SET text v", "OK");
    return client;
}

static void test_functions_and_ranges(void **state)
{
    struct remote *client = with_people(state);
    expect(client, "SQUERYCARD " TAGS "any($1..$3)", "8");
    expect(client, "SQUERY " TAGS "all($1..$3)", "['2']");
    expect(client, "SQUERY " TAGS "'atleast(2, $1..$3) - $4'", "~['2', ann, bo]");
    expect(client, "SQUERY " TAGS "' AtLeast ( 3 , $1 .. $2 , $2 - $4 ) '", "~['2', bo]");
    expect(client, "SQUERY " TAGS "'atleast(99999999999999999999, $1..$5)'", "[]");
    expect(client, "SQUERY " TAGS "'$5[5 (9]'", "~['2', '10', ann, ed]");
    expect(client, "SQUERY " TAGS "'$5[(5 +inf] | $5[ -inf -inf ]'", "~['3', bo, ed]");
    expect(client, "SQUERY " TAGS "'$5[9 5]'", "[]");
    expect(client, "SQUERYSTORE to " TAGS "'$2 & $5[(-inf 5]'", "2");
    expect(client, "SQUERY 1 missing '$1[0 1]'", "[]");
    expect(client, "SQUERY 2 fame java '$1[0 1] | $2[0 1]'",
           "error WRONGTYPE a range of scores needs a sorted set, but $2 ('java') is a plain set");
}

static void test_errors_point_at_a_wrong_numkeys_or_option(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "ZQUERY 1 a b $1 BY $2", "error numkeys is 1, which makes 'b' the expression");
    expect(client, "ZQUERY 3 a b $1 BY $2", "error numkeys is 3, which makes 'BY' the expression");
    expect(client, "SQUERYFACETS 1 a b $1 FACETS $2", "error numkeys is 1, which makes 'b' the expression");
    expect(client, "SQUERYSTORE to 1 a '' $1", "error numkeys is 1, which makes '' the expression");
    expect(client, "ZQUERY 2 a b $1 BY $2 DESC", "error syntax error at 'DESC'");
    expect(client, "SQUERY 1 a $1 LIMIT", "error syntax error at 'LIMIT'");
}

static const char *repeated(const char *part, size_t count)
{
    struct buffer text = {0};
    while (count--)
        buffer_printf(&text, "%s", part);
    const char *result = test_format("%s", (const char *)text.data);
    buffer_free(&text);
    return result;
}

static void test_an_expression_has_limits(void **state)
{
    struct remote *client = with_people(state);
    const char *form = "SQUERYCARD 1024 java <names 1023> any(%s$1..$1024%s)";
    expect(client, test_format(form, repeated("$1..$1024,", 63), ""), "5");
    expect(client, test_format(form, repeated("$1..$1024,", 63), ",$1"),
           "error position 645: an expression may name");
    expect(client, test_format("SQUERYCARD 1 fame '%s$1'", repeated("$1[0 1]|", 64)), "7");
    expect(client, test_format("SQUERYCARD 1 fame '%s$1'", repeated("$1[0 1]|", 65)),
           "error at most 64 ranges");
    expect(client, test_format("SQUERYCARD 1 java %s$1%s", repeated("any(", 32), repeated(")", 32)), "5");
    expect(client, test_format("SQUERYCARD 1 java %s$1", repeated("any(", 33)),
           "error position 132: parentheses");
}

/* Each level has every operator, as wide as the limits allow. A job's stack must hold a pass over all that.
 */
static void test_the_deepest_plan_fits_a_job(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "SADD s <ints 300>", "300");
    expect(client, "ZUNIONSTORE z 1 s", "300");
    expect(client, "SADD t 0", "1");
    const char *keys = test_format("1026 z t %s", repeated("s ", 1024));
    const char *level = test_format("%s%s%s%s)", repeated("-$2", 128), repeated("&$3", 128),
                                    repeated("^$3", 128), repeated("|$3", 128));
    const char *text = test_format("%s$1%s", repeated("atleast(1000,$3..$1026,", 32), repeated(level, 32));
    expect(client, test_format("SQUERYCARD %s %s", keys, text), "300");
    expect(client, test_format("ZQUERY %s %s BY $1 LIMIT 0 1", keys, text), "['1']");
}

static void test_ranked_pages(void **state)
{
    struct remote *client = with_people(state);
    expect(client, "ZQUERY " TAGS "'($1 | $2) - $4' BY $5", "[bo, cy, '10', '2', ann]");
    expect(client, "ZQUERY " TAGS "$1|$2 BY $5 REV LIMIT 1 2 WITHSCORES", "[ann, '5', '2', '5']");
    expect(client, "ZQUERY " TAGS "$1|$2 limit 4 -1 by $5..$5", "[ann, '3']");
    expect(client, "ZQUERY " TAGS "$1 BY $5 LIMIT -1 5", "[]");
    expect(client, "ZQUERY " TAGS "$1 BY $5 LIMIT 0 0", "[]");
    expect(client, "ZQUERY " TAGS "$1 BY $5 LIMIT 9223372036854775807 9223372036854775807", "[]");
    expect(client, "ZQUERY " TAGS "any($1..$3) BY $1..$3 REV LIMIT 0 2 WITHSCORES", "['2', '3', bo, '2']");
    expect(client, "ZQUERY " TAGS "$3 BY $4..$5 WITHSCORES", "['2', '5', ann, '5', '3', '10']");
    expect(client, "ZQUERY 2 java missing $1 BY $2", "[]");
    expect(client, "HELLO 3", "*");
    expect(client, "ZQUERY " TAGS "$2 BY $5 LIMIT 0 2 WITHSCORES", "[[bo, '-inf'], [cy, '0.5']]");

    expect(client, "ZQUERY 2 java text $1 BY $1", "error WRONGTYPE");
    expect(client, "ZQUERY 1 java $1 REV WITHSCORES", "error BY must follow");
    expect(client, "ZQUERY 1 java $1 BY $1 BY $1", "error syntax");
    expect(client, "ZQUERY 1 java $1 BY $1 LIMIT 0", "error syntax");
    expect(client, "ZQUERY 1 java $1 BY $1 LIMIT 0 x", "error not an integer");
    expect(client, "ZQUERY 1 java $1 BY java", "error in BY at position 1: expected '$'");
    expect(client, "ZQUERY 1 java $1 BY $1..$2", "error in BY at position 5: the number of a key");
    expect(client, "ZQUERY 1 java $1| BY $1", "error in the expression at position 4");
}

static void test_facets(void **state)
{
    struct remote *client = with_people(state);
    expect(client, "SQUERYFACETS " TAGS "$1 FACETS $1..$5", "[5, 2, 2, 0, 4]");
    expect(client, "SQUERYFACETS " TAGS "$1&$4 FACETS $2", "[0]");
    expect(client, "SQUERYFACETS " TAGS "$1 FACETS $2..$5 TOP 2", "[fame, 4, c, 2]");
    expect(client, "SQUERYFACETS " TAGS "$1 FACETS $3..$4 TOP 9", "[go, 2, banned, 0]");
    expect(client, "SQUERYFACETS " TAGS "$1 FACETS $3..$4 TOP 0", "[]");
    expect(client, "SQUERYFACETS " TAGS "$4 FACETS $1..$5 TOP 3 JACCARD",
           "[banned, '1', c, '0.25', go, '0.25']");
    expect(client, "SQUERYFACETS 1 missing $1 FACETS $1 TOP 1 JACCARD", "[missing, '0']");
    expect(client, "HELLO 3", "*");
    expect(client, "SQUERYFACETS " TAGS "$1 FACETS $2..$5 TOP 2", "[[fame, 4], [c, 2]]");
    expect(client, "SQUERYFACETS " TAGS "$1 FACETS $2..$5 TOP 1 JACCARD", "[[fame, '0.5']]");

    expect(client, "SQUERYFACETS 2 java text $1 FACETS $2", "error WRONGTYPE");
    expect(client, "SQUERYFACETS 1 java $1 TOP 1", "error FACETS must follow");
    expect(client, "SQUERYFACETS 1 java $1 FACETS $1 JACCARD", "error JACCARD needs TOP");
    expect(client, "SQUERYFACETS 1 java $1 FACETS $1 TOP -1", "error TOP can't be negative");
    expect(client, "SQUERYFACETS 1 java $1 FACETS $1,$1", "error in FACETS at position 3");
}

static void test_draws_and_deadlines(void **state)
{
    struct remote *client = with_people(state);
    expect(client, "SQUERYSTORE to 2 java c $1|$2 RANDOM 3 EX 1000", "3");
    expect(client, "SQUERYCARD 3 to java c '$1 & ($2 | $3)'", "3");
    assert_in_range(ask_integer(client, "TTL to"), 900, 1000);
    expect(client, "SQUERYSTORE to 1 java $1 RANDOM 9", "5");
    expect(client, "TTL to", "-1");
    expect(client, "SQUERYSTORE to 1 to $1 ex 50", "5");
    assert_in_range(ask_integer(client, "TTL to"), 1, 50);
    expect(client, "SQUERYSTORE to 1 java $1 PX 900000", "5");
    assert_in_range(ask_integer(client, "TTL to"), 800, 900);
    expect(client, "SQUERYSTORE to 1 java $1 EX 5 PX 5", "error syntax error at 'PX'");
    expect(client, "SQUERYSTORE to 1 java $1 PXAT 5", "error syntax error at 'PXAT'");
    expect(client, "SQUERYSTORE to 1 java $1 EX 0", "error invalid expire time");
    expect(client, "SQUERYSTORE to 1 java $1 EX 9223372036854775807", "error invalid expire time");
    expect(client, "SQUERYSTORE to 1 java $1 EX", "error syntax");
    expect(client, "SQUERYSTORE to 1 java $1 LIMIT 1", "error syntax");
    expect(client, "SQUERYSTORE to 1 java $1 RANDOM -1", "error RANDOM can't be negative");
    expect(client, "SQUERYSTORE to 1 java $1 RANDOM 0 EX 5", "0");
    expect(client, "SQUERYSTORE to 1 java $1-$1 EX 5", "0");
    expect(client, "EXISTS to", "0");
    expect(client, "SQUERYSTORE <bytes 100000> 1 java $1 EX 1000", "5");
}

static void test_keys_blocks_scripts_and_member_deadlines(void **state)
{
    struct remote *client = with_people(state);
    expect(client, "COMMAND GETKEYS ZQUERY 2 a b $1 BY $2 LIMIT 0 1", "[a, b]");
    expect(client, "COMMAND GETKEYS SQUERYFACETS 2 a b $1 FACETS $2 TOP 1", "[a, b]");
    expect(client, "COMMAND GETKEYS SQUERYSTORE to 1 a $1 RANDOM 1 EX 1", "[to, a]");
    expect(client, "EVAL_RO \"return redis.call('ZQUERY', 2, 'c', 'fame', '$1', 'BY', '$2')\" 0",
           "[bo, cy, '2', '3']");
    expect(client, "EVAL_RO \"return redis.call('SQUERYFACETS', 2, 'c', 'go', '$1', 'FACETS', '$2')\" 0",
           "[2]");
    expect(client, "MULTI", "OK");
    expect(client, "SADD c ed", "QUEUED");
    expect(client, "ZQUERY 2 c fame $1 BY $2 REV LIMIT 1 1", "QUEUED");
    expect(client, "SQUERYFACETS 2 c fame $1 FACETS $2", "QUEUED");
    expect(client, "EXEC", "[1, [ed], [5]]");
    expect(client, "SPEXPIRE c 1 MEMBERS 1 ed", "[1]");
    expect(client, "ZPEXPIRE fame 1 MEMBERS 1 3", "[1]");
    expect_eventually(client, "ZQUERY 2 c fame $1 BY $2", "[bo, cy, '2']");
    expect(client, "SQUERYFACETS 2 c fame $1 FACETS $1..$2", "[4, 3]");
}

static void test_heavy_queries(void **state)
{
    struct remote *client = served_afresh(state);
    expect(client, "ZADD z <pairs 60000>", "60000");
    expect(client, "SADD s <names 30000>", "30000");
    expect(client, "ZQUERY 2 s z $1 BY $2 REV LIMIT 0 2", "[m30000, m29999]");
    expect(client, "ZQUERY 2 s z $2-$1 BY $1..$2 LIMIT 20000 1 WITHSCORES", "[m50001, '50001']");
    expect(client, "SQUERYFACETS 2 s z '$2[20001 inf]' FACETS $1..$2", "[10000, 40000]");
    assert_int_equal(ask(client, "ZQUERY 2 s z $1 BY $2")->count, 30000);
    expect(client, test_format("CONFIG SET maxmemory %lld", (long long)info_integer(client, "used_memory")),
           "OK");
    expect(client, "ZQUERY 2 s z $1 BY $2 LIMIT 0 1", "[m1]");
    expect(client, "CONFIG SET maxmemory 0", "OK");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_functions_and_ranges),
        cmocka_unit_test(test_errors_point_at_a_wrong_numkeys_or_option),
        cmocka_unit_test(test_an_expression_has_limits),
        cmocka_unit_test(test_the_deepest_plan_fits_a_job),
        cmocka_unit_test(test_ranked_pages),
        cmocka_unit_test(test_facets),
        cmocka_unit_test(test_draws_and_deadlines),
        cmocka_unit_test(test_keys_blocks_scripts_and_member_deadlines),
        cmocka_unit_test(test_heavy_queries),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
