#include "structures/hashtable/hashtable.h"

#include "base/memory.h"
#include "tests/support/value_rig.h"

#include <stdio.h>

enum {
    KEYS = 3000,
    ABSENT = -1
};

struct fixture {
    struct heap *heap;
    struct hashtable table;
    struct chunk_store store;
    struct random random;
    enum shape shape;
    unsigned digests_in_four; /* so many of every four keys end in a digest, and so are packed */
    int32_t values[KEYS];     /* the model: the number of each key's value */
};

static struct fixture *start(enum shape shape)
{
    struct fixture *fixture = memory_zeroed(1, sizeof *fixture);
    fixture->random = random_seeded(test_seed());
    fixture->heap = heap_create((struct hash_key){{test_seed(), shape}});
    fixture->table = hashtable_empty(fixture->heap, heap_register(fixture->heap, fixture));
    fixture->shape = shape;
    memset(fixture->values, ABSENT, sizeof fixture->values);
    return fixture;
}

static void finish(struct fixture *fixture)
{
    hashtable_destroy(&fixture->table, NULL);
    assert_int_equal(heap_page_count(fixture->heap), 0);
    heap_destroy(fixture->heap);
    chunk_store_free(&fixture->store);
    memory_free(fixture);
}

static struct slice key_text(const struct fixture *fixture, uint32_t number, struct shaped_text *room)
{
    struct slice text = shaped_text(fixture->shape, number, room);
    if (number % 4 < fixture->digests_in_four && text.size < SHAPED_TEXT_SIZE / 2)
        text.size += (size_t)sprintf((char *)room->bytes + text.size, "/f%039x", number * 2654435761U);
    return slice_of(room->bytes, text.size);
}

static struct slice value_text(const struct fixture *fixture, int32_t number, struct shaped_text *room)
{
    return shaped_text(fixture->shape, (uint32_t)number, room);
}

static bool put_key(struct fixture *fixture, uint32_t number, struct slice value)
{
    struct shaped_text room;
    struct slice key = key_text(fixture, number, &room);
    return hashtable_put(&fixture->table, hashtable_hash(fixture->heap, key), key, value);
}

static bool remove_key(struct fixture *fixture, uint32_t number)
{
    struct shaped_text room;
    struct slice key = key_text(fixture, number, &room);
    return hashtable_remove(&fixture->table, hashtable_hash(fixture->heap, key), key);
}

static void compare(const struct fixture *fixture, const struct hashtable *table)
{
    assert_sound(hashtable_check(table));
    uint64_t count = 0;
    for (uint32_t i = 0; i < KEYS; i++) {
        struct shaped_text room;
        struct slice key = key_text(fixture, i, &room);
        struct slice value;
        hashtable_prefetch_each(&table, &key, hashtable_count(table) > 0);
        bool found = hashtable_find(table, hashtable_hash(table->heap, key), key, &value);
        assert_int_equal(found, fixture->values[i] != ABSENT);
        if (found)
            assert_slices_equal(value, value_text(fixture, fixture->values[i], &room));
        count += found;
    }
    assert_int_equal(hashtable_count(table), count);
    struct hashtable_iterator iterator;
    struct hashtable_entry entry;
    struct hashtable_entry ranked;
    uint64_t rank = 0;
    for (hashtable_iterate(table, 0, &iterator); hashtable_next(&iterator, &entry); rank++) {
        hashtable_at(table, rank, &ranked);
        assert_slices_equal(ranked.key, entry.key);
        assert_slices_equal(ranked.value, entry.value);
    }
    assert_int_equal(rank, count);
}

static void compare_after_restart(struct fixture *fixture)
{
    struct heap *heap = heap_round_trip(&fixture->store, fixture->heap);
    struct hashtable loaded = hashtable_empty(heap, fixture->table.owner);
    assert_true(heap_claim(heap, loaded.owner, &loaded) && hashtable_adopt(&loaded));
    heap_load_finish(heap);
    assert_int_equal(heap_page_count(heap), heap_page_count(fixture->heap));
    compare(fixture, &loaded);
    hashtable_destroy(&loaded, NULL);
    heap_destroy(heap);
}

