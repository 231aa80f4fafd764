/* Other threads read views, and live values that nobody changes, while the data thread goes on. Under
 * ThreadSanitizer this also shows that no read meets anything that the data thread writes. */
#include "tests/support/value_rig.h"
#include "tests/types/view_model.h"
#include "types/view.h"

#include <pthread.h>

enum {
    ROUNDS = 4,
    CHANGES = 400,
    OTHER_OBJECTS = 700, /* in each round, so that the table of objects grows */
};

static const struct model_plan plans[] = {
    {VALUE_STRING, .size = 100000},          {VALUE_LIST, SHAPE_MIXED, .size = 2000},
    {VALUE_SET, SHAPE_MIXED, .size = 4000},  {VALUE_SET, SHAPE_DENSE_INTEGERS, .size = 4000},
    {VALUE_HASH, SHAPE_MIXED, .size = 4000}, {VALUE_ZSET, SHAPE_MIXED, 4000, 50},
};

struct reader_thread {
    pthread_t thread;
    struct value value;
    const struct model *model;
    const char *broken;
};

static void *read_value(void *argument)
{
    struct reader_thread *reader = argument;
    reader->broken = model_compare(reader->model, &reader->value);
    return NULL;
}

/* Changes the value, reads it with prefetching, makes other objects and takes a snapshot. */
static void keep_busy(struct value_rig *rig, struct model *model, bool grows)
{
    struct page_owner nobody = {rig->space.heap, 0};
    for (size_t i = 0; i < OTHER_OBJECTS; i++)
        overflow_create(nobody, SLICE("other"));
    heap_snapshot_begin(rig->space.heap, chunk_store_sink(&rig->store));
    for (size_t i = 0; i < CHANGES; i++) {
        struct view *brief = view_take(&rig->value);
        model_change(model, &rig->value, &rig->random, grows);
        view_release(brief, NULL);
    }
    collect_texts(&rig->space);
    assert_sound(model_compare(model, &rig->value));
    heap_destroy(heap_finish_and_load(&rig->store, rig->space.heap));
}

static void run(struct model_plan plan)
{
    struct value_rig rig;
    value_rig_start(&rig, plan.type);
    heap_claim_hints(rig.space.heap);
    struct model model = model_empty(plan);
    keep_busy(&rig, &model, true);
    for (size_t round = 0; round < ROUNDS; round++) {
        struct model then = model_copy(&model);
        struct value locked = value_copy(&rig.value, NULL);
        struct view *view = view_take(&rig.value);
        struct reader_thread readers[] = {
            {.value = *view_value(view)}, {.value = *view_value(view)}, {.value = locked}};
        struct frozen_space frozen = value_space_freeze(&rig.space);
        for (size_t i = 0; i < COUNT_OF(readers); i++) {
            readers[i].model = &then;
            readers[i].value.space = &frozen.space;
            assert_int_equal(pthread_create(&readers[i].thread, NULL, read_value, &readers[i]), 0);
        }
        keep_busy(&rig, &model, round < ROUNDS / 2);
        if (round + 1 == ROUNDS)
            value_destroy(&rig.value, NULL);
        for (size_t i = 0; i < COUNT_OF(readers); i++)
            pthread_join(readers[i].thread, NULL);
        for (size_t i = 0; i < COUNT_OF(readers); i++)
            assert_sound(readers[i].broken);
        value_space_thaw(&frozen, NULL);
        view_release(view, NULL);
        value_destroy(&locked, NULL);
        model_free(&then);
    }
    assert_int_equal(heap_viewed_size(rig.space.heap), 0);
    assert_int_equal(pages_in_use(&rig.space), (ROUNDS + 1) * OTHER_OBJECTS);
    value_space_destroy(&rig.space);
    chunk_store_free(&rig.store);
    model_free(&model);
}

static void readers_on_other_threads_see_one_moment(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(plans); i++)
        run(plans[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(readers_on_other_threads_see_one_moment)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
