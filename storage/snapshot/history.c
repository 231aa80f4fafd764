#include "storage/snapshot/history.h"

#include "base/log.h"
#include "base/time_units.h"

#include <inttypes.h>

enum {
    /* History shrinks a snapshot at a time, so about this many are kept across it. */
    HISTORY_STEPS = 8,
};

static int64_t span_us(const struct store_settings *settings)
{
    return MIN(settings->history_ms, INT64_MAX / US_PER_MS / 2) * US_PER_MS;
}

static uint64_t log_size_between(struct log_space *space, const struct snapshot *older,
                                 const struct snapshot *newer)
{
    return log_space_size_between(space, older->place.segment, newer->place.segment);
}

/* A chunk that one snapshot drops never returns in a later one. */
static uint64_t cost_of_keeping(const struct snapshot *older, const struct snapshot *next,
                                const struct lmdb_index *index, struct log_space *space)
{
    uint64_t pieces = 0;
    for (size_t i = 0; i < older->chunk_count; i++) {
        uint64_t id = older->chunks[i].id;
        const struct stored_blob *blob =
            snapshot_uses(next, id) ? NULL : lmdb_index_find(index, (struct blob_key){BLOB_CHUNK, id});
        pieces += blob ? blob->piece_count : 0;
    }
    return pieces * index->page_size + log_size_between(space, older, next);
}

/* The log can stand in for any snapshot but the oldest. The last two stay, so that healing is quick. */
static void thin_out(struct snapshot_list *list, const struct store_settings *settings, uint64_t size_limit,
                     struct log_space *space)
{
    for (size_t i = 1; i + 2 < list->count;) {
        const struct snapshot *kept = &list->items[i - 1], *candidate = &list->items[i];
        if (candidate->time_us - kept->time_us < span_us(settings) / HISTORY_STEPS &&
            log_size_between(space, kept, candidate) < size_limit / HISTORY_STEPS)
            snapshot_list_drop(list, i);
        else
            i++;
    }
}

static uint64_t total_cost(const struct snapshot_list *list, const struct lmdb_index *index,
                           struct log_space *space)
{
    uint64_t size = 0;
    for (size_t i = 0; i + 1 < list->count; i++)
        size += cost_of_keeping(&list->items[i], &list->items[i + 1], index, space);
    return size;
}

void history_drop_unreachable(struct snapshot_list *list, struct log_space *space)
{
    uint64_t first_segment = log_space_first_segment(space);
    while (list->count > 1 && list->items[0].place.segment < first_segment)
        snapshot_list_drop(list, 0);
}

static uint64_t affordable_size(const struct snapshot_list *list, const struct lmdb_index *index,
                                struct log_space *space)
{
    uint64_t room = space->available + total_cost(list, index, space), kept = space->kept;
    return (room - MIN(room, kept)) / 2;
}

enum history_limit history_choose(struct snapshot_list *list, const struct store_settings *settings,
                                  int64_t now_us, bool pressed, const struct lmdb_index *index,
                                  struct log_space *space)
{
    bool off = settings->history_ms == 0 || settings->history_max_size == 0;
    history_drop_unreachable(list, space);
    uint64_t affordable = pressed ? 0 : affordable_size(list, index, space);
    uint64_t size_limit = MIN(affordable, settings->history_max_size);
    while (list->count > 1 && (off || list->items[1].time_us <= now_us - span_us(settings)))
        snapshot_list_drop(list, 0);
    thin_out(list, settings, size_limit, space);
    size_t count = list->count;
    while (list->count > 1 && (pressed || total_cost(list, index, space) > size_limit))
        snapshot_list_drop(list, 0);
    if (list->count == count)
        return HISTORY_UNLIMITED;
    return affordable < settings->history_max_size ? HISTORY_LIMITED_BY_DISK : HISTORY_LIMITED_BY_SIZE;
}

struct history_stats history_measure(const struct snapshot_list *list, const struct store_settings *settings,
                                     const struct lmdb_index *index, struct log_space *space)
{
    return (struct history_stats){
        .snapshot_count = list->count,
        .lsn = list->items[0].lsn,
        .time_us = list->items[0].time_us,
        .size = total_cost(list, index, space),
        .due_us = list->count > 1 ? list->items[1].time_us + span_us(settings) : INT64_MAX,
    };
}

void history_report(const struct history_stats *stats, enum history_limit limit,
                    const struct store_settings *settings, int64_t now_us, int64_t *told_ms)
{
    int64_t reach_ms = MAX(now_us - stats->time_us, 0) / US_PER_MS;
    /* Below a second the figure only wavers. */
    bool has_halved = *told_ms >= MS_PER_SECOND && reach_ms < *told_ms / 2;
    if (limit != HISTORY_UNLIMITED && (*told_ms < 0 || has_halved)) {
        log_warning("history has shrunk to the last %" PRId64 " s of the %" PRId64 " s that are set, as %s",
                    reach_ms / MS_PER_SECOND, settings->history_ms / MS_PER_SECOND,
                    limit == HISTORY_LIMITED_BY_DISK ? "the disk is short of space"
                                                     : "more would pass history-max-size");
        *told_ms = reach_ms;
    } else if (*told_ms >= 0 && reach_ms >= settings->history_ms) {
        log_notice("history reaches as far back as is set again");
        *told_ms = -1;
    }
}
