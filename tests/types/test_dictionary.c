/* The dictionary of members, through the sets that use it, with the collector running between their changes.
 */
#include "base/memory.h"
#include "structures/dictionary/text_page.h"
#include "tests/support/value_rig.h"
#include "tests/types/set_universe.h"
#include "types/set/algebra/set_algebra.h"
#include "types/view.h"
#include "types/zset/zset.h"

enum {
    TEXTS = 1500,
    SETS = 4,
    VIEWS = 3,
};

struct model {
    bool has[TEXTS];
};

static struct slice text_of(uint32_t number, struct shaped_text *room)
{
    return shaped_text(number % 3 ? SHAPE_NAMES : SHAPE_MIXED, number + 1, room);
}

static void compare(const struct value *set, const void *context)
{
    const struct model *model = context;
    uint64_t count = 0;
    for (uint32_t i = 0; i < TEXTS; i++) {
        struct shaped_text room;
        assert_int_equal(set_contains(set, text_of(i, &room)), model->has[i]);
        count += model->has[i];
    }
    assert_int_equal(set_count(set), count);
    assert_sound(set_class.check(set));
}

static void change(struct value *set, struct model *model, uint32_t number, bool adds)
{
    struct shaped_text room;
    assert_int_equal((adds ? set_add : set_remove)(set, text_of(number, &room)), model->has[number] != adds);
    model->has[number] = adds;
}

static void collect_a_little(struct value_rig *rig)
{
    if (!collector_is_running(rig->space.dictionary))
        collector_begin(rig->space.dictionary, random_below(&rig->random, 4) ? SIZE_MAX : 2000);
    collector_step(rig->space.dictionary, 1 + random_below(&rig->random, 150));
}

struct scene {
    struct value_rig rig;
    struct value sets[SETS];
    struct model models[SETS];
    struct view *views[VIEWS];
    struct model viewed[VIEWS];
    struct arena arena;
};

static void take_view(struct scene *scene, size_t view, size_t set)
{
    if (scene->views[view]) {
        compare(view_value(scene->views[view]), &scene->viewed[view]);
        view_release(scene->views[view], NULL);
    }
    scene->views[view] = view_take(&scene->sets[set]);
    scene->viewed[view] = scene->models[set];
}

struct store {
    struct scene *scene;
    struct value inputs[2];
    struct value result;
};

static void unite(struct job *job, void *argument)
{
    struct store *store = argument;
    struct scene *scene = store->scene;
    struct set_algebra *algebra = set_algebra_plan(&scene->rig.space, store->inputs,
                                                   set_expression_chain(SET_UNION, 2, &scene->arena), job);
    store->result = set_algebra_build(algebra);
    set_algebra_free(algebra);
}

/* Replaces a set by the union of a view and a sorted set, some of whose members nothing else holds. */
static void store_union(struct scene *scene, size_t view, size_t set)
{
    struct value_rig *rig = &scene->rig;
    struct store store = {scene,
                          .inputs = {*view_value(scene->views[view]), value_empty(&rig->space, VALUE_ZSET)}};
    value_destroy(&scene->sets[set], NULL);
    scene->models[set] = scene->viewed[view];
    for (size_t i = 0; i < 200; i++) {
        struct shaped_text room;
        uint32_t number = (uint32_t)random_below(&rig->random, TEXTS);
        zset_set(&store.inputs[1], text_of(number, &room), 1);
        scene->models[set].has[number] = true;
    }
    struct job *job = job_create(unite, &store);
    job->pauses = &rig->random;
    while (!job_run(job, 0))
        for (size_t i = 0; i < 20; i++)
            collect_a_little(rig);
    job_destroy(job);
    value_destroy(&store.inputs[1], NULL);
    scene->sets[set] = store.result;
}

static void act(struct scene *scene)
{
    struct random *random = &scene->rig.random;
    size_t set = random_below(random, SETS), other = random_below(random, SETS),
           view = random_below(random, VIEWS);
    uint64_t kind = random_below(random, 40);
    if (kind < 2) {
        take_view(scene, view, set);
    } else if (kind == 2 && scene->views[view]) {
        store_union(scene, view, set);
    } else if (kind == 3 && set != other) {
        value_destroy(&scene->sets[set], NULL);
        scene->sets[set] = value_copy(&scene->sets[other], NULL);
        scene->models[set] = scene->models[other];
    } else if (kind < 7) {
        value_destroy(&scene->sets[set], NULL);
        scene->models[set] = (struct model){0};
    } else {
        uint32_t first = (uint32_t)random_below(random, TEXTS);
        for (uint32_t number = first; number < MIN(first + 70, TEXTS); number++)
            change(&scene->sets[set], &scene->models[set], number, kind % 2);
    }
}

