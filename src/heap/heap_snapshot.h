/* Turns a heap's changed pages into chunks.
 *
 * A snapshot is an exact cut: heap_snapshot_begin sets the dirty pages aside, and each is copied out
 * by a later step, or before that if a change reaches it first. A chunk is never rewritten. When a
 * page changes, its bit in the chunk's mask is cleared, and the next snapshot puts it in a new one.
 *
 * A chunk is 1 to 64 pages, each: owner (4 bytes), size (4), kind (1), the bytes. */
#pragma once

#include "base/buffer.h"
#include "base/chunk_use.h"
#include "heap/page.h"

enum {
    CHUNK_PAGES = 64,
    CHUNK_TARGET_SIZE = 64 * 1024,
    CHUNK_PAGE_HEADER_SIZE = 9
};

struct chunk_list {
    struct chunk_use *chunks;
    size_t count;
    size_t capacity;
};

struct chunk_sink {
    void *context;
    /* Takes over a chunk's memory and returns its id. Ids increase. It runs under page_touch, so it must not
     * wait. */
    uint64_t (*put)(void *context, struct buffer *chunk);
};

/* Bytes that a snapshot would write now, before compression. */
size_t heap_dirty_size(const struct heap *heap);

/* All before compression. */
struct heap_sizes {
    size_t dirty;
    size_t dirty_chunks; /* about how many those pages would make, at most */
    size_t stored;       /* of the chunks that still have a live page */
    size_t live;         /* of those pages */
};

struct heap_sizes heap_sizes(const struct heap *heap);

/* What a tight disk asks of compaction. SIZE_MAX is no limit. */
struct compaction {
    size_t dead_limit;  /* go on until no more than this is dead */
    size_t dirty_limit; /* but stop once this much is dirty */
};

/* One step of preparing a cut: if the stored chunks hold too many dead pages, marks the live pages
 * of some sparse ones dirty, so that those chunks can go. Returns whether more steps would help. */
bool heap_compact_step(struct heap *heap, struct compaction compaction);

/* Marks every page dirty, for a snapshot into another store. */
void heap_forget_chunks(struct heap *heap);

/* Has the next snapshot drop a stored chunk that was never loaded into this heap. */
void heap_disown_chunk(struct heap *heap, uint64_t id);

/* No structure may be in the middle of a change. */
void heap_snapshot_begin(struct heap *heap, struct chunk_sink sink);
/* Copies pages out until one chunk is written. Returns whether all were. */
bool heap_snapshot_step(struct heap *heap);
/* Once all were: how the snapshot differs from the last one that was stored or loaded. Valid until it ends.
 */
struct chunk_changes heap_snapshot_changes(const struct heap *heap);
/* Once all were. If the snapshot was not stored, its pages become dirty again. */
void heap_snapshot_end(struct heap *heap, bool stored);
