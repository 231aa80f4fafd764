/* A view stays as its value was, whatever happens to the value, to other views and to the snapshot. */
#include "types/view.h"

#include "base/memory.h"
#include "structures/scan_cursor.h"
#include "tests/support/value_rig.h"
#include "tests/types/view_model.h"
#include "types/elements.h"
#include "types/zset/zset_internal.h"

enum {
    MOST_VIEWS = 8,
    PHASES = 4, /* the value grows in one, and shrinks in the next */
};

struct moment {
    struct view *view;
    struct model model;
    struct job *release; /* NULL unless that is under way */
};

struct trial {
    struct value_rig rig;
    struct model model;
    struct moment moments[MOST_VIEWS];
    size_t memory_before;

    /* The running snapshot. */
    bool is_saving;
    struct model saved_model;
    uint8_t saved_encoding;
    uint32_t saved_id;
    size_t saved_pages;
};

static void start(struct trial *trial, struct model_plan plan)
{
    test_seed();
    *trial = (struct trial){.memory_before = memory_used()};
    value_rig_start(&trial->rig, plan.type);
    heap_claim_hints(trial->rig.space.heap);
    trial->model = model_empty(plan);
}

static bool one_in(struct trial *trial, uint64_t odds)
{
    return random_below(&trial->rig.random, odds) == 0;
}

static void change(struct trial *trial, size_t count, bool grows)
{
    for (size_t i = 0; i < count; i++)
        model_change(&trial->model, &trial->rig.value, &trial->rig.random, grows);
}

static void release_in_job(struct job *job, void *view)
{
    view_release(view, job);
}

static void begin_release(struct trial *trial, struct moment *moment)
{
    assert_sound(model_compare(&moment->model, view_value(moment->view)));
    if (one_in(trial, 8)) {
        struct value copy = value_copy(view_value(moment->view), NULL);
        assert_sound(model_compare(&moment->model, &copy));
        value_destroy(&copy, NULL);
    }
    model_free(&moment->model);
    moment->release = job_create(release_in_job, moment->view);
}

/* Takes a view, or runs a little of its release. */
static void advance(struct trial *trial, struct moment *moment)
{
    if (!moment->view) {
        *moment = (struct moment){.view = view_take(&trial->rig.value), .model = model_copy(&trial->model)};
        return;
    }
    if (!moment->release)
        begin_release(trial, moment);
    if (job_run(moment->release, 0)) {
        job_destroy(moment->release);
        *moment = (struct moment){0};
    }
}

/* The snapshot holds the value as it was at the cut, and no page that only views had. */
static void finish_snapshot(struct trial *trial)
{
    struct value_space space = trial->rig.space;
    value_space_create(&space, heap_finish_and_load(&trial->rig.store, space.heap));
    assert_true(value_space_adopt(&space));
    assert_int_equal(heap_page_count(space.heap), trial->saved_pages);
    struct value loaded = value_empty(&space, trial->model.plan.type);
    value_set_object(&loaded, trial->saved_encoding,
                     value_class_of(loaded.type)->adopt(&space, trial->saved_encoding, trial->saved_id));
    assert_non_null(loaded.object);
    assert_true(value_space_finish_load(&space));
    assert_int_equal(heap_page_count(space.heap), trial->saved_pages);
    assert_sound(model_compare(&trial->saved_model, &loaded));
    value_destroy(&loaded, NULL);
    value_space_destroy(&space);
    model_free(&trial->saved_model);
    trial->is_saving = false;
}

static void advance_snapshot(struct trial *trial)
{
    const struct value *value = &trial->rig.value;
    struct heap *heap = trial->rig.space.heap;
    if (trial->is_saving) {
        if (heap_snapshot_step(heap) || one_in(trial, 4))
            finish_snapshot(trial);
    } else if (value->object && value_count(value) > 0) {
        heap_snapshot_begin(heap, chunk_store_sink(&trial->rig.store));
        trial->is_saving = true;
        trial->saved_model = model_copy(&trial->model);
        trial->saved_encoding = value->encoding;
        trial->saved_id = value->object->id;
        trial->saved_pages = heap_page_count(heap);
    }
}

