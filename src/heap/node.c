#include "heap/node.h"

#include "base/memory.h"
#include "heap/version_chain_internal.h"

void *node_allocate(struct page_owner owner, size_t size)
{
    void *node = memory_allocate(size);
    struct version_chain *chain = chain_of(owner);
    if (chain)
        chain_note_birth(chain, (uintptr_t)node);
    return node;
}

void node_free(struct page_owner owner, void *node, size_t size)
{
    struct version_chain *chain = node ? chain_of(owner) : NULL;
    if (!chain ||
        !chain_keep(chain, (uintptr_t)node, (struct kept_item){node, .size = size, .kind = ITEM_NODE}))
        memory_free(node);
}

void *node_resize(struct page_owner owner, void *node, size_t old_size, size_t size)
{
    size_t kept = node ? MIN(old_size, size) : 0;
    uint8_t *resized = node_allocate(owner, size);
    memset(slice_copy(resized, slice_of(node, kept)), 0, size - kept);
    node_free(owner, node, old_size);
    return resized;
}

void *node_unshare(struct page_owner owner, void *node, size_t size)
{
    const struct version_chain *chain = chain_of(owner);
    return chain && chain_shares(chain, (uintptr_t)node) ? node_resize(owner, node, size, size) : node;
}
