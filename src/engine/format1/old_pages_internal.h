/* The live pages of a snapshot in format 1, found by owner and kind. Each is handed out once, so no input can
 * make the conversion go in a circle or read a page twice. */
#pragma once

#include "engine/format1/format1.h"

#include <pthread.h>

enum old_page_kind {
    OLD_OVERFLOW = 1,
    OLD_HASHTABLE,
    OLD_INTEGERS,
    OLD_LEAF,
    OLD_INDEX,
    OLD_LIST,
    OLD_STRING,
    OLD_KIND_LIMIT,
};

struct old_page {
    uint8_t *bytes; /* NULL once it is released */
    uint64_t order; /* for old_run_sort */
    uint32_t size;
    uint32_t owner;
    uint8_t kind;
    bool is_taken;
};

struct old_run {
    struct old_page *pages;
    size_t count;
};

struct old_pages {
    pthread_mutex_t lock;
    struct old_run all;
    size_t capacity;
    uint64_t size;
    uint64_t released_size;
    uint64_t trimmed_size; /* how much had been released when memory last went back to the system */
    struct format1_observer observer;
};

static inline struct slice old_page_bytes(const struct old_page *page)
{
    return slice_of(page->bytes, page->size);
}

/* As format1_add_chunk. */
MUST_USE bool old_pages_add(struct old_pages *pages, uint64_t live_mask, struct slice chunk);
/* Once all were added. */
void old_pages_index(struct old_pages *pages);
void old_pages_free(struct old_pages *pages);

/* Empty if there are none, or if they were taken before. */
struct old_run old_pages_take(struct old_pages *pages, uint32_t owner, enum old_page_kind kind);
/* The overflow page whose id is the first 4 of these bytes, or NULL. */
struct old_page *old_pages_take_overflow(struct old_pages *pages, struct slice reference);
/* Frees the bytes of a page that was taken. Takes NULL too. */
void old_pages_release(struct old_pages *pages, struct old_page *page);

/* Sorts the pages by the order that their bytes give them. */
void old_run_sort(struct old_run run, uint64_t (*order_of)(struct slice bytes));
/* In a sorted run. NULL if no page has that order. */
struct old_page *old_run_find(struct old_run run, uint64_t order);
