/* Moves and leases among expiring members, against a naive model, in every encoding and across restarts. */
#include "base/score.h"
#include "tests/support/workbench.h"
#include "types/zset/zset.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    KEYS = 3,
    MOST_MEMBERS = 500,
    NAME_SIZE = 300,
    MOST_NAMED = 12,
    STEPS = 500,
    STEPS_A_CHECK = 10,
};

enum spelling {
    INTEGERS,
    NAMES,
    MIXED, /* with some that need an overflow page */
};

struct holding {
    bool is_there;
    double score;
    int64_t deadline_ms; /* or 0 */
};

struct entry {
    const char *name;
    size_t member;
    double score;
};

struct entries {
    struct entry items[MOST_MEMBERS];
    size_t count;
};

struct model {
    struct workbench bench;
    struct random random;
    size_t member_count;
    char names[MOST_MEMBERS][NAME_SIZE];
    struct holding keys[KEYS][MOST_MEMBERS];
    struct buffer request, wanted;
    bool has_met[ZSET_SKIPLIST + 1];
};

static size_t below(struct model *model, size_t bound)
{
    return random_below(&model->random, bound);
}

/* Around the present, and often equal to another. */
static double draw_score(struct model *model)
{
    if (below(model, 40) == 0)
        return below(model, 2) ? INFINITY : -INFINITY;
    return floor((double)model->bench.now_ms / 1000) + (double)below(model, 40) / 4 - 7;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->score != b->score ? (a->score > b->score) - (a->score < b->score) : strcmp(a->name, b->name);
}

static void list_entries(const struct model *model, size_t key, struct entries *entries)
{
    entries->count = 0;
    for (size_t i = 0; i < model->member_count; i++)
        if (model->keys[key][i].is_there)
            entries->items[entries->count++] = (struct entry){model->names[i], i, model->keys[key][i].score};
    qsort(entries->items, entries->count, sizeof *entries->items, compare_entries);
}

static void want_entries(struct model *model, const struct entries *entries, bool in_pairs)
{
    if (in_pairs && entries->count == 0)
        buffer_printf(&model->wanted, "*-1\r\n");
    else
        buffer_printf(&model->wanted, "*%zu\r\n", in_pairs ? entries->count : 2 * entries->count);
    for (const struct entry *entry = entries->items; entry < entries->items + entries->count; entry++) {
        uint8_t room[SCORE_TEXT_SIZE];
        struct slice score = score_format(entry->score, room);
        buffer_printf(&model->wanted, "%s$%zu\r\n%s\r\n$%zu\r\n%.*s\r\n", in_pairs ? "*2\r\n" : "",
                      strlen(entry->name), entry->name, score.size, (int)score.size, score.data);
    }
}

/* Sends the request that has been written, and compares its reply with the wanted one. */
static void exchange(struct model *model)
{
    const char *reply = workbench_run(&model->bench, 0, "%s", model->request.data);
    if (strcmp(reply, (const char *)model->wanted.data) != 0)
        FAIL("%s\nanswered\n%s\nand the model says\n%s", model->request.data, reply, model->wanted.data);
    model->request.size = model->wanted.size = 0;
}

static void put(struct model *model, size_t key, size_t member)
{
    struct holding *holding = &model->keys[key][member];
    holding->is_there = true;
    holding->score = draw_score(model);
    workbench_run(&model->bench, 0, "ZADD z%zu %.17g %s", key, holding->score, model->names[member]);
    if (below(model, 4) > 0)
        return;
    holding->deadline_ms = model->bench.now_ms + (int64_t)(1 + below(model, 5)) * 2000;
    workbench_run(&model->bench, 0, "ZPEXPIREAT z%zu %" PRId64 " MEMBERS 1 %s", key, holding->deadline_ms,
                  model->names[member]);
}

