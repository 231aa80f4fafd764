#include "structures/skiplist.h"

enum {
    PREFETCH_BATCH = 32
};

/* The lines with a leaf's header, tags and sizes. */
static void prefetch_head(const struct page *leaf)
{
    __builtin_prefetch(leaf->bytes);
    __builtin_prefetch(leaf->bytes + CACHE_LINE);
    __builtin_prefetch(leaf->bytes + 2 * CACHE_LINE);
}

bool skiplist_find(const struct skiplist *list, struct slice member, uint32_t hash,
                   struct skiplist_spot *spot)
{
    if (list->levels.total == 0)
        return false;
    struct index_probe probe;
    skiplist_index_aim(&list->index, hash, &probe);
    skiplist_index_settle(&probe, hash);
    struct index_pair pair;
    while (skiplist_index_next(&probe, &pair) && pair.hash == hash) {
        prefetch_head(list->levels.leaves[pair.leaf]);
        struct ziplist block = levels_block(&list->levels, pair.leaf);
        struct ziplist_position at;
        if (ziplist_find(&block, list->index.heap, member, hash, &at)) {
            *spot = (struct skiplist_spot){pair.leaf, at.index, ziplist_key(&block, at.index)};
            return true;
        }
    }
    return false;
}

uint64_t skiplist_rank(const struct skiplist *list, const struct ziplist_bound *bound)
{
    if (list->levels.total == 0)
        return 0;
    uint64_t first_rank;
    uint32_t leaf = levels_find(&list->levels, list->index.heap, bound, &first_rank);
    prefetch_head(list->levels.leaves[leaf]);
    struct ziplist block = levels_block(&list->levels, leaf);
    return first_rank + ziplist_rank(&block, list->index.heap, bound);
}

static void prefetch_batch(const struct skiplist *list, const uint32_t *hashes, size_t count)
{
    struct index_probe probes[PREFETCH_BATCH];
    for (size_t i = 0; i < count; i++)
        skiplist_index_aim(&list->index, hashes[i], &probes[i]);

    struct index_pair pairs[PREFETCH_BATCH];
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        skiplist_index_settle(&probes[i], hashes[i]);
        if (skiplist_index_next(&probes[i], &pairs[found]) && pairs[found].hash == hashes[i]) {
            __builtin_prefetch(&list->levels.leaves[pairs[found].leaf]);
            __builtin_prefetch(&list->levels.places[pairs[found].leaf]);
            found++;
        }
    }
    for (size_t i = 0; i < found; i++)
        prefetch_head(list->levels.leaves[pairs[i].leaf]);
    for (size_t i = 0; i < found; i++) {
        struct ziplist block = levels_block(&list->levels, pairs[i].leaf);
        size_t index = ziplist_next_tagged(&block, 0, pairs[i].hash);
        const uint8_t *member = block.members + ziplist_seek(&block, index).offset;
        __builtin_prefetch(block.distances + index * block.frame.width);
        __builtin_prefetch(member);
        __builtin_prefetch(member + CACHE_LINE / 2);
        levels_prefetch_link(&list->levels, pairs[i].leaf);
    }
}

void skiplist_prefetch(const struct skiplist *list, const uint32_t *hashes, size_t count)
{
    for (size_t done = 0; list->levels.leaf_count > 1 && done < count; done += PREFETCH_BATCH)
        prefetch_batch(list, hashes + done, MIN(PREFETCH_BATCH, count - done));
}

/* Visits the members of a leaf that have the pair's hash. */
static void visit_pair(const struct skiplist *list, struct index_pair pair, skiplist_visitor *visit,
                       void *context)
{
    struct ziplist block = levels_block(&list->levels, pair.leaf);
    for (size_t i = 0; (i = ziplist_next_tagged(&block, i, pair.hash)) < block.count; i++) {
        struct ziplist_position at = ziplist_seek(&block, i);
        if (ziplist_hash(&block, list->index.heap, at) == pair.hash)
            visit(context, ziplist_member(&block, list->index.heap, at), ziplist_key(&block, i));
    }
}

/* Whether the pair that the probe has just passed is also among the `run` before it. */
static bool is_repeat(struct index_probe probe, struct index_pair pair, size_t run)
{
    probe.at -= run + 1;
    struct index_pair earlier;
    for (; run > 0 && skiplist_index_next(&probe, &earlier); run--)
        if (earlier.leaf == pair.leaf)
            return true;
    return false;
}

uint64_t skiplist_scan(const struct skiplist *list, uint64_t cursor, size_t count, skiplist_visitor *visit,
                       void *context)
{
    size_t visited = 0;
    while (list->levels.total > 0 && cursor <= UINT32_MAX) {
        struct index_probe probe;
        skiplist_index_aim(&list->index, (uint32_t)cursor, &probe);
        skiplist_index_settle(&probe, (uint32_t)cursor);
        uint64_t last_hash = UINT64_MAX;
        size_t run = 0;
        for (struct index_pair pair; skiplist_index_next(&probe, &pair); last_hash = pair.hash, visited++) {
            run = pair.hash == last_hash ? run + 1 : 0;
            if (run == 0 && visited > 0 && visited >= count)
                return pair.hash;
            if (!is_repeat(probe, pair, run))
                visit_pair(list, pair, visit, context);
        }
        cursor = probe.next_hash;
    }
    return 0;
}