static void compare_copies(const struct fixture *fixture)
{
    const struct hashtable *table = &fixture->table;
    struct hashtable twin = hashtable_empty(fixture->heap, table->owner);
    hashtable_copy(&twin, table, NULL);
    compare(fixture, &twin);
    hashtable_destroy(&twin, NULL);
}

static void change_at_random(struct fixture *fixture, unsigned put_percent, size_t steps)
{
    for (size_t step = 0; step < steps; step++) {
        uint32_t key = (uint32_t)random_below(&fixture->random, KEYS);
        int32_t *value = &fixture->values[key];
        bool was_absent = *value == ABSENT;
        if (random_below(&fixture->random, 100) < put_percent) {
            struct shaped_text room;
            *value = (int32_t)random_below(&fixture->random, KEYS);
            assert_int_equal(put_key(fixture, key, value_text(fixture, *value, &room)), was_absent);
        } else {
            *value = ABSENT;
            assert_int_equal(remove_key(fixture, key), !was_absent);
        }
    }
}

static void test_matches_a_model(void **state)
{
    (void)state;
    static const struct {
        unsigned put_percent;
        size_t steps;
    } phases[] = {{100, 3}, {90, 4 * KEYS}, {100, 40}, {0, 40}, {50, KEYS}, {2, 5 * KEYS}, {0, 20 * KEYS}};
    for (unsigned variant = 0; variant <= 2 * SHAPE_COUNT; variant++) {
        struct fixture *fixture = start(variant / 2 % SHAPE_COUNT);
        fixture->digests_in_four = variant == 2 * SHAPE_COUNT ? 4 : 3 * (variant % 2);
        for (size_t i = 0; i < COUNT_OF(phases); i++) {
            change_at_random(fixture, phases[i].put_percent, phases[i].steps);
            compare(fixture, &fixture->table);
            compare_after_restart(fixture);
            if (i % 4 == 1)
                compare_copies(fixture);
        }
        finish(fixture);
    }
}

static void count_visit(void *context, const struct hashtable_entry *entry)
{
    ((uint32_t *)context)[load_u32(entry->value.data)]++;
}

static void test_a_scan_meets_each_lasting_key_once(void **state)
{
    (void)state;
    enum {
        BATCH = 10,
        WAVE = 500
    };
    struct fixture *fixture = start(SHAPE_SHORT);
    uint32_t visits[KEYS + 1] = {0};
    uint32_t passing = KEYS;
    for (uint32_t i = 0; i < KEYS; i++)
        put_key(fixture, i, slice_of(&i, sizeof i));
    uint64_t cursor = 0;
    uint32_t extra = 0;
    uint32_t calls = 0;
    do {
        cursor = hashtable_scan(&fixture->table, cursor, BATCH, count_visit, visits);
        bool growing = calls++ / 40 % 2 == 0;
        for (uint32_t i = 0; i < WAVE; i++)
            assert_true(growing ? put_key(fixture, KEYS + extra++, slice_of(&passing, sizeof passing))
                                : remove_key(fixture, KEYS + --extra));
    } while (cursor != 0);
    for (uint32_t i = 0; i < KEYS; i++)
        assert_int_equal(visits[i], 1);
    assert_in_range(KEYS + visits[passing], (calls - 1) * BATCH, (calls + 1) * BATCH);
    finish(fixture);
}

