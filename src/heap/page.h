/* Pages: the only memory that a snapshot stores, and the heap that keeps track of them.
 *
 * A page is a run of bytes with no pointers in it, tagged with the id of the object that owns it
 * and with its kind. A structure keeps everything that must last in pages, and calls page_touch
 * before it changes one. That is all that it does for snapshots: the heap knows which pages changed
 * and copies them out in time. The same call keeps versions (heap/version.h) unchanged.
 *
 * At start-up an object gets its pages back in no particular order, and builds its page tree from
 * them. So a page says where it belongs (its first hash, its first member, a sequence number), and
 * nothing that is kept only in a page tree or an object's header survives.
 *
 * The calls that take a const heap or page, but for the heap's totals, are for any thread. The rest are for
 * the data thread. */
#pragma once

#include "base/hash.h"
#include "base/macros.h"
#include "base/slice.h"

#include <pthread.h>
#include <stdatomic.h>

/* Stored on disk. */
enum page_kind {
    PAGE_OVERFLOW = 1,
    PAGE_HASHTABLE = 2,
    PAGE_INTEGERS = 3,
    PAGE_SKIPLIST = 4,
    PAGE_HASH_INDEX = 5,
    PAGE_LIST = 6,
    PAGE_STRING = 7,
    PAGE_TEXTS = 8,
    PAGE_NAME_LIST = 10,
    PAGE_KIND_LIMIT,
};

/* The ids of the objects that a whole store shares. Stored on disk. */
enum reserved_owner {
    OWNER_DICTIONARY = 1,
    OWNER_NAME_LISTS = 2,
    FIRST_OBJECT_ID = 8,
};

struct page {
    uint32_t owner;
    uint32_t size;  /* of `bytes`, all of which are stored: unused ones must be zero */
    uint32_t slot;  /* the heap's */
    uint16_t spare; /* the heap's */
    uint8_t kind;
    uint8_t state;   /* the heap's */
    uint8_t bytes[]; /* aligned to 16; reading past `size` is not allowed */
};

/* Where a page once lay. It is only good for prefetching. */
struct page_extent {
    const void *start;
    size_t size;
};

/* Where a prefetch saw that a hash lies, or would lie, so that the lookup need not search again. */
struct prefetch_hint {
    uint64_t good_before; /* the number that the heap's next change of a table was to get */
    union {
        struct page *page; /* of a hashtable */
        uint32_t leaf;     /* of a skiplist */
    };
    const void *table;
    uint32_t hash;
    uint16_t index;
    uint16_t absent_key;     /* of a hashtable: which of the heap's may be the one that was sought */
    struct page_extent next; /* of a hashtable: the page of the key that was prefetched after this one */
};

/* A key that a prefetch did not find. Comparing with it is quicker than hashing again. */
struct absent_key {
    uint32_t hash;
    uint8_t size; /* 0 if it holds none */
    uint8_t bytes[59];
};

enum {
    HEAP_PREFETCH_HINTS = 512,
    HEAP_ABSENT_KEYS = 64,
    HEAP_PAGE_GROUPS = 256,
    /* The table of objects grows by segments, which never move, so that other threads can read it meanwhile.
     * Eight of one size are followed by eight of twice that size. */
    SEGMENTS_A_SIZE = 8,
    FIRST_SEGMENT_BITS = 6,
    OBJECT_SEGMENTS = (32 - FIRST_SEGMENT_BITS - 2) * SEGMENTS_A_SIZE,
};

struct heap {
    /* What other threads may read comes first, away from the cache lines that keep changing. */
    struct hash_key hash_key;      /* shared by every table, and kept with the store */
    _Atomic pthread_t hint_thread; /* the only one that uses the prefetch hints */
    void **objects[OBJECT_SEGMENTS];

    uint8_t dirty_mark; /* the state of a page that has changed since the last cut */
    size_t versioned_owners;
    uint64_t allocated_size; /* of all pages that were ever created, and of their growth */
    struct heap_state *state;
    struct bookmarks *bookmarks; /* NULL until a scan of integers needs one */

    /* The hashtables' own, but that skiplists leave hints too. */
    uint64_t table_changes;
    uint64_t tables_changed_at;                  /* that count at the last change that voided every hint */
    uint64_t pages_changed_at[HEAP_PAGE_GROUPS]; /* and at the last to a page, by its address */
    struct prefetch_hint prefetch_hints[HEAP_PREFETCH_HINTS];
    struct absent_key absent_keys[HEAP_ABSENT_KEYS];
    uint16_t last_absent_key;
};

/* The object to which pages, overflow pages and nodes belong. */
struct page_owner {
    struct heap *heap;
    uint32_t id;
};

/* For a structure that no version will share, and that makes no pages. */
#define NO_OWNER ((struct page_owner){0})

static inline bool owner_may_have_versions(struct page_owner owner)
{
    return owner.heap && owner.heap->versioned_owners > 0;
}

struct heap *heap_create(struct hash_key hash_key);
/* Also frees the pages that are left. It must have no versions. */
void heap_destroy(struct heap *heap);
size_t heap_page_count(const struct heap *heap);
/* Within a factor of two, and never less, unless all pages are small. */
size_t heap_largest_page(const struct heap *heap);
/* One step of a pass that gives unused memory back to the system. Returns whether the pass goes on. */
bool heap_release_step(struct heap *heap);

