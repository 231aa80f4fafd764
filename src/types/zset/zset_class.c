/* The sorted set as the engine sees it. */
#include "base/memory.h"
#include "types/zset/zset_internal.h"

static const char *encoding_name(const struct value *zset)
{
    return zset->encoding == ZSET_SKIPLIST ? "skiplist" : "ziplist";
}

static bool flat_valid(uint8_t encoding, struct slice flat)
{
    return encoding == ZSET_ZIPLIST && (flat.size == 0 || ziplist_valid(flat, false));
}

static const char *check(const struct value *zset)
{
    if (zset->object)
        return zset->encoding == ZSET_SKIPLIST ? skiplist_check(zset_skiplist(zset)) : "a paged ziplist";
    if (!flat_valid(zset->encoding, zset->flat))
        return "a malformed ziplist";
    if (zset->flat.size == 0)
        return NULL;
    struct ziplist block = ziplist_of(zset->flat);
    return ziplist_check(&block, zset->space->heap);
}

static struct object *copy(const struct value *zset, struct job *job)
{
    struct zset_object *large = zset_object_create(zset->space->heap);
    skiplist_copy(&large->list, zset_skiplist(zset), job);
    return &large->object;
}

static struct version *freeze(const struct value *zset)
{
    struct zset_object frozen = {*zset->object, skiplist_frozen(zset_skiplist(zset))};
    return object_freeze(zset, &frozen, sizeof frozen);
}

static void destroy(struct value *zset, struct job *job)
{
    skiplist_destroy(zset_skiplist(zset), job);
}

static bool adopt_pages(struct heap *heap, struct object *object)
{
    (void)heap;
    return skiplist_adopt(&((struct zset_object *)object)->list);
}

static struct object *adopt(struct value_space *space, uint8_t encoding, uint32_t id)
{
    struct zset_object empty = {{id}, skiplist_empty(space->heap, id)};
    return encoding == ZSET_SKIPLIST ? object_adopt(space->heap, &empty, sizeof empty, adopt_pages) : NULL;
}

static size_t footprint(const struct value *zset)
{
    return sizeof(struct zset_object) + skiplist_footprint(zset_skiplist(zset));
}

static size_t rough_footprint(const struct value *zset)
{
    return skiplist_rough_footprint(zset_skiplist(zset));
}

void zset_prefetch_hashes(const struct value *zset, const uint32_t *hashes, size_t count)
{
    if (zset->object)
        skiplist_prefetch(zset_skiplist(zset), hashes, count);
}

static void prefetch(const struct value_space *space, const struct object *const *objects,
                     const struct slice *members, size_t count)
{
    (void)space;
    const struct skiplist *lists[VALUE_PREFETCH_BATCH] = {0};
    uint32_t hashes[VALUE_PREFETCH_BATCH] = {0};
    for (size_t i = 0; i < count; i++) {
        lists[i] = &((const struct zset_object *)objects[i])->list;
        if (lists[i]->levels.total == 0)
            return;
        hashes[i] = member_hash(lists[i]->index.heap, members[i]);
    }
    skiplist_prefetch_each(lists, members, hashes, count);
}

void zset_prefetch_scores(const struct value *zset, const double *scores, size_t count)
{
    for (size_t done = 0; zset->object && done < count; done += PREFETCH_BATCH) {
        uint64_t keys[PREFETCH_BATCH];
        size_t batch = MIN(PREFETCH_BATCH, count - done);
        for (size_t i = 0; i < batch; i++)
            keys[i] = score_key(scores[done + i]);
        skiplist_prefetch_keys(zset_skiplist(zset), keys, batch);
    }
}

static void walk_elements(const struct value *zset, struct element_walk *walk)
{
    struct zset_iterator iterator;
    zset_iterate(&iterator, zset, walk->skipped, ZSET_ASCENDING);
    double scores[TEXT_BATCH];
    for (struct text_batch members; zset_read(&iterator, walk->left, &members, scores);)
        for (size_t i = 0; i < members.count; i++)
            element_walk_deliver(walk, (struct element){.bytes = members.texts[i], .score = scores[i]});
}

static bool add_element(struct value *zset, const struct element *element, struct job *job)
{
    (void)job;
    return zset_set(zset, element->bytes, element->score);
}

static bool find_element(const struct value *zset, struct element *element, struct text_room *room)
{
    (void)room;
    return zset_score(zset, element->bytes, &element->score);
}

const struct value_class zset_class = {
    .name = "zset",
    .count = zset_count,
    .encoding_name = encoding_name,
    .flat_valid = flat_valid,
    .check = check,
    .walk = walk_elements,
    .add = add_element,
    .fill = zset_fill,
    .payload = PAYLOAD_SCORE,
    .find = find_element,
    .remove = zset_remove,
    .copy = copy,
    .freeze = freeze,
    .destroy = destroy,
    .adopt = adopt,
    .footprint = footprint,
    .rough_footprint = rough_footprint,
    .prefetch = prefetch,
};
