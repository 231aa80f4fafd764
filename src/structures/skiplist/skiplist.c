#include "structures/skiplist/skiplist.h"

enum {
    RANGE_LINES = 3 /* that a short range is likely to read */
};

bool skiplist_find(const struct skiplist *list, const struct zset_member *member, uint32_t hash,
                   struct skiplist_spot *spot)
{
    if (list->levels.total == 0)
        return false;
    hash_index_prefetch(&list->index, hash);
    struct pairs pairs = hash_index_page(&list->index, hash);
    for (size_t i = pairs_rank(&pairs, hash); i < pairs.count; i++) {
        struct index_pair pair = pairs_at(&pairs, i);
        if (pair.hash != hash)
            break;
        if (!names_a_leaf(list, pair))
            continue;
        levels_prefetch_head(&list->levels, pair.number);
        struct ziplist block = levels_block(&list->levels, pair.number);
        size_t index = ziplist_find(&block, list->index.heap, member, hash);
        if (index < block.count) {
            *spot = (struct skiplist_spot){pair.number, index, ziplist_key(&block, index)};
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
    levels_prefetch_head(&list->levels, leaf);
    struct ziplist block = levels_block(&list->levels, leaf);
    return first_rank + ziplist_rank(&block, list->index.heap, bound);
}

/* Where a member with a hash most likely is. */
struct guess {
    size_t asked; /* the index of the hash */
    const struct levels *levels;
    uint32_t leaf;
    struct column_position at;
};

/* Goes through the steps of a search one at a time for all the hashes, and starts loading what the next
 * will need. Returns the number of guesses: a hash that the index lacks has none. */
static size_t guess_batch(const struct skiplist *const *lists, const uint32_t *hashes, size_t count,
                          struct guess *guesses)
{
    for (size_t i = 0; i < count; i++)
        trie_prefetch(&lists[i]->index.trie, hashes[i]);
    for (size_t i = 0; i < count; i++)
        hash_index_prefetch(&lists[i]->index, hashes[i]);
    /* The misses are dropped in a loop of their own, as some processors make a load wait until they know
     * where every earlier store goes. */
    uint32_t leaves[PREFETCH_BATCH];
    for (size_t i = 0; i < count; i++) {
        struct pairs pairs = hash_index_page(&lists[i]->index, hashes[i]);
        size_t at = pairs_rank(&pairs, hashes[i]);
        struct index_pair pair =
            at < pairs.count ? pairs_at(&pairs, at) : (struct index_pair){.number = NO_LEAF};
        leaves[i] = pair.number | -(uint32_t)((pair.hash != hashes[i]) | !names_a_leaf(lists[i], pair));
    }
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        guesses[found].asked = i;
        found += leaves[i] != NO_LEAF;
    }
    for (size_t i = 0; i < found; i++) {
        guesses[i].levels = &lists[guesses[i].asked]->levels;
        guesses[i].leaf = leaves[guesses[i].asked];
        prefetch_line(levels_leaf_slot(guesses[i].levels, guesses[i].leaf));
    }
    for (size_t i = 0; i < found; i++)
        levels_prefetch_start(guesses[i].levels, guesses[i].leaf, LEAF_TAGS_END);
    for (size_t i = 0; i < found; i++) {
        struct ziplist block = levels_block(guesses[i].levels, guesses[i].leaf);
        guesses[i].at.index = ziplist_next_tagged(&block, 0, hashes[guesses[i].asked]);
        prefetch_line(block.distances + guesses[i].at.index * block.scores.frame.width);
        /* The prefix, and the sizes of the cells if they vary. */
        prefetch_line(block.members.data);
        prefetch_line(block.members.data + CACHE_LINE / 4 + guesses[i].at.index);
        prefetch_line(block.members.data + CACHE_LINE / 4 +
                      (guesses[i].at.index > block.count / 2 ? block.count : 0));
    }
    for (size_t i = 0; i < found; i++) {
        struct ziplist block = levels_block(guesses[i].levels, guesses[i].leaf);
        struct series members = ziplist_members(&block);
        guesses[i].at = series_seek(&members, guesses[i].at.index);
        prefetch_line(members.column.cells + guesses[i].at.offset);
        prefetch_line(members.column.cells + guesses[i].at.offset + CACHE_LINE / 4);
    }
    return found;
}

bool skiplist_recall(const struct skiplist *list, struct slice member, struct skiplist_spot *spot)
{
    struct prefetch_hint *hint = heap_hint_for(list->index.heap, member);
    if (!heap_has_hints(list->index.heap) || hint->table != list)
        return false;
    hint->table = NULL;
    struct index_pair pair = {hint->hash, hint->leaf};
    if (!names_a_leaf(list, pair))
        return false;
    struct ziplist block = levels_block(&list->levels, pair.number);
    struct series members = ziplist_members(&block);
    size_t index = ziplist_search(&block, &members, list->index.heap, hint->index,
                                  &(struct zset_member){.text = member}, pair.hash);
    if (index >= block.count)
        return false;
    *spot = (struct skiplist_spot){pair.number, index, ziplist_key(&block, index)};
    return true;
}

void skiplist_prefetch_each(const struct skiplist *const *lists, const struct slice *members,
                            const uint32_t *hashes, size_t count)
{
    struct guess guesses[PREFETCH_BATCH];
    size_t found = guess_batch(lists, hashes, count, guesses);
    for (size_t i = 0; members && i < found && heap_has_hints(lists[0]->index.heap); i++) {
        size_t asked = guesses[i].asked;
        *heap_hint_for(lists[asked]->index.heap, members[asked]) =
            (struct prefetch_hint){.leaf = guesses[i].leaf,
                                   .table = lists[asked],
                                   .hash = hashes[asked],
                                   .index = (uint16_t)guesses[i].at.index};
    }
    for (size_t i = 0; i < found; i++)
        if (guesses[i].levels->places)
            prefetch_line(&guesses[i].levels->places[guesses[i].leaf]);
    for (size_t i = 0; i < found; i++)
        if (guesses[i].levels->places)
            levels_prefetch_link(guesses[i].levels, guesses[i].leaf);
}

static void repeat_list(const struct skiplist *list, const struct skiplist *lists[PREFETCH_BATCH])
{
    for (size_t i = 0; i < PREFETCH_BATCH; i++)
        lists[i] = list;
}

void skiplist_prefetch(const struct skiplist *list, const uint32_t *hashes, size_t count)
{
    const struct skiplist *lists[PREFETCH_BATCH];
    repeat_list(list, lists);
    for (size_t done = 0; list->levels.leaf_count > 1 && done < count; done += PREFETCH_BATCH)
        skiplist_prefetch_each(lists, NULL, hashes + done, MIN(PREFETCH_BATCH, count - done));
}

void skiplist_find_scores(const struct skiplist *list, const struct zset_member *members,
                          const uint32_t *hashes, size_t count, double *scores)
{
    for (size_t i = 0; i < count; i++)
        scores[i] = NAN;
    struct guess guesses[PREFETCH_BATCH];
    const struct skiplist *lists[PREFETCH_BATCH];
    repeat_list(list, lists);
    size_t found = list->levels.total ? guess_batch(lists, hashes, count, guesses) : 0;
    for (const struct guess *guess = guesses; guess < guesses + found; guess++) {
        const struct zset_member *member = &members[guess->asked];
        struct ziplist block = levels_block(&list->levels, guess->leaf);
        struct series stored = ziplist_members(&block);
        struct skiplist_spot spot;
        uint32_t hash = hashes[guess->asked];
        size_t index = guess->at.index;
        if (index < block.count && !ziplist_holds(&stored, list->index.heap, guess->at, member, hash))
            index = ziplist_search(&block, &stored, list->index.heap,
                                   ziplist_next_tagged(&block, index + 1, hash), member, hash);
        if (index < block.count)
            scores[guess->asked] = ziplist_score(&block, index);
        else if (skiplist_find(list, member, hash, &spot))
            scores[guess->asked] = key_score(spot.key);
    }
}

void skiplist_prefetch_keys(const struct skiplist *list, const uint64_t *keys, size_t count)
{
    for (size_t done = 0; list->levels.leaf_count > 1 && done < count; done += PREFETCH_BATCH) {
        size_t batch = MIN(PREFETCH_BATCH, count - done);
        uint32_t leaves[PREFETCH_BATCH];
        levels_find_many(&list->levels, keys + done, batch, leaves);
        for (size_t i = 0; i < batch; i++)
            levels_prefetch_head(&list->levels, leaves[i]);
        for (size_t i = 0; i < batch; i++) {
            /* Equal or rising scores keep to one leaf. */
            if (i > 0 && leaves[i] == leaves[i - 1])
                continue;
            struct ziplist block = levels_block(&list->levels, leaves[i]);
            struct series members = ziplist_members(&block);
            size_t index =
                ziplist_rank(&block, list->index.heap, &(struct ziplist_bound){.key = keys[done + i]});
            const uint8_t *member = members.column.cells + series_seek(&members, index).offset;
            for (size_t line = 0; line < RANGE_LINES; line++)
                prefetch_line(member + line * CACHE_LINE);
        }
    }
}
