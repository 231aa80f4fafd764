/* Reading a sorted set by ranks, and scanning it. */
#include "base/require.h"
#include "types/zset/zset_internal.h"

/* The block that holds a rank, and the entry's index in it. */
static inline struct ziplist block_at(const struct value *zset, uint64_t rank, size_t *index)
{
    *index = rank;
    if (!zset->object)
        return ziplist_of(zset->flat);
    const struct levels *levels = &zset_skiplist(zset)->levels;
    uint32_t leaf = levels_select(levels, rank, index);
    levels_prefetch_head(levels, leaf);
    return levels_block(levels, leaf);
}

void zset_iterate(struct zset_iterator *iterator, const struct value *zset, uint64_t rank,
                  enum zset_direction direction)
{
    iterator->direction = direction;
    iterator->knows_next_leaf = iterator->passed_a_leaf = false;
    if (rank >= zset_count(zset)) {
        iterator->skiplist = NULL;
        iterator->block.count = iterator->at.index = 0;
        return;
    }
    size_t index;
    iterator->heap = zset->space->heap;
    iterator->skiplist = zset->object ? zset_skiplist(zset) : NULL;
    iterator->block = block_at(zset, rank, &index);
    iterator->first_rank = rank - index;
    iterator->members = ziplist_members(&iterator->block);
    iterator->at = series_seek(&iterator->members, index + (direction == ZSET_DESCENDING));
}

/* The leaf that comes after the iterator's. It goes by rank, as a view must. False at the end. */
static bool find_next_leaf(const struct zset_iterator *iterator, uint32_t *leaf)
{
    const struct levels *levels = &iterator->skiplist->levels;
    /* Before the first rank, this wraps around. */
    uint64_t rank = iterator->direction == ZSET_ASCENDING ? iterator->first_rank + iterator->block.count
                                                          : iterator->first_rank - 1;
    if (rank >= levels->total)
        return false;
    size_t index;
    *leaf = levels_select(levels, rank, &index);
    return true;
}

static NOT_INLINED bool enter_next_leaf(struct zset_iterator *iterator)
{
    bool ascending = iterator->direction == ZSET_ASCENDING;
    if (!iterator->skiplist ||
        (!iterator->knows_next_leaf && !find_next_leaf(iterator, &iterator->next_leaf)))
        return false;
    uint32_t leaf = iterator->next_leaf;
    const struct levels *levels = &iterator->skiplist->levels;
    if (!iterator->knows_next_leaf)
        levels_prefetch_leaf(levels, leaf);
    struct ziplist block = levels_block(levels, leaf);
    iterator->first_rank += ascending ? iterator->block.count : -block.count;
    iterator->block = block;
    /* Whoever has gone through a whole leaf is likely to go through more. */
    iterator->knows_next_leaf = iterator->passed_a_leaf && find_next_leaf(iterator, &iterator->next_leaf);
    if (iterator->knows_next_leaf)
        levels_prefetch_leaf(levels, iterator->next_leaf);
    iterator->passed_a_leaf = true;
    iterator->members = ziplist_members(&block);
    iterator->at = series_seek(&iterator->members, ascending ? 0 : block.count);
    return true;
}

inline bool zset_has_next(struct zset_iterator *iterator)
{
    return iterator->at.index != (iterator->direction == ZSET_DESCENDING ? 0 : iterator->block.count) ||
           enter_next_leaf(iterator);
}

bool zset_read(struct zset_iterator *iterator, uint64_t most, struct text_batch *members, double *scores)
{
    if (most == 0 || !zset_has_next(iterator))
        return false;
    bool backward = iterator->direction == ZSET_DESCENDING;
    size_t start = iterator->at.index;
    series_read(&iterator->members, iterator->heap, &iterator->at, backward, most, members);
    const struct ziplist block = iterator->block;
    for (size_t i = 0; scores && i < members->count; i++)
        scores[i] = ziplist_score(&block, backward ? start - 1 - i : start + i);
    return true;
}

bool zset_next(struct zset_iterator *iterator, struct zset_entry *entry)
{
    if (!zset_has_next(iterator))
        return false;
    struct column_position at =
        series_step(&iterator->members, &iterator->at, iterator->direction == ZSET_DESCENDING);
    entry->score = ziplist_score(&iterator->block, at.index);
    entry->member = series_text(&iterator->members, iterator->heap, at, &iterator->room);
    return true;
}

struct zset_entry zset_at(const struct value *zset, uint64_t rank, struct text_room *room)
{
    REQUIRE(rank < zset_count(zset));
    size_t index;
    struct ziplist block = block_at(zset, rank, &index);
    struct series members = ziplist_members(&block);
    return (struct zset_entry){series_text(&members, zset->space->heap, series_seek(&members, index), room),
                               ziplist_score(&block, index)};
}

double zset_score_at(const struct value *zset, uint64_t rank)
{
    REQUIRE(rank < zset_count(zset));
    size_t index;
    struct ziplist block = block_at(zset, rank, &index);
    return ziplist_score(&block, index);
}

void zset_read_at(const struct value *zset, const uint64_t *ranks, size_t count, struct text_batch *members,
                  double *scores)
{
    if (!zset->object) {
        members->count = count;
        for (size_t i = 0; i < count; i++) {
            struct zset_entry entry = zset_at(zset, ranks[i], &members->rooms[i]);
            members->texts[i] = entry.member;
            scores[i] = entry.score;
        }
        return;
    }
    const struct skiplist *list = zset_skiplist(zset);
    struct skiplist_spot spots[TEXT_BATCH];
    for (size_t i = 0; i < count; i++) {
        REQUIRE(ranks[i] < list->levels.total);
        spots[i].leaf = levels_select(&list->levels, ranks[i], &spots[i].index);
    }
    skiplist_read_spots(list, spots, count, members, scores);
}

uint64_t zset_scan(const struct value *zset, uint64_t cursor, size_t count, zset_batch_visitor *visit,
                   void *context)
{
    if (zset->object)
        return skiplist_scan(zset_skiplist(zset), cursor, count, visit, context);
    struct zset_iterator iterator;
    zset_iterate(&iterator, zset, 0, ZSET_ASCENDING);
    double scores[TEXT_BATCH];
    for (struct text_batch members; zset_read(&iterator, UINT64_MAX, &members, scores);)
        visit(context, &members, scores);
    return 0;
}
