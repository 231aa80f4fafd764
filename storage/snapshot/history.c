#include "storage/snapshot/history.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/time_units.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* History shrinks a snapshot at a time, so about this many are kept across it. */
    HISTORY_STEPS = 8,
};

static void add_blob(struct snapshot_history *history, struct blob_key key, uint64_t last, uint64_t space)
{
    uint64_t first = key.kind == BLOB_CHUNK ? key.id >> CHUNK_ID_SNAPSHOT_SHIFT : key.id;
    history->blobs =
        memory_grow(history->blobs, &history->blob_capacity, history->blob_count + 1, sizeof *history->blobs);
    history->blobs[history->blob_count++] = (struct history_blob){key, first, last, space};
}

static void list_snapshot(struct snapshot_history *history, struct snapshot snapshot)
{
    snapshot.root = (struct slice){0};
    snapshot.chunks = NULL;
    snapshot.chunk_count = 0;
    snapshot_list_add(&history->list, snapshot);
}

void history_take_stock(struct snapshot_history *history, const struct lmdb_index *index,
                        const struct snapshot_list *list, uint64_t newest)
{
    history_free(history);
    size_t count = 0;
    while (count < list->count && list->items[count].number <= newest)
        list_snapshot(history, list->items[count++]);
    for (size_t i = 0; i < index->blob_count; i++) {
        const struct stored_blob *blob = &index->blobs[i];
        if (blob->key.kind == BLOB_MANIFEST) {
            add_blob(history, blob->key, blob->key.id, 0);
            continue;
        }
        size_t users_end = count;
        while (users_end > 0 && !snapshot_uses(&list->items[users_end - 1], blob->key.id))
            users_end--;
        if (users_end < count)
            add_blob(history, blob->key, users_end > 0 ? list->items[users_end - 1].number : 0,
                     blob->piece_count * index->page_size);
    }
}

void history_free(struct snapshot_history *history)
{
    snapshot_list_free(&history->list);
    memory_free(history->blobs);
    *history = (struct snapshot_history){0};
}

void history_add_chunk(struct snapshot_history *history, uint64_t id, uint64_t space)
{
    add_blob(history, (struct blob_key){BLOB_CHUNK, id}, history->list.items[history->list.count - 1].number,
             space);
}

void history_add_snapshot(struct snapshot_history *history, const struct snapshot *snapshot)
{
    add_blob(history, (struct blob_key){BLOB_MANIFEST, snapshot->number}, snapshot->number, 0);
    list_snapshot(history, *snapshot);
}

static bool is_used(const struct snapshot_list *list, const struct history_blob *blob)
{
    for (size_t i = 0; i < list->count && list->items[i].number <= blob->last; i++)
        if (list->items[i].number >= blob->first)
            return true;
    return false;
}

const struct history_blob *history_take_garbage(struct snapshot_history *history, size_t *count)
{
    size_t end = history->blob_count;
    for (size_t i = end; i-- > 0;) {
        struct history_blob blob = history->blobs[i];
        if (!is_used(&history->list, &blob)) {
            history->blobs[i] = history->blobs[--history->blob_count];
            history->blobs[history->blob_count] = blob;
        }
    }
    *count = end - history->blob_count;
    if (*count == 0)
        return NULL;
    qsort(history->blobs + history->blob_count, *count, sizeof *history->blobs, blob_key_compare);
    return history->blobs + history->blob_count;
}

static int64_t span_us(const struct store_settings *settings)
{
    return MIN(settings->history_ms, INT64_MAX / US_PER_MS / 2) * US_PER_MS;
}

static uint64_t log_size_between(struct log_space *space, const struct snapshot *older,
                                 const struct snapshot *newer)
{
    return log_space_size_between(space, older->place.segment, newer->place.segment);
}

/* Whether the next one can serve a rewind in its place. */
static bool is_superseded(const struct snapshot_list *list, size_t index, uint64_t rewindable_lsn)
{
    return index + 1 < list->count && list->items[index + 1].lsn <= rewindable_lsn;
}

/* The log can stand in for any snapshot but the oldest. The last two stay, so that healing is quick. */
static void thin_out(struct snapshot_list *list, const struct store_settings *settings, uint64_t size_limit,
                     uint64_t rewindable_lsn, struct log_space *space)
{
    for (size_t i = 1; i + 2 < list->count;) {
        const struct snapshot *kept = &list->items[i - 1], *candidate = &list->items[i];
        bool serves_rewind = candidate->lsn <= rewindable_lsn && !is_superseded(list, i, rewindable_lsn);
        if (!serves_rewind && candidate->time_us - kept->time_us < span_us(settings) / HISTORY_STEPS &&
            log_size_between(space, kept, candidate) < size_limit / HISTORY_STEPS)
            snapshot_list_drop(list, i);
        else
            i++;
    }
}

static uint64_t total_cost(const struct snapshot_history *history, struct log_space *space)
{
    const struct snapshot_list *list = &history->list;
    uint64_t size = log_size_between(space, &list->items[0], &list->items[list->count - 1]);
    for (size_t i = 0; i < history->blob_count; i++)
        size += is_used(list, &history->blobs[i]) ? history->blobs[i].space : 0;
    return size;
}

void history_drop_unreachable(struct snapshot_history *history, struct log_space *space)
{
    struct snapshot_list *list = &history->list;
    uint64_t first_segment = log_space_first_segment(space);
    while (list->count > 1 && list->items[0].place.segment < first_segment)
        snapshot_list_drop(list, 0);
}

static uint64_t affordable_size(const struct snapshot_history *history, struct log_space *space)
{
    uint64_t room = space->available + total_cost(history, space), kept = space->kept;
    return (room - MIN(room, kept)) / 2;
}

enum history_limit history_choose(struct snapshot_history *history, const struct store_settings *settings,
                                  int64_t now_us, bool pressed, uint64_t rewindable_lsn,
                                  struct log_space *space)
{
    struct snapshot_list *list = &history->list;
    bool off = settings->history_ms == 0 || settings->history_max_size == 0;
    history_drop_unreachable(history, space);
    uint64_t affordable = pressed ? 0 : affordable_size(history, space);
    uint64_t size_limit = MIN(affordable, settings->history_max_size);
    while (is_superseded(list, 0, rewindable_lsn) &&
           (off || list->items[1].time_us <= now_us - span_us(settings)))
        snapshot_list_drop(list, 0);
    thin_out(list, settings, size_limit, rewindable_lsn, space);
    size_t count = list->count;
    while (pressed ? list->count > 1
                   : is_superseded(list, 0, rewindable_lsn) && total_cost(history, space) > size_limit)
        snapshot_list_drop(list, 0);
    if (list->count == count)
        return HISTORY_UNLIMITED;
    return affordable < settings->history_max_size ? HISTORY_LIMITED_BY_DISK : HISTORY_LIMITED_BY_SIZE;
}

struct history_stats history_measure(const struct snapshot_history *history,
                                     const struct store_settings *settings, uint64_t rewindable_lsn,
                                     struct log_space *space)
{
    const struct snapshot_list *list = &history->list;
    bool is_held = list->count > 1 && !is_superseded(list, 0, rewindable_lsn);
    return (struct history_stats){
        .snapshot_count = list->count,
        .lsn = list->items[0].lsn,
        .time_us = list->items[0].time_us,
        .size = total_cost(history, space),
        .due_us = list->count > 1 ? list->items[1].time_us + span_us(settings) : INT64_MAX,
        .held_until_lsn = is_held ? list->items[1].lsn : 0,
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
