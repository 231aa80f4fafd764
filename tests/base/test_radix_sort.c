#include "base/memory.h"
#include "base/radix_sort.h"
#include "base/random.h"
#include "tests/support/split_job.h"
#include "tests/support/test.h"

struct items {
    struct sort_item *items;
    size_t count;
};

static void sort(struct job *job, void *argument)
{
    const struct items *items = argument;
    radix_sort(items->items, items->count, job);
}

/* Keys are spread over every magnitude up to `bits`, so that buckets are as uneven as they can be. */
static void assert_sorts(struct random *random, size_t count, unsigned bits, unsigned round)
{
    struct sort_item *items = memory_allocate(count * sizeof *items);
    uint64_t *keys = memory_allocate(count * sizeof *keys);
    for (size_t i = 0; i < count; i++) {
        keys[i] = random_next(random) >> (63 - random_below(random, bits));
        items[i] = (struct sort_item){keys[i], i};
    }
    if (round == 0)
        radix_sort(items, count, NULL);
    else
        run_split_job(WORKERS_FOR(round), 1000, sort, &(struct items){items, count});
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(items[i].key, keys[items[i].value]);
        assert_true(i == 0 || items[i - 1].key < items[i].key ||
                    (items[i - 1].key == items[i].key && items[i - 1].value < items[i].value));
    }
    memory_free(items);
    memory_free(keys);
}

static void the_sort_is_ascending_and_stable(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    for (size_t count = 0; count < 100000; count = 3 * count + 1)
        for (unsigned bits = 1; bits <= 64; bits += 21)
            for (unsigned round = 0; round < 4; round++)
                assert_sorts(&random, count, bits, round);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_sort_is_ascending_and_stable)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
