#include "tests/support/test.h"

#include "base/memory.h"
#include "base/random.h"
#include "heap/pool.h"

enum {
    SLOTS = 4000,
    STEPS = 60000
};

struct held {
    uint8_t *bytes;
    size_t size;
    uint8_t fill;
};

static void assert_intact(const struct held *held)
{
    assert_int_equal((uintptr_t)held->bytes % 16, 0);
    if (held->size)
        assert_true(held->bytes[0] == held->fill &&
                    memcmp(held->bytes, held->bytes + 1, held->size - 1) == 0);
}

static void blocks_keep_their_bytes_and_all_memory_comes_back(void **state)
{
    static struct held slots[SLOTS];
    (void)state;
    struct random random = random_seeded(test_seed());
    size_t used_before = memory_used();
    struct pool *pool = pool_create();
    for (int step = 0; step < STEPS; step++) {
        struct held *held = &slots[random_below(&random, SLOTS)];
        bool draining = step / (STEPS / 4) % 2;
        size_t size = random_below(&random, 2) ? held->size + random_below(&random, 100)
                                               : random_below(&random, step % 50 ? 3000 : 70000);
        assert_intact(held);
        if (random_below(&random, 10) < (draining ? 9U : 1U)) {
            pool_free(pool, held->bytes);
            *held = (struct held){0};
        } else {
            held->size = MIN(held->size, size);
            held->bytes =
                held->bytes ? pool_resize(pool, held->bytes, held->size, size) : pool_allocate(pool, size);
            assert_intact(held);
            *held = (struct held){held->bytes, size, (uint8_t)(step | 1)};
            memset(held->bytes, held->fill, size);
        }
        if (step % 500 == 0)
            pool_release_step(pool);
    }
    for (size_t i = 0; i < SLOTS; i++) {
        assert_intact(&slots[i]);
        pool_free(pool, slots[i].bytes);
    }
    pool_destroy(pool);
    assert_int_equal(memory_used(), used_before);
}

static void a_prepared_region_is_used_and_given_back(void **state)
{
    enum {
        SIZE = 2000,
        COUNT = 5000
    };
    static void *blocks[COUNT];
    (void)state;
    size_t used_before = memory_used();
    struct pool *pool = pool_create();
    for (size_t i = 0; i < COUNT; i++) {
        if (pool_wants_region(pool, SIZE))
            pool_add_region(pool, pool_prepare_region(pool));
        assert_false(pool_wants_region(pool, SIZE));
        blocks[i] = memset(pool_allocate(pool, SIZE), (int)i, SIZE);
    }
    for (size_t i = 0; i < COUNT; i++) {
        assert_intact(&(struct held){blocks[i], SIZE, (uint8_t)i});
        pool_free(pool, blocks[i]);
    }
    pool_destroy(pool);
    assert_int_equal(memory_used(), used_before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(blocks_keep_their_bytes_and_all_memory_comes_back),
                                       cmocka_unit_test(a_prepared_region_is_used_and_given_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
