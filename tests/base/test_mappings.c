/* Linux allows a process 65,530 mappings, so memory must lie in few of them at any size. */
#include "tests/support/test.h"

#include "base/memory.h"
#include "base/threads/job.h"
#include "heap/pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define REGION_SIZE (2 * MIB)

enum {
    FEW = 24
};

static size_t count_mappings(void)
{
    size_t count = 0;
    for (const char *line = (const char *)test_read("/proc/self/maps").data; (line = strchr(line, '\n'));
         line++)
        count++;
    return count;
}

static size_t address_space(void)
{
    return strtoul((const char *)test_read("/proc/self/statm").data, NULL, 10) * (size_t)getpagesize();
}

/* Sanitizers map memory in ways of their own, and strict overcommit charges for what is never touched. */
static void need_plain_memory(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip();
#endif
    if (test_read("/proc/sys/vm/overcommit_memory").data[0] == '2')
        skip();
}

struct mapper {
    _Atomic uintptr_t *last;
    void *regions[70 * GIB / REGION_SIZE];
};

static void *map_regions(void *context)
{
    struct mapper *mapper = context;
    for (size_t i = 0; i < COUNT_OF(mapper->regions); i++)
        mapper->regions[i] = memory_map(REGION_SIZE, mapper->last);
    return NULL;
}

/* Two threads map at once, as when a store loads. None of it is touched. */
static void regions_past_128_gib_are_few_mappings(void **state)
{
    static struct mapper mappers[2];
    (void)state;
    need_plain_memory();
    _Atomic uintptr_t last = 0;
    mappers[0].last = mappers[1].last = &last;
    size_t before = count_mappings();
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, map_regions, &mappers[1]), 0);
    map_regions(&mappers[0]);
    pthread_join(thread, NULL);
    assert_in_range(count_mappings(), 0, before + 4 * (size_t)FEW);
    for (size_t i = 0; i < COUNT_OF(mappers); i++) {
        for (size_t at = 0; at < COUNT_OF(mappers[i].regions); at++) {
            assert_int_equal((uintptr_t)mappers[i].regions[at] % REGION_SIZE, 0);
            munmap(mappers[i].regions[at], REGION_SIZE);
        }
    }
}

enum {
    BLOCK_SIZE = 32000,
    REGIONS = 200,
    BLOCKS = REGIONS * REGION_SIZE / BLOCK_SIZE
};

static void fill(struct pool *pool, void **blocks)
{
    for (size_t i = 0; i < BLOCKS; i++)
        if (!blocks[i])
            blocks[i] = pool_allocate(pool, BLOCK_SIZE);
}

/* Empties all but each `period`th region. */
static void thin_out(struct pool *pool, void **blocks, uintptr_t period)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        if ((uintptr_t)blocks[i] / REGION_SIZE % period != 0) {
            pool_free(pool, blocks[i]);
            blocks[i] = NULL;
        }
    }
    while (pool_release_step(pool))
        continue;
}

static void freeing_and_reuse_keep_them_few(void **state)
{
    static void *blocks[BLOCKS];
    (void)state;
    need_plain_memory();
    size_t before = count_mappings(), space_before = address_space();
    struct pool *pool = pool_create();
    for (uintptr_t period = 2; period < REGIONS; period += period / 2) {
        fill(pool, blocks);
        assert_in_range(count_mappings(), 0, before + FEW / 2);
        assert_in_range(address_space(), 0, space_before + (REGIONS + FEW) * REGION_SIZE);
        thin_out(pool, blocks, period);
        assert_in_range(count_mappings(), 0, before + FEW);
    }
    assert_in_range(address_space(), 0, space_before + FEW * REGION_SIZE);
    thin_out(pool, blocks, UINTPTR_MAX);
    pool_destroy(pool);
}

static void large_blocks_leave_most_mappings_free(void **state)
{
    static void *blocks[20000];
    (void)state;
    need_plain_memory();
    /* Each block's header would otherwise take a huge page. */
    assert_int_equal(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), 0);
    memory_avoid_copies();
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = memory_allocate(REGION_SIZE);
    for (size_t i = 0; i < COUNT_OF(blocks); i += 2)
        memory_free(blocks[i]);
    assert_in_range(count_mappings(), 0, COUNT_OF(blocks) / 4);
    for (size_t i = 1; i < COUNT_OF(blocks); i += 2)
        memory_free(blocks[i]);
}

static void do_nothing(struct job *job, void *argument)
{
    (void)job;
    (void)argument;
}

static void a_job_leaves_no_mapping_behind(void **state)
{
    static void *neighbours[500];
    (void)state;
    need_plain_memory();
    size_t before = count_mappings();
    for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
        struct job *job = job_create(do_nothing, NULL);
        neighbours[i] = memory_allocate(JOB_STACK_SIZE);
        job_finish(job);
        job_destroy(job);
    }
    assert_in_range(count_mappings(), 0, before + FEW);
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        memory_free(neighbours[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regions_past_128_gib_are_few_mappings),
        cmocka_unit_test(freeing_and_reuse_keep_them_few),
        cmocka_unit_test(large_blocks_leave_most_mappings_free),
        cmocka_unit_test(a_job_leaves_no_mapping_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
