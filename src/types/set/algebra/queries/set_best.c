/* Entries are gathered until there are twice as many as wanted. They are then sorted and cut, after which
 * most others lose against the last one that was kept. */
#include "base/memory.h"
#include "types/set/algebra/queries/set_queries_internal.h"

#include <math.h>

enum {
    SPARE_ENTRIES = 16,
    SORTED_BY_INSERTION = 8,
};

void set_ranking_free(struct set_ranking *ranking)
{
    memory_free(ranking->entries);
    arena_free(&ranking->texts);
}

static inline bool precedes(const struct set_best *best, const struct zset_entry *entry,
                            const struct zset_entry *other)
{
    if (entry->score != other->score)
        return (entry->score < other->score) == (best->direction == ZSET_ASCENDING);
    job_spend(best->job, 1 + work_of_bytes(MIN(entry->member.size, other->member.size)));
    return (slice_compare(entry->member, other->member) < 0) == (best->direction == ZSET_ASCENDING);
}

/* `spare` has room for half of them. */
static void sort_entries(const struct set_best *best, struct zset_entry *entries, size_t count,
                         struct zset_entry *spare)
{
    if (count <= SORTED_BY_INSERTION) {
        for (size_t sorted = 1; sorted < count; sorted++) {
            struct zset_entry entry = entries[sorted];
            size_t at = sorted;
            for (; at && precedes(best, &entry, &entries[at - 1]); at--)
                entries[at] = entries[at - 1];
            entries[at] = entry;
        }
        job_spend(best->job, count);
        return;
    }
    size_t half = count / 2;
    sort_entries(best, entries, half, spare);
    sort_entries(best, entries + half, count - half, spare);
    job_copy(best->job, spare, entries, half * sizeof *entries);
    for (size_t left = 0, right = half, at = 0; left < half; job_spend(best->job, 1))
        entries[at++] =
            right < count && precedes(best, &entries[right], &spare[left]) ? entries[right++] : spare[left++];
}

static void sort_and_cut(struct set_best *best)
{
    struct set_ranking *ranking = best->ranking;
    struct zset_entry *spare = memory_allocate((ranking->count / 2 + 1) * sizeof *spare);
    sort_entries(best, ranking->entries, ranking->count, spare);
    memory_free(spare);
    ranking->count = MIN(ranking->count, best->limit);
}

static struct slice keep(struct arena *texts, struct slice member)
{
    return member.size <= TEXT_MAX_SIZE ? arena_copy(texts, member) : member;
}

static void drop_losers(struct set_best *best)
{
    struct set_ranking *ranking = best->ranking;
    sort_and_cut(best);
    struct arena old = ranking->texts;
    ranking->texts = (struct arena){0};
    for (size_t i = 0; i < ranking->count; i++, job_spend(best->job, SET_PASS_WORK))
        ranking->entries[i].member = keep(&ranking->texts, ranking->entries[i].member);
    arena_free(&old);
    best->is_full = true;
}

double best_bound(const struct set_best *best)
{
    if (best->is_full)
        return best->ranking->entries[best->limit - 1].score;
    return best->direction == ZSET_ASCENDING ? INFINITY : -INFINITY;
}

void best_append(void *context, const struct zset_entry *entry)
{
    struct set_best *best = context;
    struct set_ranking *ranking = best->ranking;
    ranking->entries = memory_grow(ranking->entries, &best->capacity,
                                   MAX(ranking->count + 1, 2 * SPARE_ENTRIES), sizeof *ranking->entries);
    ranking->entries[ranking->count++] =
        (struct zset_entry){keep(&ranking->texts, entry->member), entry->score};
}

void best_offer(struct set_best *best, const struct zset_entry *entry)
{
    if (best->is_full && !precedes(best, entry, &best->ranking->entries[best->limit - 1]))
        return;
    best_append(best, entry);
    size_t count = best->ranking->count;
    if (count > SPARE_ENTRIES && (count - SPARE_ENTRIES) / 2 >= best->limit)
        drop_losers(best);
}

void best_finish(struct set_best *best, uint64_t offset)
{
    struct set_ranking *ranking = best->ranking;
    sort_and_cut(best);
    ranking->count -= MIN(offset, ranking->count);
    for (size_t i = 0; offset && i < ranking->count; i++, job_spend(best->job, 1))
        ranking->entries[i] = ranking->entries[offset + i];
}