static void whatever_is_held_keeps_its_text(void **state)
{
    (void)state;
    struct scene *scene = memory_zeroed(1, sizeof *scene);
    value_rig_start(&scene->rig, VALUE_SET);
    for (size_t i = 0; i < SETS; i++)
        scene->sets[i] = value_empty(&scene->rig.space, VALUE_SET);
    for (int64_t round = test_setting("VENN_ROUNDS", 2000); round > 0; round--) {
        act(scene);
        collect_a_little(&scene->rig);
        if (round % 40)
            continue;
        size_t set = random_below(&scene->rig.random, SETS);
        assert_sound(value_space_check(&scene->rig.space));
        scene->rig.value = scene->sets[set];
        value_rig_compare(&scene->rig, compare, &scene->models[set]);
    }
    scene->rig.value = value_empty(&scene->rig.space, VALUE_SET);
    for (size_t i = 0; i < SETS; i++)
        value_destroy(&scene->sets[i], NULL);
    collect_texts(&scene->rig.space);
    for (size_t i = 0; i < VIEWS; i++) {
        compare(view_value(scene->views[i]), &scene->viewed[i]);
        view_release(scene->views[i], NULL);
    }
    value_rig_finish(&scene->rig);
    arena_free(&scene->arena);
    memory_free(scene);
}

static void change_names(struct value *set, uint32_t from, uint32_t to, uint32_t step, bool adds)
{
    struct shaped_text room;
    for (uint32_t number = from; number < to; number += step)
        assert_true((adds ? set_add : set_remove)(set, shaped_text(SHAPE_NAMES, number, &room)));
}

static size_t dictionary_size(const struct value_rig *rig)
{
    return dictionary_stats(rig->space.dictionary).footprint;
}

static void churned_tokens_leave_memory_level_and_ids_dense(void **state)
{
    (void)state;
    enum {
        WINDOW = 20000,
        BATCH = 1000
    };
    struct value_rig rig;
    value_rig_start(&rig, VALUE_SET);
    change_names(&rig.value, 0, WINDOW, 1, true);
    size_t settled = dictionary_size(&rig);
    for (uint32_t oldest = 0; oldest < 20 * WINDOW; oldest += BATCH) {
        change_names(&rig.value, oldest + WINDOW, oldest + WINDOW + BATCH, 1, true);
        change_names(&rig.value, oldest, oldest + BATCH, 1, false);
        if (collector_level(rig.space.dictionary) == GARBAGE_OVERDUE)
            collect_texts(&rig.space);
        assert_in_range(dictionary_size(&rig), 1, 3 * settled);
        struct shaped_text room;
        uint64_t key =
            dictionary_find(rig.space.dictionary, shaped_text(SHAPE_NAMES, oldest + WINDOW, &room));
        assert_in_range(key - SHORT_TEXT_KEYS, 0, 3 * WINDOW);
    }
    value_rig_finish(&rig);
}

static void removals_give_memory_back(void **state)
{
    (void)state;
    struct value_rig rig;
    value_rig_start(&rig, VALUE_SET);
    change_names(&rig.value, 0, 100000, 1, true);
    size_t full = dictionary_size(&rig);
    for (uint32_t first = 1; first < 10; first++)
        change_names(&rig.value, first, 100000, 10, false);
    assert_int_equal(collector_level(rig.space.dictionary), GARBAGE_OVERDUE);
    collect_texts(&rig.space);
    assert_int_equal(dictionary_stats(rig.space.dictionary).texts.count, 10000);
    assert_in_range(dictionary_size(&rig), 1, full / 3);
    assert_int_equal(collector_level(rig.space.dictionary), GARBAGE_NONE);
    value_rig_finish(&rig);
}