static void pass_time(struct model *model)
{
    workbench_commit(&model->bench);
    model->bench.now_ms += (int64_t)below(model, 300);
    for (size_t key = 0; key < KEYS; key++)
        for (struct holding *holding = model->keys[key]; holding < model->keys[key] + MOST_MEMBERS; holding++)
            if (holding->deadline_ms && holding->deadline_ms <= model->bench.now_ms)
                *holding = (struct holding){0};
}

static void finish_move(struct model *model, size_t from, size_t to, const struct entries *moved)
{
    for (size_t i = 0; i < moved->count; i++) {
        size_t member = moved->items[i].member;
        struct holding holding = model->keys[from][member];
        model->keys[from][member] = (struct holding){0};
        model->keys[to][member] = holding;
    }
    want_entries(model, moved, true);
    exchange(model);
}

static size_t draw_count(struct model *model)
{
    return 1 + below(model, below(model, 4) ? 4 : model->member_count);
}

static void move_range(struct model *model, size_t from, size_t to)
{
    struct entries all, moved = {.count = 0};
    list_entries(model, from, &all);
    bool by_score = below(model, 3) == 0, highest = !by_score && below(model, 2);
    double low = draw_score(model), high = draw_score(model);
    bool above = below(model, 2), under = below(model, 2), blocks = below(model, 3) == 0;
    if (by_score)
        buffer_printf(&model->request, "ZMOVE z%zu z%zu BYSCORE %s%.17g %s%.17g", from, to, above ? "(" : "",
                      low, under ? "(" : "", high);
    else
        buffer_printf(&model->request, "%sZMOVE z%zu z%zu %s%s", blocks ? "B" : "", from, to,
                      highest ? "MAX" : "min", blocks ? " 0" : "");
    size_t count = by_score ? SIZE_MAX : 1;
    if (below(model, 2)) {
        count = draw_count(model);
        buffer_printf(&model->request, " COUNT %zu", count);
    }
    for (size_t i = 0; i < all.count && moved.count < count; i++) {
        struct entry entry = all.items[highest ? all.count - 1 - i : i];
        if (!by_score || ((above ? entry.score > low : entry.score >= low) &&
                          (under ? entry.score < high : entry.score <= high)))
            moved.items[moved.count++] = entry;
    }
    finish_move(model, from, to, &moved);
}

static void move_named(struct model *model, size_t from, size_t to)
{
    static const char *const conditions[] = {"NX", "XX", ""};
    size_t condition = below(model, COUNT_OF(conditions)), count = 1 + below(model, MOST_NAMED);
    buffer_printf(&model->request, "ZMOVEMEMBER z%zu z%zu %s MEMBERS %zu", from, to, conditions[condition],
                  count);
    struct entries moved = {.count = 0};
    bool was_named[MOST_MEMBERS] = {0};
    for (size_t member = 0; count > 0; count--) {
        member = below(model, 5) ? below(model, model->member_count) : member;
        buffer_printf(&model->request, " %s", model->names[member]);
        bool is_wanted = !*conditions[condition] || model->keys[to][member].is_there == (condition == 1);
        if (model->keys[from][member].is_there && is_wanted && !was_named[member])
            moved.items[moved.count++] =
                (struct entry){model->names[member], member, model->keys[from][member].score};
        was_named[member] = true;
    }
    finish_move(model, from, to, &moved);
}

static void pop_due(struct model *model, size_t key)
{
    struct entries due;
    list_entries(model, key, &due);
    while (due.count > 0 && due.items[due.count - 1].score > (double)model->bench.now_ms / 1000)
        due.count--;
    size_t count = 1;
    bool blocks = due.count > 0 && below(model, 2);
    buffer_printf(&model->request, blocks ? "BZPOPDUE z%zu 0" : "ZPOPDUE z%zu", key);
    if (below(model, 2)) {
        count = draw_count(model);
        buffer_printf(&model->request, " %zu", count);
    }
    int64_t lease_ms = below(model, 5) ? 1 + (int64_t)below(model, 3000) : 0;
    if (lease_ms)
        buffer_printf(&model->request, " LEASE %.3f", (double)lease_ms / 1000);
    due.count = MIN(due.count, count);
    for (size_t i = 0; i < due.count; i++) {
        struct holding *holding = &model->keys[key][due.items[i].member];
        holding->score = (double)(model->bench.now_ms + lease_ms) / 1000;
        if (!lease_ms)
            *holding = (struct holding){0};
    }
    want_entries(model, &due, false);
    exchange(model);
}

