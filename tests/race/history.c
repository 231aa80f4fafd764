#include "tests/race/history.h"

#include "base/memory.h"

#include <stdlib.h>

/* The search is Wing and Gong's, with Lowe's memory of dead ends. It places one step after another, and goes
 * back when an answer differs. Only the few steps that were in flight together can come next, and most wrong
 * orders change a count at once, so it seldom goes back far. */

struct search {
    const struct history *history;
    bool *is_placed;
    uint64_t *visited; /* digests of which steps were placed, with what result */
    size_t visits, most_visits;
    const struct step *obstacle; /* the latest to end that was ever due */
    struct model *result;
    struct arena *arena;
};

bool step_writes(const struct step *step)
{
    for (size_t i = 0; i < step->count; i++)
        if (step->actions[i].verb->effect > LIST_KEYS)
            return true;
    return false;
}

void history_add(struct history *history, const struct step *step)
{
    history->steps = memory_grow(history->steps, &history->capacity, history->count + 1, sizeof *step);
    history->steps[history->count++] = *step;
}

void history_end_unanswered(struct history *history, int64_t now_ns)
{
    for (size_t i = 0; i < history->count; i++)
        if (!history->steps[i].is_answered)
            history->steps[i].ended_ns = now_ns;
}

void history_free(struct history *history)
{
    memory_free(history->steps);
    *history = (struct history){0};
}

static bool is_first_visit(struct search *search, const struct model *model)
{
    uint64_t digest = model_digest(model) + model_weight(slice_of(search->is_placed, search->history->count));
    size_t slots = 2 * search->most_visits, slot = digest % slots;
    while (search->visited[slot] && search->visited[slot] != digest)
        slot = (slot + 1) % slots;
    if (search->visited[slot] || search->visits == search->most_visits)
        return false;
    search->visited[slot] = digest;
    search->visits++;
    return true;
}

/* The step without a place that ended first, of those after `previous`. NULL if there is none. */
static const struct step *next_to_end(const struct search *search, const struct step *previous,
                                      int64_t sent_by_ns)
{
    const struct step *steps = search->history->steps, *next = NULL;
    for (const struct step *step = steps;
         step < steps + search->history->count && step->sent_ns <= sent_by_ns; step++) {
        bool is_after = !previous || step->ended_ns > previous->ended_ns ||
                        (step->ended_ns == previous->ended_ns && step > previous);
        if (!search->is_placed[step - steps] && is_after && (!next || step->ended_ns < next->ended_ns))
            next = step;
    }
    return next;
}

static bool gives_answers(const struct model_run *run, const struct step *step)
{
    for (size_t i = 0; i < step->count; i++)
        if (model_apply(run, &step->actions[i]) != step->answers[i] && step->is_answered)
            return false;
    return true;
}

static bool place_rest(struct search *search, const struct model *model);

static bool place_after(struct search *search, const struct model *model, const struct step *step)
{
    bool *is_placed = &search->is_placed[step - search->history->steps];
    *is_placed = true;
    bool is_complete = place_rest(search, model);
    *is_placed = false;
    return is_complete;
}

enum attempt {
    WRONG_ANSWER,
    DEAD_END,
    COMPLETE,
};

static enum attempt place_at(struct search *search, struct model model, const struct step *step, bool is_late)
{
    if (!(is_late ? step->may_be_late : step->may_be_early))
        return WRONG_ANSWER;
    struct arena arena = {0};
    enum attempt attempt = WRONG_ANSWER;
    if (gives_answers(&(struct model_run){&model, step->database, is_late, &arena}, step)) {
        if (!step_writes(step))
            arena_free(&arena); /* early, as the search goes deep */
        attempt = place_after(search, &model, step) ? COMPLETE : DEAD_END;
    }
    arena_free(&arena);
    return attempt;
}

static bool place_rest(struct search *search, const struct model *model)
{
    const struct step *due = next_to_end(search, NULL, INT64_MAX);
    if (!due) {
        *search->result = *model;
        model_pass_deadline(search->result, search->arena);
        return true;
    }
    if (!search->obstacle || due->ended_ns > search->obstacle->ended_ns)
        search->obstacle = due;
    if (!is_first_visit(search, model))
        return false;
    /* A read that fits here rules nothing out, so no other place need be tried for it. */
    for (const struct step *step = due; step; step = next_to_end(search, step, due->ended_ns)) {
        for (int is_late = 0; is_late <= 1 && !step_writes(step); is_late++) {
            enum attempt attempt = place_at(search, *model, step, is_late);
            if (attempt != WRONG_ANSWER)
                return attempt == COMPLETE;
        }
    }
    for (const struct step *step = due; step; step = next_to_end(search, step, due->ended_ns))
        for (int is_late = 0; is_late <= 1 && step_writes(step); is_late++)
            if (place_at(search, *model, step, is_late) == COMPLETE)
                return true;
    return !due->is_answered && place_after(search, model, due);
}

static int compare_sent(const void *a, const void *b)
{
    int64_t first = ((const struct step *)a)->sent_ns, second = ((const struct step *)b)->sent_ns;
    return (first > second) - (first < second);
}

const struct step *history_check(struct history *history, size_t most_visits, struct model *model,
                                 struct arena *arena)
{
    qsort(history->steps, history->count, sizeof *history->steps, compare_sent);
    struct model start = *model;
    struct arena result_arena = {0};
    struct search search = {history,
                            memory_zeroed(history->count, sizeof(bool)),
                            memory_zeroed(2 * most_visits, sizeof(uint64_t)),
                            .most_visits = most_visits,
                            .result = model,
                            &result_arena};
    bool is_explained = place_rest(&search, &start);
    memory_free(search.is_placed);
    memory_free(search.visited);
    if (!is_explained)
        return search.obstacle;
    arena_free(arena);
    *arena = result_arena;
    return NULL;
}
