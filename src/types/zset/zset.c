#include "types/zset/zset.h"

#include "base/memory.h"
#include "base/require.h"
#include "types/zset/zset_internal.h"

#include <math.h>

uint64_t zset_count(const struct value *zset)
{
    if (zset->object)
        return zset_skiplist(zset)->levels.total;
    return zset->flat.size ? ziplist_of(zset->flat).count : 0;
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

static inline struct zset_spot find_member(const struct value *zset, const struct zset_member *member,
                                           uint32_t hash)
{
    if (zset->object) {
        struct skiplist_spot spot;
        if (skiplist_find(zset_skiplist(zset), member, hash, &spot))
            return (struct zset_spot){true, key_score(spot.key), hash, spot.leaf, spot.index};
    } else if (zset->flat.size) {
        struct ziplist block = ziplist_of(zset->flat);
        size_t index = ziplist_find(&block, zset->space->heap, member, hash);
        if (index < block.count)
            return (struct zset_spot){true, ziplist_score(&block, index), hash, 0, index};
    }
    return (struct zset_spot){.hash = hash};
}

/* Where a prefetch has seen the member, if one has. The spot lacks the hash, which only a change needs. */
static inline struct zset_spot recall(const struct value *zset, struct slice member)
{
    struct skiplist_spot spot;
    if (zset->object && skiplist_recall(zset_skiplist(zset), member, &spot))
        return (struct zset_spot){true, key_score(spot.key), .leaf = spot.leaf, .index = spot.index};
    return (struct zset_spot){0};
}

struct zset_spot zset_find_hashed(const struct value *zset, struct slice member, uint32_t hash)
{
    struct zset_spot spot = recall(zset, member);
    spot.hash = hash;
    return spot.found ? spot : find_member(zset, &(struct zset_member){.text = member}, hash);
}

struct zset_spot zset_find(const struct value *zset, struct slice member)
{
    return zset_find_hashed(zset, member, member_hash(zset->space->heap, member));
}

static inline struct zset_spot find_to_read(const struct value *zset, struct slice member)
{
    struct zset_spot spot = recall(zset, member);
    return spot.found ? spot : zset_find(zset, member);
}

bool zset_score(const struct value *zset, struct slice member, double *score)
{
    struct zset_spot spot = find_to_read(zset, member);
    if (spot.found)
        *score = spot.score;
    return spot.found;
}

/* The bits of the members whose tag some entry has, which few absent ones do. */
static uint64_t tagged_members(const struct ziplist *block, const uint32_t *hashes, size_t count)
{
    typedef uint8_t bytes __attribute__((vector_size(16)));
    typedef uint64_t words __attribute__((vector_size(16)));
    _Static_assert(ZSET_BATCH == 2 * sizeof(bytes), "the tags of a batch are two vectors");
    uint8_t wanted[ZSET_BATCH] = {0};
    for (size_t i = 0; i < count; i++)
        wanted[i] = (uint8_t)hashes[i];
    bytes front, back, front_met = {0}, back_met = {0};
    memcpy(&front, wanted, sizeof front);
    memcpy(&back, wanted + sizeof front, sizeof back);
    for (size_t i = 0; i < block->count; i++) {
        front_met |= (bytes)(front == block->tags[i]);
        back_met |= (bytes)(back == block->tags[i]);
    }
    const uint64_t met[] = {((words)front_met)[0], ((words)front_met)[1], ((words)back_met)[0],
                            ((words)back_met)[1]};
    uint64_t mask = 0;
    for (size_t i = 0; i < COUNT_OF(met); i++)
        mask |= (met[i] & 0x8040201008040201) * 0x0101010101010101 >> 56 << 8 * i;
    return mask & (((uint64_t)1 << count) - 1);
}

static void find_flat_scores(const struct value *zset, const struct zset_member *members,
                             const uint32_t *hashes, size_t count, double *scores)
{
    struct ziplist block = ziplist_of(zset->flat);
    struct series stored = ziplist_members(&block);
    for (uint64_t left = tagged_members(&block, hashes, count); left; left &= left - 1) {
        size_t i = (size_t)__builtin_ctzll(left);
        size_t index = ziplist_search(&block, &stored, zset->space->heap,
                                      ziplist_next_tagged(&block, 0, hashes[i]), &members[i], hashes[i]);
        if (index < block.count)
            scores[i] = ziplist_score(&block, index);
    }
}

void zset_scores(const struct value *zset, const struct zset_member *members, const uint32_t *hashes,
                 size_t count, double *scores)
{
    _Static_assert((int)ZSET_BATCH <= (int)PREFETCH_BATCH, "a batch is looked up in one go");
    if (zset->object) {
        skiplist_find_scores(zset_skiplist(zset), members, hashes, count, scores);
        return;
    }
    for (size_t i = 0; i < count; i++)
        scores[i] = NAN;
    if (zset->flat.size)
        find_flat_scores(zset, members, hashes, count, scores);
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
    struct zset_spot spot = find_to_read(zset, member);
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
    struct sort_item *scratch = memory_allocate(2 * zset_count(zset) * sizeof *scratch);
    skiplist_build(&builder, &large->list, zset_count(zset), scratch, NULL);
    struct ziplist_entries entries = {0};
    if (zset->flat.size) {
        struct ziplist block = ziplist_of(zset->flat);
        entries = ziplist_unpack(&block, 1);
    }
    builder.has_only_tags = true;
    for (size_t i = 0; i < entries.count; i++)
        skiplist_builder_add(&builder, entries.items[i], entries.tags[i], entries.keys[i]);
    skiplist_builder_finish(&builder);
    ziplist_entries_free(entries);
    memory_free(scratch);
    value_set_object(zset, ZSET_SKIPLIST, &large->object);
}

static void flat_remove(struct value *zset, size_t first, size_t count)
{
    size_t size = zset->flat.size;
    size_t kept =
        count == zset_count(zset) ? 0 : ziplist_remove(value_splice(zset, size, 0, 0), size, first, count);
    value_splice(zset, kept, size - kept, 0);
}

void zset_make_flat(struct value *zset, struct ziplist_entries entries)
{
    struct ziplist_shape shape;
    uint8_t *bytes = value_splice(zset, 0, 0, ziplist_measure(entries, &shape));
    ziplist_pack(bytes, entries, &shape);
}

static void flat_insert(struct value *zset, struct slice text, struct ziplist_entry entry)
{
    size_t size = zset->flat.size;
    if (size == 0) {
        zset_make_flat(zset, ziplist_entries_of(&entry));
        return;
    }
    struct ziplist block = ziplist_of(zset->flat);
    struct zset_member member = {text, entry.item};
    size_t index =
        ziplist_rank(&block, zset->space->heap, &(struct ziplist_bound){.key = entry.key, .member = &member});
    struct ziplist_insertion insertion;
    ziplist_prepare(&block, &entry, &insertion);
    ziplist_insert(value_splice(zset, size, 0, insertion.room - size), size, index, &entry, &insertion.shape);
    if (insertion.size < insertion.room)
        value_splice(zset, insertion.size, insertion.room - insertion.size, 0);
}

static void flat_put(struct value *zset, const struct zset_spot *spot, struct slice member, uint64_t key)
{
    struct text_room room;
    struct ziplist_entry entry = {key, .tag = (uint8_t)spot->hash};
    if (spot->found) {
        struct ziplist block = ziplist_of(zset->flat);
        if (ziplist_key_fits(&block, spot->index, key)) {
            size_t size = zset->flat.size;
            ziplist_set_key(value_splice(zset, size, 0, 0), size, spot->index, key);
            return;
        }
        struct series members = ziplist_members(&block);
        entry.item = series_copy_item(&members, series_seek(&members, spot->index), room.bytes);
        flat_remove(zset, spot->index, 1);
    } else {
        entry.item = quick_pack(member, &room);
    }
    flat_insert(zset, member, entry);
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
    if (!zset->object)
        flat_put(zset, spot, member, key);
    else if (spot->found)
        skiplist_rescore(zset_skiplist(zset), skiplist_spot_of(spot), member, spot->hash, key);
    else
        skiplist_insert(zset_skiplist(zset), member, spot->hash, key);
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
        skiplist_remove_ranks(zset_skiplist(zset), first, count, NULL, job);
    else if (count > 0)
        flat_remove(zset, first, count);
}

void zset_prepare_removal(const struct value *zset, const struct slice *members, size_t count,
                          uint32_t *hashes)
{
    for (size_t i = 0; zset->object && i < count; i++) {
        hashes[i] = member_hash(zset->space->heap, members[i]);
        skiplist_prefetch_pairs(zset_skiplist(zset), hashes[i]);
    }
}

void zset_remove_prepared(struct value *zset, uint64_t first, uint64_t count, const uint32_t *hashes)
{
    if (zset->object)
        skiplist_remove_ranks(zset_skiplist(zset), first, count, hashes, NULL);
    else
        flat_remove(zset, first, count);
}

static uint64_t rank_of(const struct value *zset, struct ziplist_bound bound)
{
    if (zset->object)
        return skiplist_rank(zset_skiplist(zset), &bound);
    if (zset->flat.size == 0)
        return 0;
    struct ziplist block = ziplist_of(zset->flat);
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
    struct text_room room;
    struct zset_member sought = zset_member_of(member, &room);
    return rank_of(zset, (struct ziplist_bound){.member = &sought, .after = or_equal, .any_key = true});
}