static void check_key(struct model *model, size_t key)
{
    struct entries all;
    list_entries(model, key, &all);
    buffer_printf(&model->request, "ZRANGE z%zu 0 -1 WITHSCORES", key);
    want_entries(model, &all, false);
    exchange(model);
    for (size_t first = 0; first < all.count; first += MOST_NAMED) {
        size_t count = MIN(all.count - first, MOST_NAMED);
        buffer_printf(&model->request, "ZPEXPIRETIME z%zu MEMBERS %zu", key, count);
        buffer_printf(&model->wanted, "*%zu\r\n", count);
        for (const struct entry *entry = all.items + first; entry < all.items + first + count; entry++) {
            int64_t deadline_ms = model->keys[key][entry->member].deadline_ms;
            buffer_printf(&model->request, " %s", entry->name);
            buffer_printf(&model->wanted, ":%" PRId64 "\r\n", deadline_ms ? deadline_ms : -1);
        }
        exchange(model);
    }
    struct value zset;
    enum status status = transaction_read(model->bench.transaction, slice_of_text(test_format("z%zu", key)),
                                          VALUE_ZSET, &zset);
    assert_int_equal(status, all.count ? STATUS_OK : STATUS_NOT_FOUND);
    model->has_met[zset.encoding] |= all.count > 0;
}

static void check_all(struct model *model)
{
    for (size_t key = 0; key < KEYS; key++)
        check_key(model, key);
    workbench_check(&model->bench);
}

static void step(struct model *model)
{
    size_t from = below(model, KEYS), to = below(model, KEYS), choice = below(model, 10);
    if (choice < 3)
        move_range(model, from, to);
    else if (choice < 5)
        move_named(model, from, to);
    else if (choice < 7)
        pop_due(model, from);
    else
        for (size_t left = draw_count(model); left > 0; left--)
            put(model, from, below(model, model->member_count));
    /* Otherwise the next step shares the transaction. */
    if (below(model, 3))
        pass_time(model);
}

static void play(struct model *model, enum spelling spelling, size_t member_count)
{
    workbench_run(&model->bench, 0, "FLUSHALL");
    memset(model->keys, 0, sizeof model->keys);
    model->member_count = member_count;
    for (size_t i = 0; i < member_count; i++) {
        enum spelling own = spelling == MIXED ? (enum spelling)(i % 3) : spelling;
        buffer_printf(&model->request, own == INTEGERS ? "%.*zu" : "job:%.*zu",
                      own == MIXED ? NAME_SIZE - 10 : 1, i);
        memcpy(model->names[i], model->request.data, model->request.size + 1);
        model->request.size = 0;
    }
    for (int64_t left = STEPS * test_setting("VENN_ROUNDS", 1); left > 0; left--) {
        step(model);
        if (left % STEPS_A_CHECK == 0)
            check_all(model);
    }
    workbench_restart(&model->bench);
    check_all(model);
}

static void moves_and_leases_agree_with_the_model(void **state)
{
    (void)state;
    static struct model model;
    model.random = random_seeded(test_seed());
    workbench_open(&model.bench);
    for (enum spelling spelling = INTEGERS; spelling <= MIXED; spelling++) {
        play(&model, spelling, MOST_NAMED);
        play(&model, spelling, MOST_MEMBERS);
    }
    assert_true(model.has_met[ZSET_ZIPLIST] && model.has_met[ZSET_SKIPLIST]);
    workbench_close(&model.bench);
    buffer_free(&model.request);
    buffer_free(&model.wanted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(moves_and_leases_agree_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
