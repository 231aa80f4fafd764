/* Nodes: the memory that leads from a structure's header to its pages. No snapshot stores them, but versions
 * (heap/version.h) share them as they share pages. All calls are for the data thread. */
#pragma once

#include "heap/page.h"

/* The bytes are the caller's to fill. */
void *node_allocate(struct page_owner owner, size_t size);
/* `node` may be NULL. */
void node_free(struct page_owner owner, void *node, size_t size);
/* Keeps the leading bytes, and zeroes the rest. `node` may be NULL. */
MUST_USE void *node_resize(struct page_owner owner, void *node, size_t old_size, size_t size);

MUST_USE void *node_unshare(struct page_owner owner, void *node, size_t size);

/* Call before changing a node. If a version shares it, the result is a copy to put in its place. */
MUST_USE static inline void *node_touch(struct page_owner owner, void *node, size_t size)
{
    return owner_may_have_versions(owner) ? node_unshare(owner, node, size) : node;
}