/* Gives the prefetch hints to the calling thread, which is the data thread. No other reads or writes them. */
static inline void heap_claim_hints(struct heap *heap)
{
    if (atomic_load_explicit(&heap->hint_thread, memory_order_relaxed) != pthread_self())
        atomic_store_explicit(&heap->hint_thread, pthread_self(), memory_order_relaxed);
}

static inline bool heap_has_hints(const struct heap *heap)
{
    return atomic_load_explicit(&heap->hint_thread, memory_order_relaxed) == pthread_self();
}

/* Addresses that are near each other, but eight bytes apart, get different slots. */
static inline size_t heap_slot_of_address(const void *address, size_t slots)
{
    size_t word = (uintptr_t)address / 8;
    return (word + word / slots) % slots;
}

/* Hints go by where the text that is sought lies, so that using one takes no hash. Another text may have come
 * to lie there, so a hint is only ever a guess. */
static inline struct prefetch_hint *heap_hint_for(struct heap *heap, struct slice text)
{
    return &heap->prefetch_hints[heap_slot_of_address(text.data, HEAP_PREFETCH_HINTS)];
}

static inline void heap_void_hints(struct heap *heap)
{
    heap->tables_changed_at = ++heap->table_changes;
}

/* Gives an object the id, from FIRST_OBJECT_ID up, that its pages carry. */
uint32_t heap_register(struct heap *heap, void *object);
/* Once all its pages are gone: the id will be used again. */
void heap_unregister(struct heap *heap, uint32_t id);

struct object_place {
    size_t segment;
    unsigned segment_bits;
    size_t index;
};

static inline struct object_place object_place_of(uint32_t id)
{
    uint64_t number = (uint64_t)id + (SEGMENTS_A_SIZE << FIRST_SEGMENT_BITS);
    unsigned bits = (unsigned)(63 - __builtin_clzll(number / SEGMENTS_A_SIZE));
    return (struct object_place){(bits - FIRST_SEGMENT_BITS) * SEGMENTS_A_SIZE + (number >> bits) -
                                     SEGMENTS_A_SIZE,
                                 bits, number & (((uint64_t)1 << bits) - 1)};
}

static inline void *heap_object(const struct heap *heap, uint32_t id)
{
    struct object_place place = object_place_of(id);
    return heap->objects[place.segment][place.index];
}

/* The bytes are the caller's to fill. A new page needs no touch until the next job_spend. */
struct page *page_create(struct heap *heap, uint32_t owner, enum page_kind kind, size_t size);
void page_destroy(struct heap *heap, struct page *page);

MUST_USE struct page *page_make_writable(struct heap *heap, struct page *page);

/* Call before changing the bytes, and again after each job_spend. If a version shares the page, the result is
 * a copy to put in its place. */
MUST_USE static inline struct page *page_touch(struct heap *heap, struct page *page)
{
    return page->state == heap->dirty_mark && heap->versioned_owners == 0 ? page
                                                                          : page_make_writable(heap, page);
}

/* Touches the page and sets its size, keeping its leading bytes. The heap keeps a little room, so
 * that most small steps stay in place; the page may move. */
MUST_USE struct page *page_resize(struct heap *heap, struct page *page, size_t size);
/* Gives that room back, for a page that has stopped growing. If it had any, it is touched and may move. */
MUST_USE struct page *page_trim(struct heap *heap, struct page *page);

enum {
    SAMPLED_PAGES = 128 /* about, for a rough footprint */
};

/* The memory that a page takes, and that an overflow page of `size` bytes does. */
size_t page_footprint(const struct page *page);
size_t overflow_footprint(size_t size);

/* An overflow page holds one large member or value out of line. Pages refer to it by its id. */
uint32_t overflow_create(struct page_owner owner, struct slice bytes);
/* Its bytes are the caller's to fill. */
uint32_t overflow_allocate(struct page_owner owner, size_t size);
/* Whether a version shares it. If so it cannot be changed, only destroyed. */
bool overflow_is_shared(struct page_owner owner, uint32_t id);
/* `bytes` must not lie in the overflow page itself. */
void overflow_replace(struct heap *heap, uint32_t id, struct slice bytes);
/* Keeps the leading bytes, and returns all of them for writing. */
uint8_t *overflow_resize(struct heap *heap, uint32_t id, size_t size);
void overflow_destroy(struct page_owner owner, uint32_t id);

static inline struct slice overflow_bytes(const struct heap *heap, uint32_t id)
{
    const struct page *page = heap_object(heap, id);
    return slice_of(page->bytes, page->size);
}

/* Adoption, while a snapshot is loaded.
 *
 * Each page was first checked alone by the load's validator. Its owner then checks that the
 * pages fit together. Checksums have passed by then, so both are there to keep memory safe, cheaply:
 * they need not rehash members. An adoption that fails frees what it allocated and leaves the pages
 * alone. Pages that nobody adopts are dropped. */

struct page_list {
    struct page **pages; /* the caller may reorder them; valid until loading ends */
    size_t count;
};

/* Binds a stored id to its new object. False if the id is out of range or was claimed before. */
MUST_USE bool heap_claim(struct heap *heap, uint32_t id, void *object);
/* A reserved id has no object. False if one of its pages is malformed. */
MUST_USE bool heap_claim_reserved(struct heap *heap, enum reserved_owner id);
/* The pages of one kind that a claimed id owns. */
struct page_list heap_adopt(struct heap *heap, uint32_t id, enum page_kind kind);
/* Every overflow page that a page refers to must be claimed. False if it is missing or was claimed before. */
MUST_USE bool overflow_claim(struct heap *heap, uint32_t id);
