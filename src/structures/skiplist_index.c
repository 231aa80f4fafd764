#include "structures/skiplist_index.h"

#include "base/bytes.h"
#include "base/require.h"
#include "base/scratch.h"

enum {
    HEADER_SIZE = 8,
    MAX_PAIRS = 256,
    BUILT_PAIRS = MAX_PAIRS * 3 / 4,
    SPARSE_PAIRS = MAX_PAIRS / 8,
    STRIDE = 8, /* pairs that a search steps over at once */
    CACHE_LINE = 64
};

#define HASH_LIMIT ((uint64_t)1 << 32)

/* A page's header is also its key in the directory, so a search needs only the line with its pair. */
static uint64_t header_of(uint32_t first_hash, unsigned leaf_bits, unsigned width)
{
    return (uint64_t)first_hash << 32 | leaf_bits << 8 | width;
}

static uint32_t first_hash_of(uint64_t header)
{
    return (uint32_t)(header >> 32);
}

static unsigned leaf_bits_of(uint64_t header)
{
    return (uint8_t)(header >> 8);
}

static size_t width_of(uint64_t header)
{
    return (uint8_t)header;
}

static uint64_t directory_key(uint32_t hash)
{
    return (uint64_t)hash << 32 | (UINT32_MAX - 1);
}

static uint64_t encode(uint64_t header, struct index_pair pair)
{
    return (uint64_t)(pair.hash - first_hash_of(header)) << leaf_bits_of(header) | pair.leaf;
}

static unsigned bit_length(uint64_t value)
{
    return 64 - (unsigned)__builtin_clzll(value | 1);
}

static bool fits(uint64_t header, struct index_pair pair)
{
    return bit_length(pair.leaf) <= leaf_bits_of(header) &&
           bit_length(encode(header, pair)) <= 8 * width_of(header);
}

/* Both work on the word that ends with the pair, which never starts before the header. */
static inline uint64_t code_at(const struct index_probe *probe, size_t at)
{
    size_t width = width_of(probe->header);
    return load_u64(probe->pairs + (at + 1) * width - 8) >> (64 - 8 * width);
}

static void store_pair(struct page *page, uint64_t header, size_t at, struct index_pair pair)
{
    size_t width = width_of(header);
    uint8_t *word = page->bytes + HEADER_SIZE + (at + 1) * width - 8;
    size_t kept_bits = 64 - 8 * width;
    store_u64(word, (load_u64(word) & (((uint64_t)1 << kept_bits) - 1)) | encode(header, pair) << kept_bits);
}

static struct index_probe probe_of(const struct page *page, uint64_t header, size_t count)
{
    return (struct index_probe){.pairs = page->bytes + HEADER_SIZE, .header = header, .count = count};
}

static struct index_probe probe_of_page(const struct page *page)
{
    uint64_t header = load_u64(page->bytes);
    return probe_of(page, header, (page->size - HEADER_SIZE) / width_of(header));
}

/* Hashes are spread evenly, so a pair lies within a few places of its share of the range. */
static void interpolate(struct index_probe *probe, uint64_t next_key, uint32_t hash)
{
    uint32_t first = first_hash_of(probe->header);
    probe->next_hash = next_key == UINT64_MAX ? HASH_LIMIT : first_hash_of(next_key);
    probe->at = (hash - first) * probe->count / (probe->next_hash - first);
}

void skiplist_index_aim(const struct skiplist_index *index, uint32_t hash, struct index_probe *probe)
{
    struct directory_range range = directory_lookup(&index->directory, directory_key(hash));
    *probe = probe_of(range.page, range.key, range.count);
    interpolate(probe, range.next_key, hash);
    const uint8_t *likely = probe->pairs + probe->at * width_of(probe->header);
    __builtin_prefetch(likely - MIN(CACHE_LINE, probe->at * width_of(probe->header)));
    __builtin_prefetch(likely);
    __builtin_prefetch(likely + CACHE_LINE);
}

void skiplist_index_settle(struct index_probe *probe, uint32_t hash)
{
    uint64_t wanted = encode(probe->header, (struct index_pair){hash, 0});
    size_t last = probe->count - 1;
    size_t at = probe->at - MIN(probe->at, STRIDE);
    while (at > 0 && code_at(probe, at) >= wanted)
        at -= MIN(at, STRIDE);
    while (at + 2 * STRIDE <= last && code_at(probe, at + 2 * STRIDE) < wanted)
        at += STRIDE;
    for (size_t step = STRIDE; step; step /= 2)
        at += code_at(probe, MIN(at + step, last)) < wanted ? step : 0;
    at += code_at(probe, MIN(at, last)) < wanted;
    probe->at = MIN(at, probe->count);
}

bool skiplist_index_next(struct index_probe *probe, struct index_pair *pair)
{
    if (probe->at == probe->count)
        return false;
    uint64_t code = code_at(probe, probe->at++);
    unsigned leaf_bits = leaf_bits_of(probe->header);
    pair->hash = first_hash_of(probe->header) + (uint32_t)(code >> leaf_bits);
    pair->leaf = (uint32_t)(code & (((uint64_t)1 << leaf_bits) - 1));
    return true;
}