static void test_keys_of_one_hash_stay_together(void **state)
{
    (void)state;
    enum {
        SHARING = 20 /* more than a page holds, with values this long */
    };
    struct fixture *fixture = start(SHAPE_SHORT);
    struct shaped_text room;
    uint8_t value[HASHTABLE_INLINE_VALUE] = {0};
    for (uint32_t i = 0; i < KEYS; i++) {
        store_u32(value, i);
        assert_true(hashtable_put(&fixture->table, (uint32_t)hash_of_cursor(i % (KEYS / SHARING)),
                                  shaped_text(SHAPE_SHORT, i, &room), slice_of(value, sizeof value)));
    }
    uint32_t visits[KEYS] = {0};
    for (uint64_t hash = 0; hash < KEYS / SHARING; hash++)
        assert_int_equal(hashtable_scan(&fixture->table, hash, 1, count_visit, visits),
                         (hash + 1) % (KEYS / SHARING));
    for (uint32_t i = 0; i < KEYS; i++) {
        assert_int_equal(visits[i], 1);
        assert_true(hashtable_remove(&fixture->table, (uint32_t)hash_of_cursor(i % (KEYS / SHARING)),
                                     shaped_text(SHAPE_SHORT, i, &room)));
    }
    assert_int_equal(heap_page_count(fixture->heap), 0);
    finish(fixture);
}

static void test_memory_follows_the_keys_in_any_order(void **state)
{
    (void)state;
    enum {
        NAMES = 40000,
        BYTES_A_NAME = 17
    };
    struct fixture *fixture = start(SHAPE_NAMES);
    for (uint32_t i = 0; i < NAMES; i++)
        put_key(fixture, i * 53623, SLICE(""));
    assert_true(hashtable_footprint(&fixture->table) < NAMES * BYTES_A_NAME);

    struct hashtable narrow = hashtable_empty(fixture->heap, fixture->table.owner);
    struct hashtable_iterator iterator;
    struct hashtable_entry entry;
    hashtable_iterate(&fixture->table, UINT32_MAX / 2, &iterator);
    while (hashtable_count(&narrow) < NAMES / 4 && hashtable_next(&iterator, &entry))
        hashtable_put(&narrow, entry.hash, entry.key, SLICE(""));
    assert_sound(hashtable_check(&narrow));
    assert_true(hashtable_footprint(&narrow) < NAMES / 4 * (BYTES_A_NAME + 1));
    hashtable_destroy(&narrow, NULL);

    struct shaped_text room;
    struct slice sought[] = {shaped_text(SHAPE_NAMES, 0, &room), SLICE("absent")};
    struct hashtable_guesses guesses;
    hashtable_prefetch_keys(&fixture->table, sought, COUNT_OF(sought), &guesses);
    assert_int_equal(guesses.hashes[1], hashtable_hash(fixture->heap, sought[1]));
    struct slice value;
    assert_true(hashtable_find(&fixture->table, hashtable_hash(fixture->heap, sought[0]), sought[0], &value));
    assert_ptr_equal(hashtable_guessed_value(&guesses, 0), value.data);

    for (uint32_t i = NAMES / 50; i < NAMES; i++)
        remove_key(fixture, i * 53623);
    assert_true(hashtable_footprint(&fixture->table) < NAMES / 50 * 2 * BYTES_A_NAME);
    finish(fixture);
}

static void test_a_value_may_be_rewritten_from_itself(void **state)
{
    (void)state;
    struct fixture *fixture = start(SHAPE_NAMES);
    struct hashtable *table = &fixture->table;
    uint32_t hash = hashtable_hash(fixture->heap, SLICE("key"));
    struct buffer expected = {0};
    hashtable_put(table, hash, SLICE("key"), SLICE(""));
    for (size_t step = 0; step < 200; step++) {
        struct hashtable_place place;
        assert_true(hashtable_seek(table, SLICE("key"), &place));
        assert_slices_equal(place.value, buffer_slice(&expected));
        uint64_t head = random_next(&fixture->random);
        if (step < 100) {
            hashtable_store(table, &place, SLICE("key"), place.value, slice_of(&head, sizeof head));
            append_u64(&expected, head);
        } else {
            hashtable_store(table, &place, SLICE("key"), SLICE(""),
                            slice_of(place.value.data + sizeof head, place.value.size - sizeof head));
            buffer_consume(&expected, sizeof head);
        }
        assert_sound(hashtable_check(table));
    }
    buffer_free(&expected);
    finish(fixture);
}