/* As on a full disk. What it leaves is collected later, after a restart too. */
static void a_pass_keeps_to_its_allowance(void **state)
{
    (void)state;
    struct value_rig rig;
    value_rig_start(&rig, VALUE_SET);
    struct value dropped = value_empty(&rig.space, VALUE_SET);
    change_names(&rig.value, 0, 6400, 1, true);
    change_names(&dropped, 6400, 12800, 1, true);
    snapshot_size(&rig.store, rig.space.heap);
    value_destroy(&dropped, NULL);
    collector_begin(rig.space.dictionary, 3000);
    while (collector_step(rig.space.dictionary, 1000)) {
    }
    assert_in_range(heap_dirty_size(rig.space.heap), 1, 4000);
    assert_int_equal(dictionary_stats(rig.space.dictionary).texts.count, 6400);
    assert_int_equal(collector_level(rig.space.dictionary), GARBAGE_SUSPECTED);
    assert_true(collector_ran_short(rig.space.dictionary));

    struct value_space space;
    struct value loaded = value_round_trip(&rig.store, &rig.value, &space);
    assert_int_equal(collector_level(space.dictionary), GARBAGE_SUSPECTED);
    set_add(&loaded, SLICE("while pairs outlive their texts"));
    assert_true(dictionary_find(space.dictionary, SLICE("while pairs outlive their texts")) >=
                SHORT_TEXT_KEYS + 12700);
    collect_texts(&space);
    set_add(&loaded, SLICE("after"));
    assert_int_equal(dictionary_find(space.dictionary, SLICE("after")), SHORT_TEXT_KEYS + 6400);
    value_destroy(&loaded, NULL);
    assert_int_equal(pages_in_use(&space), 0);
    value_space_destroy(&space);
    value_rig_finish(&rig);
}

static void add_tokens(struct value_rig *rig, struct value *set, size_t count, size_t size)
{
    uint8_t token[TEXT_MAX_SIZE];
    for (size_t i = 0; i < count; i++) {
        random_fill(&rig->random, token, size);
        assert_true(set_add(set, slice_of(token, size)));
    }
}

/* A page that has moved is dirty. */
static void the_texts_that_stay_are_moved_only_after_many_have_gone(void **state)
{
    (void)state;
    enum {
        STAYING = 3200,
        SIZE = 200
    };
    struct value_rig rig;
    value_rig_start(&rig, VALUE_SET);
    add_tokens(&rig, &rig.value, STAYING, SIZE);
    for (size_t going = STAYING / 10; going <= STAYING * 3; going *= 30) {
        struct value dropped = value_empty(&rig.space, VALUE_SET);
        add_tokens(&rig, &dropped, going, SIZE);
        snapshot_size(&rig.store, rig.space.heap);
        value_destroy(&dropped, NULL);
        collect_texts(&rig.space);
        assert_int_equal(heap_dirty_size(rig.space.heap) >= (size_t)STAYING * SIZE, going > STAYING);
        assert_int_equal(dictionary_stats(rig.space.dictionary).texts.count, STAYING);
        assert_sound(value_space_check(&rig.space));
        assert_sound(set_class.check(&rig.value));
    }
    value_rig_finish(&rig);
}

static void the_shares_of_all_sets_add_up(void **state)
{
    (void)state;
    struct value_rig rig;
    value_rig_start(&rig, VALUE_SET);
    struct value small = value_empty(&rig.space, VALUE_SET);
    uint8_t long_member[100000] = {0};
    change_names(&rig.value, 0, 9000, 1, true);
    change_names(&small, 0, 1000, 1, true);
    assert_in_range(value_shared_footprint(&small), dictionary_size(&rig) / 10 - 1,
                    dictionary_size(&rig) / 10 + 1);
    set_add(&small, slice_of(long_member, sizeof long_member));
    assert_true(value_shared_footprint(&small) > sizeof long_member);
    assert_in_range(value_shared_footprint(&small) + value_shared_footprint(&rig.value),
                    dictionary_size(&rig) - 4, dictionary_size(&rig));
    value_destroy(&small, NULL);
    value_rig_finish(&rig);
}

/* Returns how many of the sets have left their flat form. */
static size_t paged_among_sets_of_tokens(uint64_t token_count)
{
    enum {
        SET_COUNT = 800
    };
    struct value_rig rig;
    value_rig_start(&rig, VALUE_SET);
    struct value sets[SET_COUNT];
    size_t paged = 0;
    for (size_t i = 0; i < SET_COUNT; i++) {
        for (sets[i] = value_empty(&rig.space, VALUE_SET); set_count(&sets[i]) < 50;) {
            uint8_t token[16];
            struct random seeded = random_seeded(1 + random_below(&rig.random, token_count));
            random_fill(&seeded, token, sizeof token);
            set_add(&sets[i], slice_of(token, sizeof token));
        }
        paged += sets[i].encoding == SET_TABLE;
    }
    for (size_t i = 0; i < SET_COUNT; i++)
        value_destroy(&sets[i], NULL);
    value_rig_finish(&rig);
    return paged;
}

static void small_sets_of_random_tokens_use_it_only_if_they_share_them(void **state)
{
    (void)state;
    assert_in_range(paged_among_sets_of_tokens(UINT64_C(1) << 60), 0, 200);
    assert_in_range(paged_among_sets_of_tokens(500), 400, 800);
}

