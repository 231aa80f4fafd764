/* Reading entries that lie far apart, as a scan or a sample does. Each step goes through a whole batch, so
 * that its cache misses overlap. */
#include "structures/scan_cursor.h"
#include "structures/skiplist/skiplist.h"

void skiplist_read_spots(const struct skiplist *list, const struct skiplist_spot *spots, size_t count,
                         struct text_batch *members, double *scores)
{
    for (size_t i = 0; i < count; i++)
        levels_prefetch_head(&list->levels, spots[i].leaf);
    struct series stored[TEXT_BATCH];
    struct column_position places[TEXT_BATCH];
    for (size_t i = 0; i < count; i++) {
        struct ziplist block = levels_block(&list->levels, spots[i].leaf);
        scores[i] = ziplist_score(&block, spots[i].index);
        stored[i] = ziplist_members(&block);
        places[i] = series_seek(&stored[i], spots[i].index);
        prefetch_line(stored[i].column.cells + places[i].offset);
    }
    for (size_t i = 0; i < count; i++) {
        members->texts[i] = series_text(&stored[i], list->index.heap, places[i], &members->rooms[i]);
        if (series_is_reference(&stored[i], places[i]))
            count = i + 1;
    }
    members->count = count;
}

struct scan {
    const struct skiplist *list;
    skiplist_visitor *visit;
    void *context;
    struct index_pair pairs[TEXT_BATCH];
    size_t pair_count;
    struct skiplist_spot spots[TEXT_BATCH];
    size_t spot_count;
};

static void visit_spots(struct scan *scan)
{
    struct text_batch members;
    double scores[TEXT_BATCH];
    for (size_t done = 0; done < scan->spot_count; done += members.count) {
        skiplist_read_spots(scan->list, scan->spots + done, scan->spot_count - done, &members, scores);
        scan->visit(scan->context, &members, scores);
    }
    scan->spot_count = 0;
}

/* Finds the members of a leaf that have the pair's hash. One must, so if only one has the tag, it is that,
 * unless damage has left pairs behind. */
static void find_spots(struct scan *scan, struct index_pair pair)
{
    struct ziplist block = levels_block(&scan->list->levels, pair.number);
    struct series members = ziplist_members(&block);
    size_t first = ziplist_next_tagged(&block, 0, pair.hash);
    for (size_t index = first, next; index < block.count; index = next) {
        next = ziplist_next_tagged(&block, index + 1, pair.hash);
        bool is_alone =
            index == first && next == block.count && scan->list->index.total == scan->list->levels.total;
        if (!is_alone &&
            ziplist_hash(&members, scan->list->index.heap, series_seek(&members, index)) != pair.hash)
            continue;
        if (scan->spot_count == TEXT_BATCH)
            visit_spots(scan);
        scan->spots[scan->spot_count++] = (struct skiplist_spot){.leaf = pair.number, .index = index};
    }
}

static void visit_pairs(struct scan *scan)
{
    for (size_t i = 0; i < scan->pair_count; i++)
        find_spots(scan, scan->pairs[i]);
    scan->pair_count = 0;
    visit_spots(scan);
}

static void add_pair(struct scan *scan, struct index_pair pair)
{
    levels_prefetch_head(&scan->list->levels, pair.number);
    scan->pairs[scan->pair_count++] = pair;
    if (scan->pair_count == TEXT_BATCH)
        visit_pairs(scan);
}

static bool is_repeat(const struct pairs *pairs, size_t at)
{
    struct index_pair pair = pairs_at(pairs, at);
    while (at-- > 0 && pairs_at(pairs, at).hash == pair.hash)
        if (pairs_at(pairs, at).number == pair.number)
            return true;
    return false;
}

/* Returns the next cursor. */
static uint64_t add_pairs(struct scan *scan, uint64_t cursor, size_t count)
{
    const struct skiplist *list = scan->list;
    size_t visited = 0;
    for (uint64_t hash = hash_of_cursor(MIN(cursor, HASH_CURSOR_LIMIT));
         list->levels.total > 0 && hash < HASH_LIMIT;) {
        struct pairs pairs = hash_index_page(&list->index, hash);
        for (size_t at = pairs_rank(&pairs, (uint32_t)hash); at < pairs.count; at++, visited++) {
            struct index_pair pair = pairs_at(&pairs, at);
            if (visited >= MAX(count, 1) && cursor_of_hash(pair.hash) != cursor)
                return cursor_of_hash(pair.hash);
            cursor = cursor_of_hash(pair.hash);
            if (names_a_leaf(list, pair) && !is_repeat(&pairs, at))
                add_pair(scan, pair);
        }
        hash = pairs_next_first(&pairs);
    }
    return 0;
}

uint64_t skiplist_scan(const struct skiplist *list, uint64_t cursor, size_t count, skiplist_visitor *visit,
                       void *context)
{
    struct scan scan = {.list = list, .visit = visit, .context = context};
    cursor = add_pairs(&scan, cursor, count);
    visit_pairs(&scan);
    return cursor;
}
