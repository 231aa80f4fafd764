/* The flat forms and the pages of each type in format 1. */
#include "engine/format1/old_values_internal.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/number.h"

#include <math.h>

#define TOP_BIT (UINT64_C(1) << 63)
#define STRING_LIMIT (512 * MIB)

enum {
    STRING_SPAN = 4096,
    BITMAP_SIZE = 2048,
    INTEGERS_PADDING = 5,
    LIST_REFERENCE = 255,
    LIST_PAGE_HEADER_SIZE = 24,
    MEMBER_REFERENCE = 0x88,
    MEMBER_REFERENCE_SIZE = 8,
    HASH_BITS = 32,
};

struct walk {
    struct old_pages *pages;
    old_element_visitor *visit;
    void *context;
    uint64_t count; /* of the elements so far */
};

typedef bool bytes_visitor(struct walk *walk, struct slice bytes);

static bool deliver(struct walk *walk, struct element element)
{
    walk->count++;
    return walk->visit(walk->context, &element, 0);
}

static bool deliver_overflow(struct walk *walk, struct slice reference, double score)
{
    struct old_page *overflow = old_pages_take_overflow(walk->pages, reference);
    bool fits =
        overflow && deliver(walk, (struct element){.bytes = old_page_bytes(overflow), .score = score});
    old_pages_release(walk->pages, overflow);
    return fits;
}

static bool visit_pages(struct walk *walk, uint32_t owner, enum old_page_kind kind,
                        uint64_t (*order_of)(struct slice bytes), bytes_visitor *visit)
{
    struct old_run run = old_pages_take(walk->pages, owner, kind);
    old_run_sort(run, order_of);
    bool is_whole = true;
    for (size_t i = 0; i < run.count; i++) {
        is_whole &= visit(walk, old_page_bytes(&run.pages[i]));
        old_pages_release(walk->pages, &run.pages[i]);
    }
    return is_whole;
}

/* Of at most 8 bytes. */
static uint64_t read_number(struct reader *reader, size_t width)
{
    uint64_t number = 0;
    slice_copy(&number, read_bytes(reader, width));
    return number;
}

static struct slice read_short(struct reader *reader)
{
    return read_bytes(reader, read_u8(reader));
}

static uint64_t first_u32(struct slice bytes)
{
    struct reader reader = reader_of(bytes);
    return read_u32(&reader);
}

static uint64_t first_u64(struct slice bytes)
{
    struct reader reader = reader_of(bytes);
    return read_u64(&reader);
}

/* Strings. */

static bool visit_flat_string(struct walk *walk, struct slice bytes)
{
    return bytes.size <= STRING_SPAN && deliver(walk, (struct element){.bytes = bytes});
}

static bool visit_string_page(struct walk *walk, struct slice bytes)
{
    struct reader reader = reader_of(bytes);
    size_t offset = (size_t)read_u32(&reader) * STRING_SPAN;
    return !reader.failed && reader.rest.size > 0 && reader.rest.size <= STRING_SPAN &&
           offset < STRING_LIMIT &&
           walk->visit(walk->context, &(struct element){.bytes = reader.rest}, offset);
}

static bool visit_paged_string(struct walk *walk, uint32_t owner)
{
    return visit_pages(walk, owner, OLD_STRING, first_u32, visit_string_page);
}

/* Lists. */

static bool visit_list_cells(struct walk *walk, struct reader *reader, size_t count)
{
    for (; count > 0; count--) {
        uint8_t tag = read_u8(reader);
        struct slice body = read_bytes(reader, tag == LIST_REFERENCE ? sizeof(uint32_t) : tag);
        if (read_u8(reader) != tag || reader->failed)
            return false;
        if (tag == LIST_REFERENCE ? !deliver_overflow(walk, body, 0)
                                  : !deliver(walk, (struct element){.bytes = body}))
            return false;
    }
    return reader_finished(reader);
}

static bool visit_flat_list(struct walk *walk, struct slice bytes)
{
    struct reader reader = reader_of(bytes);
    return visit_list_cells(walk, &reader, read_u16(&reader));
}

static bool visit_list_page(struct walk *walk, struct slice bytes)
{
    struct reader reader = reader_of(bytes);
    read_bytes(&reader, 2 * sizeof(uint64_t));
    size_t count = read_u32(&reader);
    read_u32(&reader);
    return visit_list_cells(walk, &reader, count);
}

