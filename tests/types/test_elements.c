/* Filling a value from a list of elements, against adding them one by one. */
#include "types/elements.h"

#include "tests/support/heap_round_trip.h"
#include "tests/support/split_job.h"
#include "tests/support/test.h"
#include "types/element_list.h"

#include <inttypes.h>

enum {
    SHAPES = 6,
    MIXED = SHAPES
};

struct filling {
    struct value value;
    struct buffer list;
    bool succeeded;
};

static void fill(struct job *job, void *argument)
{
    struct filling *filling = argument;
    filling->succeeded = elements_fill(&filling->value, buffer_slice(&filling->list), job);
}

/* No two numbers give the same. */
static void make_member(uint64_t number, uint64_t shape, struct buffer *member)
{
    static const int widths[SHAPES] = {[3] = 1, [4] = 100, [5] = 300};
    member->size = 0;
    if (shape == 0)
        buffer_printf(member, "%" PRIu64, number);
    else if (shape == 1)
        buffer_printf(member, "%" PRId64, (int64_t)((number + 1) * 0x9e3779b97f4a7c15));
    else if (shape == 2)
        buffer_printf(member, "-%" PRIu64 "00000", number + 1);
    else
        buffer_printf(member, "user:%*" PRIu64, widths[shape], number);
}

static void assert_found(void *value, const struct element *element)
{
    struct element found;
    struct text_room room;
    assert_true(collection_find(value, element->bytes, &found, &room));
    assert_true(slice_equal(found.value, element->value));
    assert_memory_equal(&found.score, &element->score, sizeof found.score);
}

static void check_filling(struct value_space *space, enum value_type type, size_t count, uint64_t shape)
{
    static const double scores[] = {0.0, -0.0, 1.5, -1e300, 7};
    struct value model = value_empty(space, type);
    struct filling filling = {.value = model};
    struct buffer member = {0}, repeated = {0};
    size_t repeated_at = random_below(&space->random, 2) ? count - 1 : random_below(&space->random, count);
    bool ascends = random_below(&space->random, 2);
    for (size_t i = 0; i < count; i++) {
        make_member(i * 7919 % count, shape == MIXED ? random_below(&space->random, SHAPES) : shape, &member);
        double score = ascends ? (double)i : scores[random_below(&space->random, COUNT_OF(scores))];
        struct element element = {buffer_slice(&member), slice_of(&i, 2), score};
        assert_true(elements_add(&model, &element, NULL));
        element_list_add(&filling.list, elements_payload(type), &element, NULL);
        element.score++;
        if (i == repeated_at)
            element_list_add(&repeated, elements_payload(type), &element, NULL);
    }
    run_split_job(WORKERS_FOR(count), 500, fill, &filling);
    assert_true(filling.succeeded);
    assert_null(value_class_of(type)->check(&filling.value));
    assert_int_equal(value_count(&filling.value), count);
    elements_visit(&model, assert_found, &filling.value, NULL);
    value_destroy(&filling.value, NULL);

    filling.value = value_empty(space, type);
    buffer_append(&filling.list, buffer_slice(&repeated));
    fill(NULL, &filling);
    assert_false(filling.succeeded);
    value_destroy(&filling.value, NULL);
    value_destroy(&model, NULL);
    buffer_free(&filling.list);
    buffer_free(&repeated);
    buffer_free(&member);
}

static void a_filled_value_has_the_elements_and_none_twice(void **state)
{
    (void)state;
    struct value_space space = {NULL, DEFAULT_ENCODING_LIMITS, .random = random_seeded(test_seed())};
    value_space_create(&space, heap_create((struct hash_key){{1, 2}}));
    const size_t counts[] = {1, 9, 128, 129, 513, 3000};
    for (enum value_type type = VALUE_SET; type <= VALUE_HASH; type++)
        for (size_t i = 0; i < COUNT_OF(counts); i++)
            for (uint64_t shape = 0; shape <= MIXED; shape++)
                check_filling(&space, type, counts[i], shape);
    check_filling(&space, VALUE_SET, 40000, 0);
    check_filling(&space, VALUE_SET, 140000, 0);
    assert_null(value_space_check(&space));
    assert_int_equal(pages_in_use(&space), 0);
    value_space_destroy(&space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_filled_value_has_the_elements_and_none_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
