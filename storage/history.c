#include "storage/history.h"

#include "base/time_units.h"

enum {
    /* History shrinks a generation at a time, so about this many are kept across it. */
    HISTORY_STEPS = 8,
};

static int64_t span_us(const struct store_settings *settings)
{
    return MIN(settings->history_ms, INT64_MAX / US_PER_MS / 2) * US_PER_MS;
}

static uint64_t log_size_between(struct log_space *space, const struct generation *older,
                                 const struct generation *newer)
{
    return log_space_size_between(space, older->place.segment, newer->place.segment);
}

/* A chunk that one generation drops never returns in a later one. */
static uint64_t cost_of_keeping(const struct generation *older, const struct generation *next,
                                const struct survey *survey, struct log_space *space)
{
    uint64_t pieces = 0;
    for (size_t i = 0; i < older->chunk_count; i++) {
        uint64_t id = older->chunks[i].id;
        const struct stored_blob *blob =
            generation_uses(next, id) ? NULL : survey_find(survey, (struct blob_key){BLOB_CHUNK, id});
        pieces += blob ? blob->piece_count : 0;
    }
    return pieces * survey->page_size + log_size_between(space, older, next);
}

/* The log can stand in for any generation but the oldest. The last two stay, so that healing is quick. */
static void thin_out(struct generations *list, const struct store_settings *settings, struct log_space *space)
{
    for (size_t i = 1; i + 2 < list->count;) {
        const struct generation *kept = &list->items[i - 1], *candidate = &list->items[i];
        if (candidate->time_us - kept->time_us < span_us(settings) / HISTORY_STEPS &&
            log_size_between(space, kept, candidate) < settings->history_max_size / HISTORY_STEPS)
            generations_drop(list, i);
        else
            i++;
    }
}

static uint64_t total_cost(const struct generations *list, const struct survey *survey,
                           struct log_space *space)
{
    uint64_t size = 0;
    for (size_t i = 0; i + 1 < list->count; i++)
        size += cost_of_keeping(&list->items[i], &list->items[i + 1], survey, space);
    return size;
}

void history_choose(struct generations *list, const struct store_settings *settings, int64_t now_us,
                    const struct survey *survey, struct log_space *space)
{
    bool off = settings->history_ms == 0 || settings->history_max_size == 0;
    uint64_t first_segment = log_space_first_segment(space);
    while (list->count > 1 && (off || list->items[0].place.segment < first_segment ||
                               list->items[1].time_us <= now_us - span_us(settings)))
        generations_drop(list, 0);
    thin_out(list, settings, space);
    while (total_cost(list, survey, space) > settings->history_max_size)
        generations_drop(list, 0);
}

struct history_figures history_measure(const struct generations *list, const struct store_settings *settings,
                                       const struct survey *survey, struct log_space *space)
{
    return (struct history_figures){
        .generations = list->count,
        .lsn = list->items[0].lsn,
        .time_us = list->items[0].time_us,
        .size = total_cost(list, survey, space),
        .due_us = list->count > 1 ? list->items[1].time_us + span_us(settings) : INT64_MAX,
    };
}
