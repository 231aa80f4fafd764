#include "base/memory.h"
#include "base/require.h"
#include "heap/heap_internal.h"

uint32_t number_pool_take(struct number_pool *pool)
{
    if (pool->unused_count)
        return pool->unused[--pool->unused_count];
    REQUIRE(pool->next < UINT32_MAX);
    return pool->next++;
}

void number_pool_give(struct number_pool *pool, uint32_t number)
{
    pool->unused =
        memory_grow(pool->unused, &pool->unused_capacity, pool->unused_count + 1, sizeof *pool->unused);
    pool->unused[pool->unused_count++] = number;
}
