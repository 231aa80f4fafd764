#include "heap/version.h"

#include "base/memory.h"
#include "base/work.h"
#include "heap/heap_internal.h"
#include "heap/version_chain_internal.h"

enum {
    STEP_WORK = 8,
    FREE_WORK = 16,
};

static struct version_chain *start_chain(struct page_owner owner)
{
    struct version_chain *chain = memory_allocate(sizeof *chain);
    *chain = (struct version_chain){.owner = owner.id, .next_number = 1};
    number_map_put(&owner.heap->state->chains, owner.id, (uintptr_t)chain);
    owner.heap->versioned_owners++;
    return chain;
}

static void join_chain(struct version *version, struct version_chain *chain)
{
    version->chain = chain;
    version->number = chain->next_number++;
    version->older = chain->newest;
    if (version->older)
        version->older->newer = version;
    chain->newest = version;
}

struct version *version_take(struct page_owner owner, struct slice header)
{
    struct version_chain *chain = chain_of(owner);
    if (chain && chain->newest->is_current) {
        chain->newest->references++;
        return chain->newest;
    }
    struct version *version = memory_allocate(sizeof *version + header.size);
    *version =
        (struct version){.heap = owner.heap, .references = 1, .is_current = true, .header_size = header.size};
    slice_copy(version->header, header);
    owner.heap->state->viewed_size += sizeof *version + header.size;
    if (owner.id)
        join_chain(version, chain ? chain : start_chain(owner));
    return version;
}

const void *version_header(const struct version *version)
{
    return version->header;
}

static void free_item(struct heap *heap, struct kept_item item)
{
    if (item.kind == ITEM_OVERFLOW)
        heap_unregister(heap, ((const struct page *)item.address)->owner);
    if (item.kind == ITEM_NODE)
        memory_free(item.address);
    else
        page_free_withdrawn(heap, item.address);
}

/* Deals with some of the items that the version keeps, and returns the work. */
static uint64_t release_step(struct version *version)
{
    struct version *older = version->older;
    if (older && version->kept->latest_birth <= older->number) {
        kept_pass_batch(version);
        return STEP_WORK;
    }
    struct kept_item item = kept_pop(version);
    if (older && item.birth <= older->number) {
        kept_push(older, item);
        return STEP_WORK;
    }
    free_item(version->heap, item);
    return FREE_WORK + (item.kind == ITEM_OVERFLOW ? work_of_bytes(item.size) : 0);
}

static void leave_chain(struct version *version, struct job *job)
{
    struct version_chain *chain = version->chain;
    if (version->older)
        version->older->newer = version->newer;
    if (version->newer) {
        version->newer->older = version->older;
    } else if (version->older) {
        chain->newest = version->older;
    } else {
        if (chain->owner)
            chain_disown(chain);
        version->heap->state->viewed_size -= chain->births.count * NUMBER_MAP_ENTRY_SIZE;
        number_map_clear(&chain->births, job);
        memory_free(chain);
    }
}

/* The version stays in its chain until it keeps nothing, so others may pass items to it during a pause. */
void version_release(struct version *version, struct job *job)
{
    if (--version->references > 0)
        return;
    version->is_current = false;
    while (version->kept)
        job_spend(job, release_step(version));
    if (version->chain)
        leave_chain(version, job);
    /* A prefetch hint may name a table in the header, whose address will be used again. */
    heap_void_hints(version->heap);
    version->heap->state->viewed_size -= sizeof *version + version->header_size;
    memory_free(version);
}

size_t heap_viewed_size(const struct heap *heap)
{
    return heap->state->viewed_size;
}
