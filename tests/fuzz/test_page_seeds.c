/* The fuzzer of pages starts from snapshots of the data that the inputs of the fuzzer of records make. A
 * change of a page's layout makes them useless, so this test notices it. VENN_WRITE_SEEDS=1 writes them anew.
 */
#include "engine/engine_internal.h"
#include "tests/fuzz/exercise.h"
#include "tests/support/heap_round_trip.h"
#include "tests/support/test.h"
#include "types/zset/zset.h"

#include <glob.h>
#include <stdio.h>

static void append_pages(struct engine *engine, struct buffer *pages)
{
    struct chunk_store store = {0};
    heap_destroy(heap_round_trip(&store, engine->space.heap));
    for (size_t i = 0; i < store.count; i++)
        buffer_append(pages, buffer_slice(&store.chunks[i]));
    chunk_store_free(&store);
}

static enum status load_and_check(struct slice pages)
{
    struct engine *engine = exercise_create_engine();
    struct error error;
    enum status status = exercise_load_pages(engine, pages);
    if (status == STATUS_OK && engine_check(engine, &error) != STATUS_OK)
        FAIL("%s", error.text);
    engine_destroy(engine);
    return status;
}

static void write_seed(const char *records_path, const char *path)
{
    struct engine *engine = exercise_create_engine();
    struct buffer pages = {0};
    assert_true(exercise_replay(engine, test_read(records_path)));
    append_pages(engine, &pages);
    FILE *file = fopen(path, "w");
    assert_true(file && fwrite(pages.data, pages.size, 1, file) == 1 && fclose(file) == 0);
    buffer_free(&pages);
    engine_destroy(engine);
}

static void the_seeds_have_today_s_layouts(void **state)
{
    (void)state;
    glob_t inputs;
    assert_int_equal(glob("tests/fuzz/corpus/pages/seed-*", 0, NULL, &inputs), 0);
    for (size_t i = 0; i < inputs.gl_pathc; i++) {
        const char *path = inputs.gl_pathv[i];
        if (test_setting("VENN_WRITE_SEEDS", 0))
            write_seed(test_format("tests/fuzz/corpus/records/%s", strstr(path, "seed-") + strlen("seed-")),
                       path);
        if (load_and_check(test_read(path)) != STATUS_OK)
            FAIL("%s does not load: run this test with VENN_WRITE_SEEDS=1", path);
    }
    globfree(&inputs);
}

static void a_member_deadline_that_cannot_be_is_refused(void **state)
{
    (void)state;
    static const double deadlines[] = {0, -5, 1000.5, 1e300};
    for (size_t i = 0; i < COUNT_OF(deadlines); i++) {
        struct engine *engine = exercise_create_engine();
        struct value companion = value_empty(&engine->space, VALUE_ZSET);
        zset_set(&companion, SLICE("member"), deadlines[i]);
        database_set_side_value(engine->databases[0], TABLE_MEMBER_DEADLINES, SLICE("key"), &companion);
        struct buffer pages = {0};
        append_pages(engine, &pages);
        assert_int_equal(load_and_check(buffer_slice(&pages)), STATUS_DAMAGED);
        buffer_free(&pages);
        value_destroy(&companion, NULL);
        engine_destroy(engine);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_seeds_have_today_s_layouts),
        cmocka_unit_test(a_member_deadline_that_cannot_be_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
