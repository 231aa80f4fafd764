/* Versions: what an owner's structures were at one moment, kept unchanged while the owner goes on. Views
 * (types/view.h) are made of them.
 *
 * A structure is a header and its items: pages, overflow pages, and the nodes that lead to them. A version
 * is a copy of the header, and shares all the items. Nobody changes or frees a shared item. page_touch and
 * node_touch give the writer a copy, which it puts in the item's place, and so it copies the path from the
 * header to the page. An item that the writer has let go of is in no later snapshot, and is freed with the
 * last version that sees it.
 *
 * All calls but version_header are for the data thread. */
#pragma once

#include "base/threads/job.h"
#include "heap/page.h"

struct version;

/* Takes constant time. The owner must not be in the middle of a change. If it has not changed since its
 * last version, that one is returned again. An owner with the id 0 has no items, only a header. */
struct version *version_take(struct page_owner owner, struct slice header);
/* Aligned for any type. */
const void *version_header(const struct version *version);
/* Once for each taking, and before the heap is destroyed. Anything may happen while the job is paused. */
void version_release(struct version *version, struct job *job);

/* Bytes of memory that only versions keep alive. */
size_t heap_viewed_size(const struct heap *heap);