/* Fills in the page after each, and returns the first of the chain. NULL if they are no chain. */
static struct old_page *link_list_pages(struct old_run run, struct old_page **next)
{
    struct old_page *first = NULL;
    for (struct old_page *page = run.pages; page < run.pages + run.count; page++) {
        if (page->size < LIST_PAGE_HEADER_SIZE)
            return NULL;
        const struct old_page *before = old_run_find(run, load_u64(page->bytes + sizeof(uint64_t)));
        struct old_page **link = before ? &next[before - run.pages] : &first;
        if (*link)
            return NULL;
        *link = page;
    }
    return first;
}

static bool visit_paged_list(struct walk *walk, uint32_t owner)
{
    struct old_run run = old_pages_take(walk->pages, owner, OLD_LIST);
    if (run.count == 0)
        return false;
    old_run_sort(run, first_u64);
    struct old_page **next = memory_zeroed(run.count, sizeof *next);
    size_t visited = 0;
    for (struct old_page *page = link_list_pages(run, next);
         page && visit_list_page(walk, old_page_bytes(page)); page = next[page - run.pages]) {
        old_pages_release(walk->pages, page);
        visited++;
    }
    memory_free(next);
    return visited == run.count;
}

/* Sets. */

static bool deliver_integer(struct walk *walk, uint64_t bits)
{
    uint8_t room[INTEGER_TEXT_SIZE];
    return deliver(walk, (struct element){.bytes = integer_format((int64_t)bits, room)});
}

static bool visit_intset(struct walk *walk, struct slice bytes)
{
    struct reader reader = reader_of(bytes);
    size_t width = read_u8(&reader);
    if ((width != sizeof(int16_t) && width != sizeof(int32_t) && width != sizeof(int64_t)) ||
        reader.rest.size % width != 0)
        return false;
    uint64_t sign = UINT64_C(1) << (CHAR_BIT * width - 1);
    while (reader.rest.size > 0)
        if (!deliver_integer(walk, (read_number(&reader, width) ^ sign) - sign))
            return false;
    return true;
}

static bool visit_packed_set(struct walk *walk, struct slice bytes)
{
    for (struct reader reader = reader_of(bytes); reader.rest.size > 0;) {
        struct element member = {.bytes = read_short(&reader)};
        if (reader.failed || !deliver(walk, member))
            return false;
    }
    return true;
}

static bool visit_bitmap(struct walk *walk, uint64_t base, struct slice bitmap)
{
    for (size_t at = 0; at < bitmap.size; at += sizeof(uint64_t))
        for (uint64_t word = load_u64(bitmap.data + at); word; word &= word - 1)
            if (!deliver_integer(walk, (base + at * CHAR_BIT + (unsigned)__builtin_ctzll(word)) ^ TOP_BIT))
                return false;
    return true;
}

static bool visit_integers_page(struct walk *walk, struct slice bytes)
{
    struct reader reader = reader_of(bytes);
    uint64_t base = read_u64(&reader);
    size_t count = read_u16(&reader);
    size_t width = read_u8(&reader);
    read_bytes(&reader, INTEGERS_PADDING);
    if (reader.failed || width > sizeof(uint64_t) ||
        reader.rest.size != (width ? width * count : BITMAP_SIZE))
        return false;
    uint64_t expected = walk->count + count;
    if (width == 0)
        return visit_bitmap(walk, base, reader.rest) && walk->count == expected;
    while (reader.rest.size > 0)
        if (!deliver_integer(walk, (base + read_number(&reader, width)) ^ TOP_BIT))
            return false;
    return true;
}

static bool deliver_cell(void *walk, struct slice key, const struct slice *value)
{
    return value && deliver(walk, (struct element){.bytes = key, .value = *value});
}

static bool visit_paged_set(struct walk *walk, uint32_t owner)
{
    bool has_all_integers = visit_pages(walk, owner, OLD_INTEGERS, first_u64, visit_integers_page);
    return old_table_visit(walk->pages, owner, false, deliver_cell, walk) && has_all_integers;
}

/* Sorted sets. */

struct block {
    unsigned shift;
    size_t width;
    uint64_t base;
    struct slice sizes;
    struct reader distances;
    struct reader members;
};

static bool block_open(struct block *block, struct slice bytes)
{
    struct reader reader = reader_of(bytes);
    size_t count = read_u16(&reader);
    block->shift = read_u8(&reader);
    block->width = read_u8(&reader);
    block->base = read_u64(&reader);
    read_bytes(&reader, count);
    block->sizes = read_bytes(&reader, count);
    block->distances = reader_of(read_bytes(&reader, count * block->width));
    block->members = reader;
    return !reader.failed && block->shift < CHAR_BIT * sizeof(uint64_t) && block->width <= sizeof(uint64_t);
}

static uint64_t block_next_key(struct block *block)
{
    return block->base + (read_number(&block->distances, block->width) << block->shift);
}