static void test_a_large_value_changes_without_its_page(void **state)
{
    (void)state;
    struct fixture *fixture = start(SHAPE_NAMES);
    uint8_t value[HASHTABLE_INLINE_VALUE + 2] = {0};
    for (uint32_t i = 0; i < KEYS; i++)
        put_key(fixture, i, slice_of(value, sizeof value - 1));
    snapshot_size(&fixture->store, fixture->heap);
    put_key(fixture, 1, slice_of(value, sizeof value));
    assert_in_range(snapshot_size(&fixture->store, fixture->heap), sizeof value, sizeof value + 64);
    size_t shrunk = HASHTABLE_RETURNING_VALUE + 1;
    put_key(fixture, 1, slice_of(value, shrunk));
    assert_in_range(snapshot_size(&fixture->store, fixture->heap), shrunk, shrunk + 64);
    assert_null(hashtable_check(&fixture->table));
    put_key(fixture, 1, slice_of(value, shrunk - 1));
    assert_null(hashtable_check(&fixture->table));
    finish(fixture);
}

/* The only page has these bytes, and no shorter part of them passes for a page. */
static void expect_page(struct fixture *fixture, struct slice golden)
{
    struct page *page = page_tree_lookup(&fixture->table.tree, 0).page;
    assert_slices_equal(slice_of(page->bytes, page->size), golden);
    assert_true(hashtable_page_valid(page));
    for (size_t size = 0; size < golden.size; size++) {
        struct page *cut = page_create(fixture->heap, page->owner, PAGE_HASHTABLE, size);
        memcpy(cut->bytes, golden.data, size);
        assert_false(hashtable_page_valid(cut));
        page_destroy(fixture->heap, cut);
    }
    finish(fixture);
}

static void test_golden_pages(void **state)
{
    (void)state;
    struct fixture *fixture = start(SHAPE_NAMES);
    hashtable_put(&fixture->table, 0x0a0b0c0d, SLICE("user:17"), SLICE(""));
    hashtable_put(&fixture->table, 0x01020304, SLICE("user:42"), SLICE(""));
    expect_page(fixture, SLICE("\3\0\0\0\2\5"
                               "user:\0"
                               "\4\3\2\1\x0d\x0c\x0b\x0a"
                               "\00242\00217"));

    fixture = start(SHAPE_NAMES);
    uint8_t large[HASHTABLE_INLINE_VALUE + 1] = {0};
    hashtable_put(&fixture->table, 1, SLICE("name"), SLICE("Ada"));
    hashtable_put(&fixture->table, 2, SLICE("notes"), slice_of(large, sizeof large));
    hashtable_put(&fixture->table, 3, SLICE("n:00112233-4455-6677-8899-aabbccddeeff"), SLICE("x"));
    expect_page(fixture, SLICE("\0\0\1\0\3\1"
                               "n\0"
                               "\1\0\0\0\2\0\0\0\3\0\0\0"
                               "\7\0\x10\x80\x24\0"
                               "\3ameAda\4otes\x09\0\0\0"
                               "\x93:\x10\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff"
                               "x"));
}

static void test_pages_that_overlap_are_refused(void **state)
{
    (void)state;
    struct fixture *fixture = start(SHAPE_NAMES);
    put_key(fixture, 1, SLICE(""));
    struct hashtable twin = hashtable_empty(fixture->heap, fixture->table.owner);
    hashtable_copy(&twin, &fixture->table, NULL);
    struct heap *heap = heap_round_trip(&fixture->store, fixture->heap);
    struct hashtable loaded = hashtable_empty(heap, twin.owner);
    assert_true(heap_claim(heap, loaded.owner, &loaded));
    assert_false(hashtable_adopt(&loaded));
    assert_int_equal(hashtable_count(&loaded), 0);
    heap_load_finish(heap);
    heap_destroy(heap);
    hashtable_destroy(&twin, NULL);
    finish(fixture);
}

