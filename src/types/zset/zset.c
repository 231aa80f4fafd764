#include "types/zset/zset.h"

#include "base/require.h"
#include "types/zset/zset_internal.h"

#include <math.h>

uint64_t zset_count(const struct value *zset)
{
    if (zset->object)
        return zset_skiplist(zset)->levels.total;
    return zset->flat.size ? ziplist_of(zset->flat.data).count : 0;
}

uint64_t zset_work(const struct value *zset, uint64_t count)
{
    enum {
        MEMBER_WORK = 5,
        BYTES_A_UNIT = 16 /* long members are hashed as well as copied */
    };
    size_t overflow_size = zset->object ? zset_skiplist(zset)->overflow_size : 0;
    return count * (MEMBER_WORK + (overflow_size ? overflow_size / zset_count(zset) / BYTES_A_UNIT : 0));
}

struct zset_spot zset_find(const struct value *zset, struct slice member)
{
    return zset_find_hashed(zset, member, member_hash(zset->space->heap, member));
}

struct zset_spot zset_find_hashed(const struct value *zset, struct slice member, uint32_t hash)
{
    if (zset->object) {
        struct skiplist_spot spot;
        if (skiplist_find(zset_skiplist(zset), member, hash, &spot))
            return (struct zset_spot){true, key_score(spot.key), hash, spot.leaf, spot.index};
    } else if (zset->flat.size) {
        struct ziplist block = ziplist_of(zset->flat.data);
        struct ziplist_position at;
        if (ziplist_find(&block, zset->space->heap, member, hash, &at))
            return (struct zset_spot){true, key_score(ziplist_key(&block, at.index)), hash, 0, at.index};
    }
    return (struct zset_spot){.hash = hash};
}

bool zset_score(const struct value *zset, struct slice member, double *score)
{
    struct zset_spot spot = zset_find(zset, member);
    if (spot.found)
        *score = spot.score;
    return spot.found;
}

void zset_scores(const struct value *zset, const struct slice *members, const uint32_t *hashes, size_t count,
                 double *scores)
{
    _Static_assert((int)ZSET_BATCH <= (int)PREFETCH_BATCH, "a batch is looked up in one go");
    if (zset->object) {
        uint64_t keys[ZSET_BATCH];
        skiplist_find_keys(zset_skiplist(zset), members, hashes, count, keys);
        for (size_t i = 0; i < count; i++)
            scores[i] = key_score(keys[i]);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        struct zset_spot spot = zset_find_hashed(zset, members[i], hashes[i]);
        scores[i] = spot.found ? spot.score : NAN;
    }
}

bool zset_contains(const struct value *zset, struct slice member)
{
    return zset_find(zset, member).found;
}

static struct skiplist_spot skiplist_spot_of(const struct zset_spot *spot)
{
    return (struct skiplist_spot){spot->leaf, spot->index, score_key(spot->score)};
}

bool zset_rank(const struct value *zset, struct slice member, uint64_t *rank, double *score)
{
    struct zset_spot spot = zset_find(zset, member);
    if (!spot.found)
        return false;
    *rank =
        zset->object ? skiplist_rank_at(zset_skiplist(zset), skiplist_spot_of(&spot), member) : spot.index;
    *score = spot.score;
    return true;
}

struct zset_object *zset_object_create(struct heap *heap)
{
    struct zset_object *large = object_create(heap, sizeof *large);
    large->list = skiplist_empty(heap, large->object.id);
    return large;
}

static void become_skiplist(struct value *zset)
{
    struct zset_object *large = zset_object_create(zset->space->heap);
    struct skiplist_builder builder;
    skiplist_build(&builder, &large->list, zset_count(zset), NULL);
    struct zset_iterator iterator;
    zset_iterate(&iterator, zset, 0, ZSET_ASCENDING);
    for (struct zset_entry entry; zset_next(&iterator, &entry);)
        skiplist_builder_add(&builder, entry.member, member_hash(zset->space->heap, entry.member),
                             score_key(entry.score));
    skiplist_builder_finish(&builder);
    value_set_object(zset, ZSET_SKIPLIST, &large->object);
}

static void flat_remove(struct value *zset, size_t first, size_t count)
{
    size_t size = zset->flat.size;
    size_t kept =
        count == zset_count(zset) ? 0 : ziplist_remove(value_splice(zset, size, 0, 0), size, first, count);
    value_splice(zset, kept, size - kept, 0);
}

static void flat_insert(struct value *zset, struct slice member, uint32_t hash, uint64_t key)
{
    struct ziplist_item item = ziplist_item_of(key, member, hash);
    struct ziplist_frame frame;
    size_t size = zset->flat.size;
    if (size == 0) {
        uint8_t *bytes = value_splice(zset, 0, 0, ziplist_measure(&item, 1, &frame));
        ziplist_pack(bytes, &item, 1, frame);
        return;
    }
    struct ziplist block = ziplist_of(zset->flat.data);
    size_t index =
        ziplist_rank(&block, zset->space->heap, &(struct ziplist_bound){.key = key, .member = &member});
    uint8_t *bytes = value_splice(zset, size, 0, ziplist_growth(&block, &item, &frame));
    ziplist_insert(bytes, size, index, &item, frame);
}

