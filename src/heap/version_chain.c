#include "heap/version_chain_internal.h"

#include "base/memory.h"
#include "heap/heap_internal.h"

struct version_chain *chain_find(const struct heap *heap, uint32_t owner)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (struct version_chain *)(uintptr_t)number_map_get(&heap->state->chains, owner);
}

void chain_disown(struct version_chain *chain)
{
    struct heap *heap = chain->newest->heap;
    number_map_take(&heap->state->chains, chain->owner);
    chain->owner = 0;
    if (--heap->versioned_owners == 0)
        number_map_clear(&heap->state->chains, NULL);
}

static void add_birth(struct version_chain *chain, uint64_t key, uint64_t birth)
{
    number_map_put(&chain->births, key, birth);
    chain->newest->heap->state->viewed_size += NUMBER_MAP_ENTRY_SIZE;
}

static uint64_t take_birth(struct version_chain *chain, uint64_t key)
{
    uint64_t birth = number_map_take(&chain->births, key);
    chain->newest->heap->state->viewed_size -= birth ? NUMBER_MAP_ENTRY_SIZE : 0;
    return birth;
}

void chain_note_birth(struct version_chain *chain, uint64_t key)
{
    chain->newest->is_current = false;
    add_birth(chain, key, chain->next_number);
}

bool chain_shares(const struct version_chain *chain, uint64_t key)
{
    return number_map_get(&chain->births, key) <= chain->newest->number;
}

void chain_note_move(struct version_chain *chain, uint64_t old_key, uint64_t new_key)
{
    add_birth(chain, new_key, take_birth(chain, old_key));
}

bool chain_keep(struct version_chain *chain, uint64_t key, struct kept_item item)
{
    struct version *newest = chain->newest;
    newest->is_current = false;
    item.birth = take_birth(chain, key);
    if (item.birth > newest->number)
        return false;
    kept_push(newest, item);
    return true;
}

void kept_push(struct version *version, struct kept_item item)
{
    size_t *viewed_size = &version->heap->state->viewed_size;
    struct kept_batch *batch = version->kept;
    if (!batch || batch->count == KEPT_BATCH) {
        batch = memory_allocate(sizeof *batch);
        *batch = (struct kept_batch){.next = version->kept};
        version->kept = batch;
        *viewed_size += sizeof *batch;
    }
    batch->items[batch->count++] = item;
    batch->latest_birth = MAX(batch->latest_birth, item.birth);
    *viewed_size += item.size;
}

struct kept_item kept_pop(struct version *version)
{
    size_t *viewed_size = &version->heap->state->viewed_size;
    struct kept_batch *batch = version->kept;
    struct kept_item item = batch->items[--batch->count];
    *viewed_size -= item.size;
    if (batch->count == 0) {
        version->kept = batch->next;
        *viewed_size -= sizeof *batch;
        memory_free(batch);
    }
    return item;
}

void kept_pass_batch(struct version *version)
{
    struct kept_batch *batch = version->kept;
    version->kept = batch->next;
    batch->next = version->older->kept;
    version->older->kept = batch;
}