static void destroy_value(struct trial *trial)
{
    value_destroy(&trial->rig.value, NULL);
    model_free(&trial->model);
    trial->model = model_empty(trial->model.plan);
}

static void finish(struct trial *trial)
{
    if (trial->is_saving)
        finish_snapshot(trial);
    destroy_value(trial);
    for (struct moment *moment = trial->moments; moment < trial->moments + MOST_VIEWS; moment++)
        while (moment->view)
            advance(trial, moment);
    assert_int_equal(heap_viewed_size(trial->rig.space.heap), 0);
    value_rig_finish(&trial->rig);
    model_free(&trial->model);
    assert_int_equal(memory_used(), trial->memory_before);
}

/* Each step makes up to so many changes. */
static void run(struct model_plan plan, size_t steps, size_t changes)
{
    struct trial trial;
    start(&trial, plan);
    steps *= (size_t)test_setting("VENN_ROUNDS", 1);
    for (size_t step = 0; step < steps; step++) {
        size_t count = random_below(&trial.rig.random, one_in(&trial, 2) ? changes : 3);
        change(&trial, count, step * PHASES / steps % 2 == 0);
        /* The later moments are the longer lived. */
        uint64_t reach = 1 + random_below(&trial.rig.random, MOST_VIEWS);
        advance(&trial, &trial.moments[random_below(&trial.rig.random, reach)]);
        if (one_in(&trial, 5))
            advance_snapshot(&trial);
        if (one_in(&trial, 10))
            assert_sound(model_compare(&trial.model, &trial.rig.value));
        if (one_in(&trial, 100))
            destroy_value(&trial);
    }
    finish(&trial);
}

static void small_values_of_every_type_and_shape(void **state)
{
    (void)state;
    for (enum value_type type = VALUE_STRING; type < VALUE_TYPE_LIMIT; type++) {
        for (unsigned shape = 0; shape <= SHAPE_SPARSE_INTEGERS; shape++) {
            uint32_t scale = type == VALUE_STRING ? 20 : 1;
            run((struct model_plan){type, shape, 100 * scale, 5}, 60, 30);
            run((struct model_plan){type, shape, 1200 * scale, shape % 2 ? 1 : 1000}, 100, 150);
        }
    }
}

/* These have trees of several levels, and tables of several blocks. */
static void large_values(void **state)
{
    (void)state;
    run((struct model_plan){VALUE_STRING, .size = 3 * MIB}, 60, 100);
    run((struct model_plan){VALUE_LIST, SHAPE_MIXED, .size = 8000}, 60, 2000);
    run((struct model_plan){VALUE_SET, SHAPE_PATHS, .size = 15000}, 50, 150);
    run((struct model_plan){VALUE_SET, SHAPE_DENSE_INTEGERS, .size = 30000}, 50, 150);
    run((struct model_plan){VALUE_SET, SHAPE_SPARSE_INTEGERS, .size = 40000}, 50, 150);
    run((struct model_plan){VALUE_HASH, SHAPE_MIXED, .size = 4000}, 60, 150);
    run((struct model_plan){VALUE_ZSET, SHAPE_NAMES, 20000, 1}, 40, 200);
    run((struct model_plan){VALUE_ZSET, SHAPE_SHORT, 70000, 1000}, 16, 500);
}