void zset_put(struct value *zset, const struct zset_spot *spot, struct slice member, double score)
{
    REQUIRE(!isnan(score));
    if (spot->found && spot->score == score)
        return;
    if (!zset->object && !spot->found &&
        !zset_stays_flat(zset->space, zset_count(zset) + 1, member.size, zset->flat.size + member.size))
        become_skiplist(zset);
    uint64_t key = score_key(score);
    if (!zset->object) {
        if (spot->found)
            flat_remove(zset, spot->index, 1);
        flat_insert(zset, member, spot->hash, key);
    } else if (spot->found) {
        skiplist_rescore(zset_skiplist(zset), skiplist_spot_of(spot), member, spot->hash, key);
    } else {
        skiplist_insert(zset_skiplist(zset), member, spot->hash, key);
    }
}

bool zset_set(struct value *zset, struct slice member, double score)
{
    struct zset_spot spot = zset_find(zset, member);
    zset_put(zset, &spot, member, score);
    return !spot.found;
}

bool zset_remove(struct value *zset, struct slice member)
{
    struct zset_spot spot = zset_find(zset, member);
    if (spot.found && zset->object)
        skiplist_remove(zset_skiplist(zset), skiplist_spot_of(&spot), spot.hash);
    else if (spot.found)
        flat_remove(zset, spot.index, 1);
    return spot.found;
}

void zset_remove_ranks(struct value *zset, uint64_t first, uint64_t count, struct job *job)
{
    REQUIRE(first <= zset_count(zset) && count <= zset_count(zset) - first);
    if (zset->object)
        skiplist_remove_ranks(zset_skiplist(zset), first, count, job);
    else if (count > 0)
        flat_remove(zset, first, count);
}

static uint64_t rank_of(const struct value *zset, struct ziplist_bound bound)
{
    if (zset->object)
        return skiplist_rank(zset_skiplist(zset), &bound);
    if (zset->flat.size == 0)
        return 0;
    struct ziplist block = ziplist_of(zset->flat.data);
    return ziplist_rank(&block, zset->space->heap, &bound);
}

uint64_t zset_count_below(const struct value *zset, double score, bool or_equal)
{
    if (score == (or_equal ? INFINITY : -INFINITY))
        return or_equal ? zset_count(zset) : 0;
    return rank_of(zset, (struct ziplist_bound){.key = score_key(score) + or_equal});
}

uint64_t zset_count_before(const struct value *zset, struct slice member, bool or_equal)
{
    return rank_of(zset, (struct ziplist_bound){.member = &member, .after = or_equal, .any_key = true});
}

void zset_iterate(struct zset_iterator *iterator, const struct value *zset, uint64_t rank,
                  enum zset_direction direction)
{
    *iterator = (struct zset_iterator){.direction = direction};
    if (rank >= zset_count(zset))
        return;
    iterator->heap = zset->space->heap;
    size_t index = rank;
    if (zset->object) {
        iterator->skiplist = zset_skiplist(zset);
        const struct levels *levels = &iterator->skiplist->levels;
        iterator->block = levels_block(levels, levels_select(levels, rank, &index));
        iterator->first_rank = rank - index;
    } else {
        iterator->block = ziplist_of(zset->flat.data);
    }
    iterator->at = ziplist_seek(&iterator->block, index + (direction == ZSET_DESCENDING));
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

static bool enter_next_leaf(struct zset_iterator *iterator)
{
    bool ascending = iterator->direction == ZSET_ASCENDING;
    uint32_t leaf = iterator->next_leaf;
    if (!iterator->skiplist || (!iterator->knows_next_leaf && !find_next_leaf(iterator, &leaf)))
        return false;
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
    iterator->at = ziplist_seek(&block, ascending ? 0 : block.count);
    return true;
}

bool zset_next(struct zset_iterator *iterator, struct zset_entry *entry)
{
    bool ascending = iterator->direction == ZSET_ASCENDING;
    const struct ziplist *block = &iterator->block;
    struct ziplist_position *at = &iterator->at;
    if (at->index == (ascending ? block->count : 0) && !enter_next_leaf(iterator))
        return false;
    if (!ascending)
        at->offset -= ziplist_stored_size(block->sizes[--at->index]);
    entry->member = ziplist_member(block, iterator->heap, *at);
    entry->score = key_score(ziplist_key(block, at->index));
    if (ascending)
        ziplist_advance(block, at);
    return true;
}

struct zset_entry zset_at(const struct value *zset, uint64_t rank)
{
    struct zset_iterator iterator;
    struct zset_entry entry;
    zset_iterate(&iterator, zset, rank, ZSET_ASCENDING);
    REQUIRE(zset_next(&iterator, &entry));
    return entry;
}

struct scan_relay {
    zset_visitor *visit;
    void *context;
};

static void relay_entry(void *context, struct slice member, uint64_t key)
{
    const struct scan_relay *relay = context;
    relay->visit(relay->context, &(struct zset_entry){member, key_score(key)});
}

uint64_t zset_scan(const struct value *zset, uint64_t cursor, size_t count, zset_visitor *visit,
                   void *context)
{
    if (zset->object)
        return skiplist_scan(zset_skiplist(zset), cursor, count, relay_entry,
                             &(struct scan_relay){visit, context});
    struct zset_iterator iterator;
    zset_iterate(&iterator, zset, 0, ZSET_ASCENDING);
    for (struct zset_entry entry; zset_next(&iterator, &entry);)
        visit(context, &entry);
    return 0;
}
