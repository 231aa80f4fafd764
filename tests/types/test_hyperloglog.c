#include "tests/support/servers.h"
#include "types/string/hyperloglog.h"

#include <math.h>

#define SPARSE_HEADER "HYLL\1\0\0\0\0\0\0\0\0\0\0\x80"

enum {
    DENSE_SIZE = 12304
};

static struct value_space space_create(void)
{
    return (struct value_space){heap_create((struct hash_key){{1, 2}}), .random = random_seeded(test_seed())};
}

static struct value started(struct value_space *space)
{
    struct value string = value_empty(space, VALUE_STRING);
    hyperloglog_start(&string);
    return string;
}

static uint64_t count_of(const struct value *string)
{
    uint64_t count = 0;
    assert_int_equal(hyperloglog_count(string, &count), HYPERLOGLOG_SOUND);
    return count;
}

static void is_small_while_nearly_empty_and_errs_by_under_a_percent(void **state)
{
    (void)state;
    enum {
        TRIALS = 60,
        ELEMENTS = 100000
    };
    struct value_space space = space_create();
    double squares = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
        struct value string = started(&space);
        assert_int_equal(count_of(&string), 0);
        for (size_t i = 1; i <= ELEMENTS; i++) {
            uint64_t element = random_next(&space.random);
            hyperloglog_raise(&string, hyperloglog_mark_of(slice_of(&element, sizeof element)), NULL);
            if (i == 100 && trial == 0)
                assert_true(string_size(&string) < 400);
        }
        assert_int_equal(string_size(&string), DENSE_SIZE);
        squares += pow((double)count_of(&string) / ELEMENTS - 1, 2);
        value_destroy(&string, NULL);
    }
    /* The standard error is 0.81%; so many trials measure it to about a tenth of that. */
    assert_true(sqrt(squares / TRIALS) < 0.012);
    heap_destroy(space.heap);
}

static void assert_registers(const struct value *string, const uint8_t *expected)
{
    struct hyperloglog_union all = {0};
    assert_int_equal(hyperloglog_union_add(&all, string), HYPERLOGLOG_SOUND);
    assert_memory_equal(all.ranks, expected, sizeof all.ranks);
}

static void crowded_registers_follow_the_model(void **state)
{
    (void)state;
    struct value_space space = space_create();
    for (size_t trial = 0; trial < 30; trial++) {
        struct value string = started(&space), stored = value_empty(&space, VALUE_STRING);
        struct hyperloglog_union model = {0};
        for (size_t i = 0; i < 1000; i++) {
            size_t index =
                (HYPERLOGLOG_REGISTERS - 100 + random_below(&space.random, 200)) % HYPERLOGLOG_REGISTERS;
            uint8_t rank =
                (uint8_t)(1 + random_below(&space.random, trial % 3 || i < 900 ? 3 : HYPERLOGLOG_MAX_RANK));
            assert_int_equal(
                hyperloglog_raise(&string, (struct hyperloglog_mark){(uint16_t)index, rank}, NULL),
                rank > model.ranks[index]);
            model.ranks[index] = MAX(model.ranks[index], rank);
        }
        assert_registers(&string, model.ranks);
        hyperloglog_union_store(&model, &stored);
        assert_registers(&stored, model.ranks);
        value_destroy(&string, NULL);
        value_destroy(&stored, NULL);
    }
    heap_destroy(space.heap);
}

static void has_the_same_bytes_and_count_as_redis(void **state)
{
    (void)state;
    struct value_space space = space_create();
    struct value string = started(&space);
    struct instance *redis = redis_start("");
    struct remote *client = node_connect(redis);
    struct phrase request = {0};
    for (size_t batch = 1; batch < 30000; batch += batch / 2 + 1) {
        phrase_clear(&request);
        phrase_split(&request, "PFADD h");
        for (size_t i = 0; i < batch; i++) {
            uint8_t bytes[24];
            struct slice element = slice_of(bytes, random_below(&space.random, sizeof bytes));
            random_fill(&space.random, bytes, sizeof bytes);
            phrase_add(&request, element);
            hyperloglog_raise(&string, hyperloglog_mark_of(element), NULL);
        }
        assert_non_null(remote_call(client, &request));
        assert_int_equal(ask_integer(client, "PFCOUNT h"), count_of(&string));
        /* Only the cached count, in the header, may differ. */
        struct slice theirs = ask(client, "GET h")->text, ours = string_bytes(&string, &request.arena, NULL);
        size_t header_size = SLICE(SPARSE_HEADER).size;
        assert_int_equal(ours.size, theirs.size);
        assert_memory_equal(ours.data + header_size, theirs.data + header_size, ours.size - header_size);
    }
    phrase_free(&request);
    remote_close(client);
    node_finish(redis);
    value_destroy(&string, NULL);
    heap_destroy(space.heap);
}