static void views_with_no_change_between_them_share_everything(void **state)
{
    (void)state;
    struct trial trial;
    start(&trial, (struct model_plan){VALUE_ZSET, SHAPE_NAMES, 2000, 100});
    change(&trial, 1000, true);
    struct heap *heap = trial.rig.space.heap;
    struct view *first = view_take(&trial.rig.value);
    size_t size = heap_viewed_size(heap);
    struct view *second = view_take(&trial.rig.value);
    assert_ptr_equal(view_value(first)->object, view_value(second)->object);
    assert_int_equal(heap_viewed_size(heap), size);

    size_t pages = heap_page_count(heap), footprint = value_footprint(&trial.rig.value);
    value_destroy(&trial.rig.value, NULL);
    assert_in_range(heap_viewed_size(heap), footprint * 9 / 10, footprint * 12 / 10);
    view_release(first, NULL);
    assert_sound(model_compare(&trial.model, view_value(second)));
    struct job meter = {.credit = INT64_MAX};
    view_release(second, &meter);
    assert_in_range(INT64_MAX - meter.credit, pages, 64 * pages);
    finish(&trial);
}

static void put(struct value *value, uint32_t number, uint32_t payload)
{
    struct shaped_text room;
    uint8_t long_value[1000] = {(uint8_t)payload};
    struct element element = {shaped_text(SHAPE_NAMES, number, &room),
                              slice_of(long_value, sizeof long_value), payload};
    value_class_of(value->type)->add(value, &element, NULL);
}

static void a_write_copies_only_its_path(void **state)
{
    (void)state;
    enum {
        MEMBERS = 30000
    };
    for (enum value_type type = VALUE_STRING; type < VALUE_TYPE_LIMIT; type++) {
        struct trial trial;
        start(&trial, (struct model_plan){type, .size = 1});
        for (uint32_t number = 0; number < MEMBERS; number++)
            put(&trial.rig.value, number, number);
        struct view *view = view_take(&trial.rig.value);
        put(&trial.rig.value, MEMBERS, 0);
        assert_in_range(heap_viewed_size(trial.rig.space.heap), 1, 24 * KIB);
        view_release(view, NULL);
        finish(&trial);
    }
}

/* Overflow pages too. */
static void a_slow_reader_keeps_only_what_it_sees(void **state)
{
    (void)state;
    enum {
        FIELDS = 200,
        QUICK_VIEWS = 3000
    };
    struct trial trial;
    start(&trial, (struct model_plan){VALUE_HASH, .size = 1});
    struct value *hash = &trial.rig.value;
    for (uint32_t number = 0; number < FIELDS; number++)
        put(hash, number, 0);
    struct view *slow = view_take(hash);
    struct view *quick[QUICK_VIEWS];
    for (uint32_t i = 0; i < QUICK_VIEWS; i++) {
        quick[i] = view_take(hash);
        put(hash, i % FIELDS, i + 1);
    }
    assert_true(heap_viewed_size(hash->space->heap) > 10 * value_footprint(hash));
    for (size_t left = QUICK_VIEWS; left > 0; left--) {
        struct view **chosen = &quick[random_below(&trial.rig.random, left)];
        assert_sound(hash_class.check(view_value(*chosen)));
        view_release(*chosen, NULL);
        *chosen = quick[left - 1];
    }
    assert_in_range(heap_viewed_size(hash->space->heap), value_footprint(hash) / 2,
                    value_footprint(hash) * 3 / 2);
    view_release(slow, NULL);
    finish(&trial);
}

struct forking {
    struct value *zset;
    struct view *views[MOST_VIEWS];
    uint64_t counts[MOST_VIEWS];
    size_t turn;
};

/* Checks and releases the oldest view, and takes a new one if asked to. */
static void rotate_views(struct forking *forking, bool takes)
{
    size_t at = forking->turn++ % MOST_VIEWS;
    if (forking->views[at]) {
        assert_sound(zset_class.check(view_value(forking->views[at])));
        assert_int_equal(zset_count(view_value(forking->views[at])), forking->counts[at]);
        view_release(forking->views[at], NULL);
    }
    forking->views[at] = takes ? view_take(forking->zset) : NULL;
    forking->counts[at] = zset_count(forking->zset);
}

