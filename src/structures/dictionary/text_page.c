#include "structures/dictionary/text_page.h"

#include "base/require.h"

enum {
    REFERENCE_COUNT_AT = 12
};

static struct page *create(struct page_owner owner, uint32_t number, uint64_t present,
                           const struct slice *items)
{
    size_t count = text_page_count(present);
    struct column_shape shape;
    size_t size = TEXT_PAGE_HEADER_SIZE + column_measure(items, count, &shape);
    struct page *page = page_create(owner.heap, owner.id, PAGE_TEXTS, size);
    store_u64(page->bytes, present);
    store_u32(page->bytes + sizeof present, number);
    page->bytes[REFERENCE_COUNT_AT] = 0;
    for (size_t i = 0; i < count; i++)
        page->bytes[REFERENCE_COUNT_AT] += item_is_reference(items[i]);
    column_write(page->bytes + TEXT_PAGE_HEADER_SIZE, items, count, shape);
    return page;
}

struct page *text_page_keep(struct page_owner owner, struct page *page, uint64_t kept)
{
    uint8_t room[TEXT_PAGE_IDS * PACKED_MAX_SIZE];
    struct slice items[TEXT_PAGE_IDS];
    struct page *smaller = NULL;
    if (kept) {
        struct column column = text_page_column(page);
        column_items(&column, room, items);
        size_t count = 0;
        for (uint64_t left = kept; left; left &= left - 1)
            items[count++] = items[text_page_index(text_page_present(page), (uint32_t)__builtin_ctzll(left))];
        smaller = create(owner, text_page_number(page), kept, items);
    }
    page_destroy(owner.heap, page);
    return smaller;
}

struct page *text_page_insert(struct page_owner owner, struct page *page, uint32_t id, struct slice item)
{
    if (!page)
        return create(owner, id / TEXT_PAGE_IDS, text_page_bit(id), &item);
    uint64_t present = text_page_present(page);
    struct column column = text_page_column(page);
    struct column_shape shape;
    size_t size = page->size;
    page = page_resize(owner.heap, page, size + column_growth(&column, item, &shape));
    column_insert(page->bytes + TEXT_PAGE_HEADER_SIZE, size - TEXT_PAGE_HEADER_SIZE, column.count,
                  text_page_index(present, id), item, shape);
    store_u64(page->bytes, present | text_page_bit(id));
    page->bytes[REFERENCE_COUNT_AT] += item_is_reference(item);
    return column.count + 1 == TEXT_PAGE_IDS ? page_trim(owner.heap, page) : page;
}

uint64_t text_page_long_ids(const struct page *page)
{
    if (!page->bytes[REFERENCE_COUNT_AT])
        return 0;
    struct column column = text_page_column(page);
    struct column_position at = {0};
    uint64_t ids = 0;
    for (uint64_t left = text_page_present(page); left; left &= left - 1, column_advance(&column, &at))
        ids |= item_is_reference(column_cell(&column, at)) ? left & -left : 0;
    return ids;
}

uint32_t text_page_reference(const struct page *page, uint32_t id)
{
    struct column column = text_page_column(page);
    REQUIRE(column.count > 0);
    return reference_id(
        column_cell(&column, column_seek(&column, text_page_index(text_page_present(page), id))));
}

bool text_page_valid(const struct page *page)
{
    return page->size > TEXT_PAGE_HEADER_SIZE && text_page_number(page) <= UINT32_MAX / TEXT_PAGE_IDS &&
           column_valid(slice_of(page->bytes + TEXT_PAGE_HEADER_SIZE, page->size - TEXT_PAGE_HEADER_SIZE),
                        text_page_count(text_page_present(page)), page->bytes[REFERENCE_COUNT_AT],
                        TEXT_REFERENCE_SIZE);
}
