/* One page of the dictionary's texts: those of 64 consecutive ids, of which any may be free.
 * docs/format/dictionary.md gives its bytes. */
#pragma once

#include "structures/text/column.h"

enum {
    TEXT_PAGE_IDS = 64,
    TEXT_PAGE_HEADER_SIZE = 13,
};

/* Bit n is set if the page's nth id has a text. */
static inline uint64_t text_page_present(const struct page *page)
{
    return load_u64(page->bytes);
}

/* Its first id, divided by TEXT_PAGE_IDS. */
static inline uint32_t text_page_number(const struct page *page)
{
    return load_u32(page->bytes + 8);
}

/* How many ids the bits stand for. Not every processor has an instruction for it, so the built-in is a call.
 */
static inline size_t text_page_count(uint64_t ids)
{
    ids -= ids >> 1 & 0x5555555555555555;
    ids = (ids & 0x3333333333333333) + (ids >> 2 & 0x3333333333333333);
    return ((ids + (ids >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

static inline struct column text_page_column(const struct page *page)
{
    uint64_t present = text_page_present(page);
    return column_of(page->bytes + TEXT_PAGE_HEADER_SIZE,
                     present == UINT64_MAX ? TEXT_PAGE_IDS : text_page_count(present));
}

static inline uint64_t text_page_bit(uint32_t id)
{
    return (uint64_t)1 << id % TEXT_PAGE_IDS;
}

/* The place of an id's item in the column. */
static inline size_t text_page_index(uint64_t present, uint32_t id)
{
    return present == UINT64_MAX ? id % TEXT_PAGE_IDS : text_page_count(present & (text_page_bit(id) - 1));
}

/* Gives a free id its item. `page` is NULL if all its ids are free, and it may move. */
MUST_USE struct page *text_page_insert(struct page_owner owner, struct page *page, uint32_t id,
                                       struct slice item);
/* Replaces the page by one with only the ids in `kept`, or by NULL. Overflow pages are left alone. */
MUST_USE struct page *text_page_keep(struct page_owner owner, struct page *page, uint64_t kept);

/* The ids, as bits, whose texts are in overflow pages. */
uint64_t text_page_long_ids(const struct page *page);
/* The overflow page of such an id. */
uint32_t text_page_reference(const struct page *page, uint32_t id);

/* Whether a page from disk is safe to read. */
bool text_page_valid(const struct page *page);
