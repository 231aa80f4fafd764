/* A snapshot is an exact cut, whatever happens to the pages while it runs. Overflow pages stand in for all
 * pages. */
#include "tests/support/heap_round_trip.h"
#include "tests/support/test.h"

enum {
    SLOTS = 600,
    LARGEST = 3000,
    ROUNDS = 60
};

struct model {
    uint32_t ids[SLOTS]; /* 0: none */
    size_t sizes[SLOTS];
    uint8_t fills[SLOTS];
};

static void change_one(struct heap *heap, struct model *model, struct random *random)
{
    uint8_t bytes[LARGEST];
    size_t slot = random_below(random, SLOTS);
    model->sizes[slot] = random_below(random, LARGEST);
    model->fills[slot] = (uint8_t)random_next(random);
    struct slice content = slice_of(memset(bytes, model->fills[slot], sizeof bytes), model->sizes[slot]);
    if (!model->ids[slot]) {
        model->ids[slot] = overflow_create((struct page_owner){heap, 0}, content);
    } else if (random_below(random, 3)) {
        overflow_replace(heap, model->ids[slot], content);
    } else {
        overflow_destroy((struct page_owner){heap, 0}, model->ids[slot]);
        model->ids[slot] = 0;
    }
}

static void adopt_and_compare(struct heap *loaded, const struct model *model)
{
    uint8_t bytes[LARGEST];
    size_t count = 0;
    for (size_t slot = 0; slot < SLOTS; slot++) {
        if (!model->ids[slot])
            continue;
        assert_true(overflow_claim(loaded, model->ids[slot]));
        assert_false(overflow_claim(loaded, model->ids[slot]));
        assert_true(
            slice_equal(overflow_bytes(loaded, model->ids[slot]),
                        slice_of(memset(bytes, model->fills[slot], sizeof bytes), model->sizes[slot])));
        count++;
    }
    assert_int_equal(heap_page_count(loaded), count);
    heap_load_finish(loaded);
}

/* Runs a snapshot to its end beside changes. The ids handed out meanwhile only raise the limit. */
static void snapshot_beside_changes(struct heap *heap, struct chunk_store *store, struct model *model,
                                    struct random *random)
{
    heap_snapshot_begin(heap, chunk_store_sink(store));
    do {
        for (uint64_t i = random_below(random, 20); i > 0; i--)
            change_one(heap, model, random);
    } while (!heap_snapshot_step(heap));
}

static void a_snapshot_is_an_exact_cut(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    struct heap *heap = heap_create((struct hash_key){{1, 2}});
    struct chunk_store store = {0};
    struct model model = {0};
    for (int round = 0; round < ROUNDS; round++) {
        for (uint64_t i = random_below(&random, SLOTS / 2); i > 0; i--)
            change_one(heap, &model, &random);
        while (heap_compact_step(heap, (struct compaction){SIZE_MAX, SIZE_MAX})) {
        }
        struct model at_cut = model;
        size_t first_new = store.count;
        snapshot_beside_changes(heap, &store, &model, &random);
        if (random_below(&random, 4) == 0) {
            for (size_t id = first_new; id < store.count; id++)
                buffer_free(&store.chunks[id]);
            heap_snapshot_end(heap, false);
            continue;
        }
        struct heap *loaded = heap_finish_and_load(&store, heap);
        assert_in_range(heap_sizes(loaded).stored, 0, SLOTS * LARGEST * 2 / 3);
        adopt_and_compare(loaded, &at_cut);
        bool restarts = random_below(&random, 3) == 0;
        heap_destroy(restarts ? heap : loaded);
        if (restarts) {
            heap = loaded;
            model = at_cut;
        }
    }
    heap_destroy(heap);
    chunk_store_free(&store);
}

static void a_chunk_has_its_documented_bytes_and_orphans_are_dropped(void **state)
{
    (void)state;
    struct heap *heap = heap_create((struct hash_key){{1, 2}});
    struct chunk_store store = {0};
    overflow_create((struct page_owner){heap, 0}, SLICE("abc"));
    struct heap *loaded = heap_round_trip(&store, heap);
    assert_true(slice_equal(buffer_slice(&store.chunks[0]), SLICE("\x08\0\0\0\3\0\0\0\1abc")));
    assert_int_equal(heap_page_count(loaded), 1);
    heap_load_finish(loaded);
    assert_int_equal(heap_page_count(loaded), 0);
    assert_int_equal(overflow_create((struct page_owner){loaded, 0}, SLICE("")), FIRST_OBJECT_ID);
    heap_destroy(loaded);
    heap_destroy(heap);
    chunk_store_free(&store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_snapshot_is_an_exact_cut),
        cmocka_unit_test(a_chunk_has_its_documented_bytes_and_orphans_are_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