static void note_name(void *met, struct slice member)
{
    set_add(met, member);
}

static void scans_and_draws_are_fair_while_ids_are_reused(void **state)
{
    (void)state;
    enum {
        STAYING = 300,
        PASSING = 100
    };
    struct value_rig rig;
    value_rig_start(&rig, VALUE_SET);
    uint32_t passing = STAYING;
    for (uint32_t i = 0; i < STAYING; i++) {
        change_names(&rig.value, i, i + 1, 1, true);
        if (i < PASSING)
            change_names(&rig.value, passing + i, passing + i + 1, 1, true);
    }
    struct value met = value_empty(&rig.space, VALUE_SET);
    uint64_t draws[STAYING] = {0};
    uint64_t cursor = 0;
    do {
        cursor = scan_members(&rig.value, cursor, 4, note_name, &met);
        change_names(&rig.value, passing, passing + PASSING, 1, false);
        collect_texts(&rig.space);
        passing += PASSING;
        change_names(&rig.value, passing, passing + PASSING, 1, true);
        for (size_t i = 0; i < 400; i++) {
            struct set_entry entry;
            set_at(&rig.value, random_below(&rig.random, STAYING + PASSING), &entry);
            struct shaped_text room;
            for (uint32_t number = 0; number < STAYING; number++)
                draws[number] += slice_equal(entry.member, shaped_text(SHAPE_NAMES, number, &room));
        }
    } while (cursor);
    assert_evenly_spread(draws, STAYING);
    change_names(&met, 0, STAYING, 1, false);
    value_destroy(&met, NULL);
    value_rig_finish(&rig);
}

static void a_stored_set_with_an_id_that_has_no_text_is_refused(void **state)
{
    (void)state;
    static const uint64_t keys[] = {5, SHORT_TEXT_KEYS + 100, SHORT_TEXT_KEYS + 100000, LONG_TEXT_KEYS + 1};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct value_rig rig;
        value_rig_start(&rig, VALUE_SET);
        change_names(&rig.value, 0, 100, 1, true);
        struct object *object = object_create(rig.space.heap, sizeof *object);
        struct integers ids = integers_empty(rig.space.heap, object->id);
        integers_add(&ids, keys[i]);

        struct value_space space = rig.space;
        value_space_create(&space, heap_round_trip(&rig.store, rig.space.heap));
        assert_true(value_space_adopt(&space));
        struct value set = value_empty(&space, VALUE_SET);
        set.object = set_class.adopt(&space, SET_TABLE, object->id);
        assert_false(set.object && value_space_finish_load(&space));
        value_destroy(&set, NULL);
        value_space_destroy(&space);

        integers_remove(&ids, keys[i]);
        object_free(rig.space.heap, object);
        value_rig_finish(&rig);
    }
}

static void a_page_of_texts_has_its_documented_bytes(void **state)
{
    (void)state;
    struct page_owner owner = {heap_create((struct hash_key){{1, 2}}), OWNER_DICTIONARY};
    struct text_room room;
    struct page *page = text_page_insert(owner, NULL, 130, item_create(owner, SLICE("user:5678"), &room));
    page = text_page_insert(owner, page, 128, item_create(owner, SLICE("user:1234"), &room));
    struct slice golden = SLICE("\5\0\0\0\0\0\0\0"
                                "\2\0\0\0"
                                "\0"
                                "\3\2\x8e:\0"
                                "\x04\xd2\x16\x2e");
    assert_slices_equal(slice_of(page->bytes, page->size), golden);
    assert_true(text_page_valid(page));
    for (size_t size = golden.size; size-- > 0;) {
        page = page_resize(owner.heap, page, size);
        assert_false(text_page_valid(page));
    }
    heap_destroy(owner.heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whatever_is_held_keeps_its_text),
        cmocka_unit_test(churned_tokens_leave_memory_level_and_ids_dense),
        cmocka_unit_test(removals_give_memory_back),
        cmocka_unit_test(a_pass_keeps_to_its_allowance),
        cmocka_unit_test(the_texts_that_stay_are_moved_only_after_many_have_gone),
        cmocka_unit_test(the_shares_of_all_sets_add_up),
        cmocka_unit_test(small_sets_of_random_tokens_use_it_only_if_they_share_them),
        cmocka_unit_test(scans_and_draws_are_fair_while_ids_are_reused),
        cmocka_unit_test(a_stored_set_with_an_id_that_has_no_text_is_refused),
        cmocka_unit_test(a_page_of_texts_has_its_documented_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