static double score_of_key(uint64_t key)
{
    uint64_t bits = key & TOP_BIT ? key - TOP_BIT : 0 - key;
    return load_double(&bits);
}

static bool visit_block(struct walk *walk, struct slice bytes)
{
    struct block block;
    if (!block_open(&block, bytes))
        return false;
    bool is_whole = true;
    for (size_t i = 0; i < block.sizes.size; i++) {
        bool is_reference = block.sizes.data[i] == MEMBER_REFERENCE;
        struct element member = {
            .bytes = read_bytes(&block.members, is_reference ? MEMBER_REFERENCE_SIZE : block.sizes.data[i]),
            .score = score_of_key(block_next_key(&block))};
        if (block.members.failed || isnan(member.score))
            return false;
        is_whole &= is_reference ? deliver_overflow(walk, member.bytes, member.score) : deliver(walk, member);
    }
    return is_whole && reader_finished(&block.members);
}

static struct slice block_of_leaf(struct slice leaf)
{
    struct reader reader = reader_of(leaf);
    read_u32(&reader);
    return reader.rest;
}

static uint64_t first_key_of_leaf(struct slice leaf)
{
    struct block block;
    return block_open(&block, block_of_leaf(leaf)) ? block_next_key(&block) : 0;
}

static bool visit_leaf(struct walk *walk, struct slice leaf)
{
    return visit_block(walk, block_of_leaf(leaf));
}

/* The index is not needed, but it tells whether a leaf is missing. UINT64_MAX if a part of it is. */
static uint64_t count_indexed(struct old_pages *pages, uint32_t owner)
{
    struct old_run run = old_pages_take(pages, owner, OLD_INDEX);
    uint64_t members = 0, hashes = 0;
    for (size_t i = 0; i < run.count; i++) {
        struct reader reader = reader_of(old_page_bytes(&run.pages[i]));
        read_u32(&reader);
        members += read_u16(&reader);
        unsigned bits = read_u8(&reader);
        hashes += bits <= HASH_BITS ? UINT64_C(1) << bits : 0;
        old_pages_release(pages, &run.pages[i]);
    }
    return hashes == UINT64_C(1) << HASH_BITS ? members : UINT64_MAX;
}

static bool visit_skiplist(struct walk *walk, uint32_t owner)
{
    uint64_t indexed = count_indexed(walk->pages, owner);
    return visit_pages(walk, owner, OLD_LEAF, first_key_of_leaf, visit_leaf) && walk->count == indexed;
}

/* Hashes. */

static bool visit_flat_hash(struct walk *walk, struct slice bytes)
{
    struct reader reader = reader_of(bytes);
    for (size_t count = read_u8(&reader); count > 0; count--) {
        struct element field = {.bytes = read_short(&reader)};
        field.value = read_short(&reader);
        if (reader.failed || !deliver(walk, field))
            return false;
    }
    return reader_finished(&reader);
}

static bool visit_paged_hash(struct walk *walk, uint32_t owner)
{
    return old_table_visit(walk->pages, owner, true, deliver_cell, walk);
}

/* An encoding has one of the two. */
static const struct encoding {
    bytes_visitor *visit_flat;
    bool (*visit_paged)(struct walk *walk, uint32_t owner);
} encodings[][3] = {
    [VALUE_STRING] = {{visit_flat_string, NULL}, {visit_flat_string, NULL}, {NULL, visit_paged_string}},
    [VALUE_LIST] = {{visit_flat_list, NULL}, {NULL, visit_paged_list}},
    [VALUE_SET] = {{visit_intset, NULL}, {visit_packed_set, NULL}, {NULL, visit_paged_set}},
    [VALUE_ZSET] = {{visit_block, NULL}, {NULL, visit_skiplist}},
    [VALUE_HASH] = {{visit_flat_hash, NULL}, {NULL, visit_paged_hash}},
};

bool old_value_is_known(const struct old_value *value)
{
    if (value->type >= COUNT_OF(encodings) || value->encoding >= COUNT_OF(*encodings))
        return false;
    const struct encoding *encoding = &encodings[value->type][value->encoding];
    return value->is_paged ? encoding->visit_paged != NULL : encoding->visit_flat != NULL;
}

bool old_value_visit(struct old_pages *pages, const struct old_value *value, old_element_visitor *visit,
                     void *context)
{
    struct walk walk = {pages, visit, context, 0};
    const struct encoding *encoding = &encodings[value->type][value->encoding];
    return value->is_paged ? encoding->visit_paged(&walk, value->owner)
                           : encoding->visit_flat(&walk, value->flat);
}