static void judges_any_string(void **state)
{
    (void)state;
    const struct {
        struct slice bytes;
        enum hyperloglog_verdict verdict;
    } cases[] = {
        {SLICE(SPARSE_HEADER "\x7f\xff"), HYPERLOGLOG_SOUND},
        {SLICE(SPARSE_HEADER "\x7f\xfe\xfc"), HYPERLOGLOG_SOUND},
        {SLICE(SPARSE_HEADER "\x7f\xfe\xfd"), HYPERLOGLOG_CORRUPT},
        {SLICE(SPARSE_HEADER "\x7f\xfe"), HYPERLOGLOG_CORRUPT},
        {SLICE(SPARSE_HEADER "\x7f\xfe\x40"), HYPERLOGLOG_CORRUPT},
        {SLICE(SPARSE_HEADER), HYPERLOGLOG_CORRUPT},
        {SLICE("HYLL\0\0\0\0\0\0\0\0\0\0\0\0\x7f\xff"), HYPERLOGLOG_FOREIGN},
        {SLICE("HYLL\2\0\0\0\0\0\0\0\0\0\0\0\x7f\xff"), HYPERLOGLOG_FOREIGN},
        {SLICE("HYLL\1"), HYPERLOGLOG_FOREIGN},
    };
    struct value_space space = space_create();
    struct value string = value_empty(&space, VALUE_STRING);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t count;
        string_assign(&string, cases[i].bytes, NULL);
        assert_int_equal(hyperloglog_examine(&string), cases[i].verdict);
        assert_int_equal(hyperloglog_count(&string, &count), cases[i].verdict);
    }
    uint8_t full[DENSE_SIZE];
    memset(full, 0xff, sizeof full);
    slice_copy(full, SLICE("HYLL\0"));
    string_assign(&string, slice_of(full, sizeof full), NULL);
    assert_int_equal(count_of(&string), INT64_MAX);
    value_destroy(&string, NULL);
    heap_destroy(space.heap);
}

static void a_remembered_count_goes_with_any_change(void **state)
{
    (void)state;
    struct value_space space = space_create();
    struct value string = value_empty(&space, VALUE_STRING);
    hyperloglog_union_store(&(struct hyperloglog_union){.any_dense = true}, &string);
    assert_int_equal(count_of(&string), 0);
    hyperloglog_raise(&string, (struct hyperloglog_mark){9000, 40}, NULL);
    assert_int_equal(count_of(&string), 1);
    assert_int_equal(count_of(&string), 1);
    string_write(&string, 100, SLICE("\1"), NULL);
    assert_int_equal(count_of(&string), 2);
    string_write(&string, DENSE_SIZE, SLICE("\0"), NULL);
    uint64_t count;
    assert_int_equal(hyperloglog_count(&string, &count), HYPERLOGLOG_FOREIGN);
    value_destroy(&string, NULL);
    heap_destroy(space.heap);
}

static void every_mark_has_an_element(void **state)
{
    (void)state;
    uint8_t room[sizeof(uint64_t)];
    for (unsigned index = 0; index < HYPERLOGLOG_REGISTERS; index++) {
        struct hyperloglog_mark mark = {(uint16_t)index, (uint8_t)(1 + index % HYPERLOGLOG_MAX_RANK)};
        struct hyperloglog_mark found = hyperloglog_mark_of(hyperloglog_element_for(mark, room));
        assert_int_equal(found.index, mark.index);
        assert_int_equal(found.rank, mark.rank);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(is_small_while_nearly_empty_and_errs_by_under_a_percent),
        cmocka_unit_test(crowded_registers_follow_the_model),
        cmocka_unit_test(has_the_same_bytes_and_count_as_redis),
        cmocka_unit_test(judges_any_string),
        cmocka_unit_test(a_remembered_count_goes_with_any_change),
        cmocka_unit_test(every_mark_has_an_element),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