static void add_scanned(void *context, const struct text_batch *members, const double *scores)
{
    struct forking *forking = context;
    for (size_t i = 0; i < members->count; i++) {
        zset_set(forking->zset, members->texts[i], scores[i]);
        if (zset_count(forking->zset) % 50 == 0)
            rotate_views(forking, true);
    }
}

/* Members in the order of a scan make the trie fork. Removing by rank then shrinks every table and level. */
static void a_sorted_set_forks_and_drains_beside_views(void **state)
{
    (void)state;
    enum {
        MEMBERS = 60000,
        SCANNED = 2000,
        DRAIN_DIVISOR = 4
    };
    struct trial trial;
    start(&trial, (struct model_plan){VALUE_ZSET, .size = 1});
    struct value *large = &trial.rig.value, forked = value_empty(large->space, VALUE_ZSET);
    for (uint32_t number = 0; number < MEMBERS; number++)
        put(large, number, (uint32_t)random_below(&trial.rig.random, MEMBERS));
    struct forking forking = {.zset = &forked};
    zset_scan(large, HASH_CURSOR_LIMIT / 3, SCANNED, add_scanned, &forking);
    assert_int_not_equal(zset_skiplist(&forked)->index.trie.fork_count, 0);
    struct value *drained[] = {&forked, large};
    for (size_t i = 0; i < COUNT_OF(drained); i++) {
        forking.zset = drained[i];
        for (uint64_t left; (left = zset_count(forking.zset)) > 0;) {
            rotate_views(&forking, true);
            for (uint64_t removed = 0; removed <= left / DRAIN_DIVISOR; removed++)
                zset_remove_ranks(forking.zset, random_below(&trial.rig.random, left - removed), 1, NULL);
        }
    }
    for (size_t i = 0; i < MOST_VIEWS; i++)
        rotate_views(&forking, false);
    value_destroy(&forked, NULL);
    finish(&trial);
}

static void a_bare_table_is_frozen_too(void **state)
{
    (void)state;
    enum {
        KEYS = 3000
    };
    struct heap *heap = heap_create((struct hash_key){{test_seed(), 1}});
    struct hashtable table = hashtable_empty(heap, heap_register(heap, heap));
    struct view *views[2];
    struct shaped_text key_room, value_room;
    for (uint32_t round = 0; round < COUNT_OF(views); round++) {
        for (uint32_t number = 0; number < KEYS; number++) {
            struct slice key = shaped_text(SHAPE_MIXED, number, &key_room);
            hashtable_put(&table, hashtable_hash(heap, key), key,
                          shaped_text(SHAPE_MIXED, number + round, &value_room));
        }
        views[round] = view_take_table(&table);
    }
    hashtable_destroy(&table, NULL);
    heap_unregister(heap, table.owner);
    assert_int_equal(heap_page_count(heap), 0);
    for (uint32_t round = 0; round < COUNT_OF(views); round++) {
        const struct hashtable *frozen = view_table(views[round]);
        assert_sound(hashtable_check(frozen));
        assert_int_equal(hashtable_count(frozen), KEYS);
        for (uint32_t number = 0; number < KEYS; number++) {
            struct slice key = shaped_text(SHAPE_MIXED, number, &key_room), value;
            assert_true(hashtable_find(frozen, hashtable_hash(heap, key), key, &value));
            assert_slices_equal(value, shaped_text(SHAPE_MIXED, number + round, &value_room));
        }
        view_release(views[round], NULL);
    }
    assert_int_equal(heap_viewed_size(heap), 0);
    heap_destroy(heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_values_of_every_type_and_shape),
        cmocka_unit_test(large_values),
        cmocka_unit_test(views_with_no_change_between_them_share_everything),
        cmocka_unit_test(a_write_copies_only_its_path),
        cmocka_unit_test(a_slow_reader_keeps_only_what_it_sees),
        cmocka_unit_test(a_sorted_set_forks_and_drains_beside_views),
        cmocka_unit_test(a_bare_table_is_frozen_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