static size_t unpack(const struct page *page, struct index_pair *pairs)
{
    struct index_probe probe = probe_of_page(page);
    while (skiplist_index_next(&probe, pairs))
        pairs++;
    return probe.count;
}

static struct directory_item pack(const struct skiplist_index *index, uint32_t first_hash,
                                  const struct index_pair *pairs, size_t count)
{
    REQUIRE(count > 0 && count <= MAX_PAIRS);
    uint32_t leaves = 0;
    for (size_t i = 0; i < count; i++)
        leaves |= pairs[i].leaf;
    unsigned hash_bits = bit_length(pairs[count - 1].hash - first_hash);
    unsigned width = (hash_bits + bit_length(leaves) + 7) / 8;
    uint64_t header = header_of(first_hash, MIN(8 * width - hash_bits, 32), width);
    struct page *page =
        page_create(index->heap, index->owner, PAGE_SKIPLIST_INDEX, HEADER_SIZE + count * width);
    store_u64(page->bytes, header);
    for (size_t i = 0; i < count; i++) {
        uint64_t code = encode(header, pairs[i]);
        uint8_t *at = page->bytes + HEADER_SIZE + i * width;
        if ((count - i) * width >= sizeof code)
            store_u64(at, code);
        else
            memcpy(at, &code, width);
    }
    return (struct directory_item){header, page, count};
}

/* Puts pairs in the place of the cursor's page, as two pages if they are too many. */
static void repack(struct skiplist_index *index, struct directory_cursor *cursor,
                   const struct index_pair *pairs, size_t count)
{
    size_t kept = count;
    if (count > MAX_PAIRS)
        for (kept = count / 2; kept > 1 && pairs[kept].hash == pairs[kept - 1].hash;)
            kept--;
    struct directory_item item = pack(index, first_hash_of(cursor->key), pairs, kept);
    page_destroy(index->heap, cursor->page);
    directory_update(&index->directory, cursor, item.page, item.count);
    directory_set_key(&index->directory, cursor, item.key);
    if (kept < count)
        directory_insert_after(&index->directory, cursor,
                               pack(index, pairs[kept].hash, pairs + kept, count - kept));
}

/* Finds the first pair whose hash is not lower, for a change. */
static struct index_probe seek(const struct skiplist_index *index, uint32_t hash,
                               struct directory_cursor *cursor)
{
    REQUIRE(directory_seek(&index->directory, directory_key(hash), cursor));
    struct index_probe probe = probe_of(cursor->page, cursor->key, cursor->count);
    interpolate(&probe, directory_next_key(&index->directory, cursor), hash);
    skiplist_index_settle(&probe, hash);
    return probe;
}

static size_t position_of(struct index_probe probe, struct index_pair pair)
{
    struct index_pair met;
    do
        REQUIRE(skiplist_index_next(&probe, &met) && met.hash == pair.hash);
    while (met.leaf != pair.leaf);
    return probe.at - 1;
}

void skiplist_index_add(struct skiplist_index *index, struct index_pair pair)
{
    if (index->directory.page_count == 0) {
        directory_append(&index->directory, pack(index, 0, &pair, 1));
        return;
    }
    struct directory_cursor cursor;
    struct index_probe probe = seek(index, pair.hash, &cursor);
    if (probe.count == MAX_PAIRS || !fits(probe.header, pair)) {
        struct index_pair pairs[MAX_PAIRS + 1];
        size_t count = unpack(cursor.page, pairs);
        memmove(pairs + probe.at + 1, pairs + probe.at, (count - probe.at) * sizeof *pairs);
        pairs[probe.at] = pair;
        repack(index, &cursor, pairs, count + 1);
        return;
    }
    size_t width = width_of(probe.header);
    struct page *page = page_resize(index->heap, cursor.page, cursor.page->size + width);
    uint8_t *gap = page->bytes + HEADER_SIZE + probe.at * width;
    memmove(gap + width, gap, (probe.count - probe.at) * width);
    store_pair(page, probe.header, probe.at, pair);
    directory_update(&index->directory, &cursor, page, probe.count + 1);
}

/* Shares the pairs of a sparse page with a neighbour. */
static void merge(struct skiplist_index *index, struct directory_cursor first)
{
    struct directory_cursor second = first;
    if (!directory_next(&index->directory, &second))
        directory_previous(&index->directory, &first);
    struct index_pair pairs[MAX_PAIRS + SPARSE_PAIRS];
    size_t count = unpack(first.page, pairs);
    count += unpack(second.page, pairs + count);
    directory_remove(&index->directory, &second);
    page_destroy(index->heap, second.page);
    directory_seek(&index->directory, first.key, &first);
    repack(index, &first, pairs, count);
}

