#include "structures/hash_index/pairs.h"

static uint64_t encode(const struct pairs *pairs, struct index_pair pair)
{
    return (uint64_t)(pair.hash - pairs->first) << pairs->number_bits | pair.number;
}

static void store_count(struct page *page, size_t count)
{
    store_u16(page->bytes + 4, (uint16_t)count);
}

size_t pairs_unpack(const struct page *page, struct index_pair *unpacked)
{
    struct pairs pairs = pairs_of(page);
    for (size_t at = 0; at < pairs.count; at++)
        unpacked[at] = pairs_at(&pairs, at);
    return pairs.count;
}

struct page *pairs_pack(struct heap *heap, uint32_t owner, uint64_t first, unsigned bits,
                        const struct index_pair *unpacked, size_t count)
{
    uint32_t numbers = 1;
    for (size_t at = 0; at < count; at++)
        numbers |= unpacked[at].number;
    size_t width = (bits + 32 - (unsigned)__builtin_clz(numbers) + 7) / 8;
    struct page *page = page_create(heap, owner, PAGE_HASH_INDEX, PAIRS_HEADER_SIZE + count * width);
    store_u32(page->bytes, (uint32_t)first);
    store_count(page, count);
    page->bytes[6] = (uint8_t)bits;
    page->bytes[7] = (uint8_t)width;
    struct pairs pairs = pairs_of(page);
    for (size_t at = 0; at < count; at++) {
        uint64_t code = encode(&pairs, unpacked[at]);
        uint8_t *target = page->bytes + PAIRS_HEADER_SIZE + at * width;
        if ((count - at) * width >= sizeof code)
            store_u64(target, code);
        else
            memcpy(target, &code, width);
    }
    return page;
}

struct page *pairs_replace(struct heap *heap, struct page *page, size_t at, struct index_pair pair)
{
    page = page_touch(heap, page);
    struct pairs pairs = pairs_of(page);
    uint8_t *word = page->bytes + PAIRS_HEADER_SIZE + (at + 1) * pairs.width - 8;
    size_t kept_bits = 64 - 8 * pairs.width;
    store_u64(word, (load_u64(word) & (((uint64_t)1 << kept_bits) - 1)) | encode(&pairs, pair) << kept_bits);
    return page;
}

struct page *pairs_insert(struct heap *heap, struct page *page, size_t at, struct index_pair pair)
{
    struct pairs pairs = pairs_of(page);
    page = page_resize(heap, page, page->size + pairs.width);
    uint8_t *gap = page->bytes + PAIRS_HEADER_SIZE + at * pairs.width;
    memmove(gap + pairs.width, gap, (pairs.count - at) * pairs.width);
    store_count(page, pairs.count + 1);
    return pairs_replace(heap, page, at, pair);
}

struct page *pairs_remove(struct heap *heap, struct page *page, size_t at)
{
    struct pairs pairs = pairs_of(page);
    page = page_touch(heap, page);
    uint8_t *gap = page->bytes + PAIRS_HEADER_SIZE + at * pairs.width;
    memmove(gap, gap + pairs.width, (pairs.count - at - 1) * pairs.width);
    store_count(page, pairs.count - 1);
    return page_resize(heap, page, page->size - pairs.width);
}

bool hash_index_page_valid(const struct page *page)
{
    if (page->size < PAIRS_HEADER_SIZE)
        return false;
    struct pairs pairs = pairs_of(page);
    if (pairs.bits > HASH_BITS || pairs.first % ((uint64_t)1 << pairs.bits) ||
        pairs.width > sizeof(uint64_t) || 8 * pairs.width <= pairs.bits || pairs.count > PAIRS_MAX_COUNT ||
        page->size != PAIRS_HEADER_SIZE + pairs.count * pairs.width)
        return false;
    uint64_t previous = 0;
    bool ordered = true;
    for (size_t at = 0; at < pairs.count; at++) {
        uint64_t distance = pairs_code(&pairs, at) >> pairs.number_bits;
        ordered &= distance >= previous;
        previous = distance;
    }
    return ordered && previous >> pairs.bits == 0;
}
