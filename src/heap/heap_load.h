/* Fills an empty heap from a snapshot's chunks: add them all, index them, let the owners adopt their
 * pages (heap/page.h), finish. After a failure, destroy the heap. */
#pragma once

#include "heap/heap_snapshot.h"

/* Whether a page of any kind is safe to read, taken alone. It runs on any thread. */
typedef bool page_validator(const struct page *page);

/* `id_limit` is what heap_id_limit gave at the cut. */
void heap_load_begin(struct heap *heap, uint32_t id_limit, page_validator *valid);
uint32_t heap_id_limit(const struct heap *heap);

/* Checks and copies the live pages. False if the chunk is malformed. Safe on several threads at once. */
MUST_USE bool heap_load_chunk(struct heap *heap, struct chunk_use use, struct slice bytes);

/* Sorts the pages by owner. */
void heap_load_index(struct heap *heap);

/* Drops the pages that nobody adopted: results that were being built at the cut, and deleted values
 * that were not freed yet. */
void heap_load_finish(struct heap *heap);