void skiplist_index_remove(struct skiplist_index *index, struct index_pair pair)
{
    struct directory_cursor cursor;
    struct index_probe probe = seek(index, pair.hash, &cursor);
    size_t at = position_of(probe, pair);
    if (index->directory.total == 1) {
        directory_destroy(&index->directory, index->heap, NULL);
        return;
    }
    size_t width = width_of(probe.header);
    page_touch(index->heap, cursor.page);
    uint8_t *gap = cursor.page->bytes + HEADER_SIZE + at * width;
    memmove(gap, gap + width, (probe.count - at - 1) * width);
    struct page *page = page_resize(index->heap, cursor.page, cursor.page->size - width);
    directory_update(&index->directory, &cursor, page, probe.count - 1);
    if (probe.count <= SPARSE_PAIRS && index->directory.page_count > 1)
        merge(index, cursor);
}

void skiplist_index_move(struct skiplist_index *index, struct index_pair pair, uint32_t new_leaf)
{
    struct directory_cursor cursor;
    struct index_probe probe = seek(index, pair.hash, &cursor);
    size_t at = position_of(probe, pair);
    pair.leaf = new_leaf;
    if (fits(probe.header, pair)) {
        page_touch(index->heap, cursor.page);
        store_pair(cursor.page, probe.header, at, pair);
        return;
    }
    struct index_pair pairs[MAX_PAIRS];
    size_t count = unpack(cursor.page, pairs);
    pairs[at] = pair;
    repack(index, &cursor, pairs, count);
}

void skiplist_index_build(struct skiplist_index *index, const struct sort_item *items, size_t count,
                          struct job *job)
{
    for (size_t done = 0; done < count;) {
        struct index_pair pairs[MAX_PAIRS];
        size_t taken = MIN(BUILT_PAIRS, count - done);
        while (done + taken < count && items[done + taken].key == items[done + taken - 1].key)
            taken++;
        REQUIRE(taken <= MAX_PAIRS);
        for (size_t i = 0; i < taken; i++)
            pairs[i] = (struct index_pair){(uint32_t)items[done + i].key, (uint32_t)items[done + i].value};
        directory_append(&index->directory, pack(index, done ? pairs[0].hash : 0, pairs, taken));
        done += taken;
        job_spend(job, taken);
    }
}

bool skiplist_index_page_valid(const struct page *page)
{
    if (page->size <= HEADER_SIZE)
        return false;
    uint64_t header = load_u64(page->bytes);
    size_t width = width_of(header);
    unsigned leaf_bits = leaf_bits_of(header);
    if (header != header_of(first_hash_of(header), leaf_bits, (unsigned)width) || width == 0 ||
        width > sizeof(uint64_t) || leaf_bits > 32 || (page->size - HEADER_SIZE) % width)
        return false;
    struct index_probe probe = probe_of_page(page);
    uint64_t previous = 0;
    bool ordered = true;
    for (size_t at = 0; at < probe.count; at++) {
        uint64_t distance = code_at(&probe, at) >> leaf_bits;
        ordered &= distance >= previous;
        previous = distance;
    }
    return ordered && probe.count <= MAX_PAIRS && previous < HASH_LIMIT - first_hash_of(header);
}

/* Whether a valid page may follow pages that hold only hashes below `*next_hash`, which it advances. */
static bool follows(const struct page *page, uint64_t *next_hash, uint32_t leaf_count)
{
    struct index_probe probe = probe_of_page(page);
    uint32_t first = first_hash_of(probe.header);
    bool valid = *next_hash ? first >= *next_hash : first == 0;
    struct index_pair pair = {0};
    while (skiplist_index_next(&probe, &pair))
        valid &= pair.leaf < leaf_count;
    *next_hash = (uint64_t)pair.hash + 1;
    return valid;
}

bool skiplist_index_adopt(struct skiplist_index *index, uint32_t leaf_count)
{
    struct page_list stored = heap_adopt(index->heap, index->owner, PAGE_SKIPLIST_INDEX);
    struct sort_item *order = scratch_allocate(stored.count * sizeof *order);
    for (size_t i = 0; i < stored.count; i++)
        order[i] = (struct sort_item){load_u64(stored.pages[i]->bytes), i};
    radix_sort(order, stored.count, NULL);
    uint64_t next_hash = 0;
    bool valid = true;
    for (size_t i = 0; valid && i < stored.count; i++) {
        struct page *page = stored.pages[order[i].value];
        valid = follows(page, &next_hash, leaf_count);
        directory_append(&index->directory,
                         (struct directory_item){order[i].key, page, probe_of_page(page).count});
    }
    scratch_free(order, stored.count * sizeof *order, NULL);
    if (!valid)
        directory_clear(&index->directory, NULL);
    return valid;
}

const char *skiplist_index_check(const struct skiplist_index *index)
{
    uint64_t next_hash = 0;
    struct directory_cursor cursor;
    for (bool more = directory_first(&index->directory, &cursor); more;
         more = directory_next(&index->directory, &cursor)) {
        if (!skiplist_index_page_valid(cursor.page) || !follows(cursor.page, &next_hash, UINT32_MAX))
            return "a page of the index is malformed or out of order";
        struct index_probe probe = probe_of_page(cursor.page);
        if (probe.header != cursor.key || probe.count != cursor.count)
            return "the index's directory disagrees with a page";
    }
    return directory_check(&index->directory);
}