static void test_a_lookup_sees_changes_made_after_its_prefetch(void **state)
{
    (void)state;
    struct fixture *fixture = start(0);
    const struct hashtable *table = &fixture->table;
    heap_claim_hints(fixture->heap);
    put_key(fixture, KEYS, SLICE(""));
    for (uint32_t step = 0; step < 2 * KEYS; step++) {
        struct shaped_text room;
        struct slice key = key_text(fixture, step % KEYS, &room);
        uint32_t hash = hashtable_hash(fixture->heap, key);
        bool adds = step < KEYS;
        hashtable_prefetch_each(&table, &key, 1);
        assert_int_equal(hashtable_find(table, hash, key, NULL), !adds);
        /* The change itself follows the hint. */
        assert_true(adds ? put_key(fixture, step, SLICE("")) : remove_key(fixture, step - KEYS));
        assert_int_equal(hashtable_find(table, hash, key, NULL), adds);
    }
    assert_sound(hashtable_check(table));
    finish(fixture);
}

/* Stores, erases or only looks, and holds what it finds against the model. */
static void seek_and_change(struct fixture *fixture, uint32_t number, struct slice key, bool grows)
{
    struct shaped_text room;
    struct hashtable_place place;
    int32_t *value = &fixture->values[number];
    assert_int_equal(hashtable_seek(&fixture->table, key, &place), *value != ABSENT);
    assert_int_equal(place.hash, hashtable_hash(fixture->heap, key));
    if (place.found)
        assert_slices_equal(place.value, value_text(fixture, *value, &room));
    uint64_t choice = random_below(&fixture->random, 8);
    if (choice < (grows ? 6 : 1)) {
        *value = (int32_t)random_below(&fixture->random, KEYS);
        hashtable_store(&fixture->table, &place, key, SLICE(""), value_text(fixture, *value, &room));
    } else if (choice < 7 && place.found) {
        *value = ABSENT;
        hashtable_erase(&fixture->table, &place);
    }
}

static void test_a_prefetched_batch_is_sought_while_its_pages_and_its_keys_change(void **state)
{
    enum {
        BATCHES = 600
    };
    (void)state;
    for (enum shape shape = 0; shape < SHAPE_COUNT; shape++) {
        struct fixture *fixture = start(shape);
        heap_claim_hints(fixture->heap);
        struct shaped_text *rooms = memory_allocate(PAGE_TREE_BATCH * sizeof *rooms);
        for (unsigned batch = 0; batch < BATCHES; batch++) {
            uint32_t numbers[PAGE_TREE_BATCH];
            struct slice keys[PAGE_TREE_BATCH];
            struct hashtable_guesses guesses;
            for (size_t i = 0; i < PAGE_TREE_BATCH; i++) {
                numbers[i] = (uint32_t)random_below(&fixture->random, KEYS / 4);
                keys[i] = key_text(fixture, numbers[i], &rooms[i]);
            }
            if (hashtable_count(&fixture->table) > 0)
                hashtable_prefetch_keys(&fixture->table, keys, PAGE_TREE_BATCH, &guesses);
            for (size_t i = 0; i < PAGE_TREE_BATCH; i++) {
                /* Now and then another key has come to lie where the prefetched one did. */
                numbers[i] += random_below(&fixture->random, 8) == 0;
                seek_and_change(fixture, numbers[i], key_text(fixture, numbers[i], &rooms[i]),
                                batch / 100 % 2 == 0);
            }
        }
        compare(fixture, &fixture->table);
        memory_free(rooms);
        finish(fixture);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_matches_a_model),
        cmocka_unit_test(test_a_scan_meets_each_lasting_key_once),
        cmocka_unit_test(test_keys_of_one_hash_stay_together),
        cmocka_unit_test(test_memory_follows_the_keys_in_any_order),
        cmocka_unit_test(test_a_value_may_be_rewritten_from_itself),
        cmocka_unit_test(test_a_large_value_changes_without_its_page),
        cmocka_unit_test(test_a_lookup_sees_changes_made_after_its_prefetch),
        cmocka_unit_test(test_a_prefetched_batch_is_sought_while_its_pages_and_its_keys_change),
        cmocka_unit_test(test_golden_pages),
        cmocka_unit_test(test_pages_that_overlap_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
