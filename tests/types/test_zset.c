/* Sorted sets against a sorted array, in every encoding. */
#include "base/memory.h"
#include "base/number.h"
#include "structures/scan_cursor.h"
#include "tests/support/heap_round_trip.h"
#include "tests/support/test.h"
#include "tests/types/zset_model.h"
#include "types/zset/zset_algebra.h"
#include "types/zset/zset_internal.h"

#include <math.h>

struct bench {
    struct value_space space;
    struct value zset;
    struct zset_model model;
    struct chunk_store store;
    struct random random;
};

static int setup(void **state)
{
    struct bench *bench = *state = memory_zeroed(1, sizeof *bench);
    bench->random = random_seeded(test_seed());
    bench->space.heap = heap_create((struct hash_key){{test_seed(), 7}});
    bench->space.limits = DEFAULT_ENCODING_LIMITS;
    bench->zset = value_empty(&bench->space, VALUE_ZSET);
    return 0;
}

static int teardown(void **state)
{
    struct bench *bench = *state;
    value_destroy(&bench->zset, NULL);
    size_t leaked = heap_page_count(bench->space.heap);
    heap_destroy(bench->space.heap);
    zset_model_free(&bench->model);
    chunk_store_free(&bench->store);
    memory_free(bench);
    return leaked ? -1 : 0;
}

static void put(struct bench *bench, struct slice member, double score)
{
    assert_int_equal(zset_set(&bench->zset, member, score), zset_model_set(&bench->model, member, score));
}

static void remove_ranks(struct bench *bench, size_t first, size_t count)
{
    zset_remove_ranks(&bench->zset, first, count, NULL);
    zset_model_remove(&bench->model, first, count);
}

static void assert_survives_restart(struct bench *bench)
{
    struct value_space space;
    struct value loaded = value_round_trip(&bench->store, &bench->zset, &space);
    assert_zset_matches(&loaded, &bench->model);
    value_destroy(&loaded, NULL);
    value_space_destroy(&space);
}

static void assert_copies_match(struct bench *bench)
{
    struct value copy = value_copy(&bench->zset, NULL);
    assert_zset_matches(&copy, &bench->model);
    value_destroy(&copy, NULL);
    size_t first = random_below(&bench->random, bench->model.count + 1);
    struct zset_model part = {.entries = bench->model.entries + first,
                              .count = (bench->model.count - first) / 2};
    copy = zset_copy_ranks(&bench->zset, first, part.count, NULL);
    assert_zset_matches(&copy, &part);
    value_destroy(&copy, NULL);
}

static void assert_bounds_match(struct bench *bench, struct slice member, double score, bool equal_scores)
{
    size_t below = 0, up_to = 0, before = 0, through = 0;
    for (size_t i = 0; i < bench->model.count; i++) {
        below += bench->model.entries[i].score < score;
        up_to += bench->model.entries[i].score <= score;
        before += slice_compare(bench->model.entries[i].member, member) < 0;
        through += slice_compare(bench->model.entries[i].member, member) <= 0;
    }
    assert_int_equal(zset_count_below(&bench->zset, score, false), below);
    assert_int_equal(zset_count_below(&bench->zset, score, true), up_to);
    if (equal_scores) {
        assert_int_equal(zset_count_before(&bench->zset, member, false), before);
        assert_int_equal(zset_count_before(&bench->zset, member, true), through);
    }
}

static void random_step(struct bench *bench, const struct zset_shape *shape, bool growing)
{
    uint8_t room[ZSET_MEMBER_ROOM];
    struct slice member = zset_shape_member(shape, &bench->random, room);
    double score = zset_shape_score(shape, &bench->random);
    uint64_t choice = random_below(&bench->random, 100);
    size_t rank = random_below(&bench->random, bench->model.count + 1);
    size_t after = bench->model.count - rank;
    if (choice < (growing ? 85 : 25)) {
        put(bench, member, score);
    } else if (choice < 93 && after > 0) {
        assert_true(zset_remove(&bench->zset, zset_at(&bench->zset, rank, &(struct text_room){0}).member));
        zset_model_remove(&bench->model, rank, 1);
    } else if (choice < 95) {
        size_t count = random_below(&bench->random, growing ? 4 : 150);
        remove_ranks(bench, rank, MIN(count, after));
    } else if (choice < 99) {
        value_prefetch(&bench->zset, &member, 1);
        assert_int_equal(zset_contains(&bench->zset, member),
                         zset_model_find(&bench->model, member) < bench->model.count);
    } else {
        assert_bounds_match(bench, member, score, shape->scores == SCORES_EQUAL);
    }
}

/* Grows the set, shrinks it, and grows it again. */
static void churn(struct bench *bench, struct zset_shape shape, size_t steps)
{
    for (size_t phase = 0; phase < 12; phase++) {
        for (size_t step = 0; step < steps / 12; step++)
            random_step(bench, &shape, phase < 7 || phase > 9);
        assert_zset_matches(&bench->zset, &bench->model);
        if (phase % 2)
            assert_survives_restart(bench);
        if (phase % 4 == 2)
            assert_copies_match(bench);
    }
    remove_ranks(bench, 0, bench->model.count);
    assert_zset_matches(&bench->zset, &bench->model);
    assert_int_equal(heap_page_count(bench->space.heap), 0);
}

static void a_ziplist_matches_the_model(void **state)
{
    struct bench *bench = *state;
    for (enum score_shape scores = 0; scores < SCORE_SHAPE_LIMIT; scores++) {
        churn(bench, (struct zset_shape){.population = 100, .longest = 40, .scores = scores}, 2400);
        assert_null(bench->zset.object);
    }
}

static void a_skiplist_matches_the_model(void **state)
{
    for (enum score_shape scores = 0; scores < SCORE_SHAPE_LIMIT; scores++)
        churn(*state, (struct zset_shape){.population = 5000, .longest = 12, .scores = scores}, 9000);
}

static void ids_and_near_ids_are_in_the_order_of_their_bytes(void **state)
{
    for (enum id_kind ids = 0; ids < ID_KIND_COUNT; ids++) {
        churn(*state, (struct zset_shape){.population = 100, .scores = SCORES_EQUAL, .ids = ids}, 1200);
        churn(*state, (struct zset_shape){.population = 2000, .scores = SCORES_EQUAL, .ids = ids}, 3000);
        churn(*state, (struct zset_shape){.population = 2000, .scores = SCORES_FEW, .ids = ids}, 3000);
    }
}

/* A block that counts in decimals must place any bound as the doubles would. */
static void bounds_beside_decimal_scores_are_exact(void **state)
{
    struct bench *bench = *state;
    uint8_t room[INTEGER_TEXT_SIZE];
    for (size_t round = 0; round < 400; round++) {
        uint8_t decimals = (uint8_t)(round % (MOST_DECIMALS + 1));
        int64_t first = round % 5 ? (int64_t)random_next(&bench->random) >> (15 + round % 47)
                                  : (int64_t)SCALED_LIMIT - 11;
        for (int64_t i = 0; i < 10; i++)
            put(bench, integer_format(i, room),
                (double)(round % 2 ? first + i : -first - i) / scale_factor(decimals));
        assert_zset_matches(&bench->zset, &bench->model);
        for (size_t i = 0; i < bench->model.count; i++) {
            double score = bench->model.entries[i].score;
            const double bounds[] = {
                score, nextafter(score, INFINITY), nextafter(score, -INFINITY), 2 * score, 1e300, -1e300};
            for (size_t k = 0; k < COUNT_OF(bounds); k++)
                assert_bounds_match(bench, SLICE(""), bounds[k], false);
        }
        remove_ranks(bench, 0, bench->model.count);
    }
}

static void long_members_match_the_model(void **state)
{
    churn(*state, (struct zset_shape){.population = 1500, .longest = 250, .scores = SCORES_EQUAL}, 4000);
    churn(*state, (struct zset_shape){.population = 40, .longest = ZSET_MEMBER_ROOM, .scores = SCORES_ANY},
          2000);
}

static void fill(struct value *zset, int64_t from, int64_t to, double sign)
{
    uint8_t room[INTEGER_TEXT_SIZE];
    for (int64_t i = from; i < to; i++)
        zset_set(zset, integer_format(i, room), sign * (double)i);
}

static void the_encoding_follows_the_limits(void **state)
{
    struct bench *bench = *state;
    fill(&bench->zset, 0, 128, 1);
    zset_set(&bench->zset, SLICE("5"), -1);
    assert_string_equal(zset_class.encoding_name(&bench->zset), "ziplist");
    fill(&bench->zset, 128, 129, 1);
    assert_string_equal(zset_class.encoding_name(&bench->zset), "skiplist");

    const uint8_t zeros[ZIPLIST_MAX_INLINE + 1] = {0};
    for (size_t limit = 64; limit <= 6400; limit *= 100) {
        bench->space.limits.zset_ziplist_value = limit;
        value_destroy(&bench->zset, NULL);
        zset_set(&bench->zset, slice_of(zeros, MIN(limit, ZIPLIST_MAX_INLINE)), 1);
        assert_null(bench->zset.object);
        zset_set(&bench->zset, slice_of(zeros, MIN(limit, ZIPLIST_MAX_INLINE) + 1), 1);
        assert_non_null(bench->zset.object);
    }
}

/* The set is large enough for three levels above the leaves. */
static void a_sliding_window_stays_small_and_shrinks(void **state)
{
    enum {
        WINDOW = 70000,
        BYTES_A_MEMBER = 11
    };
    struct bench *bench = *state;
    for (int sign = -1; sign <= 1; sign += 2) {
        fill(&bench->zset, 0, WINDOW, sign);
        for (int64_t next = WINDOW; next < 2 * WINDOW; next += 100) {
            fill(&bench->zset, next, next + 100, sign);
            zset_remove_ranks(&bench->zset, sign > 0 ? 0 : WINDOW, 100, NULL);
        }
        assert_null(zset_class.check(&bench->zset));
        assert_true(zset_score_at(&bench->zset, 0) == (sign > 0 ? WINDOW : 1 - 2 * WINDOW));
        assert_in_range(value_footprint(&bench->zset), WINDOW, WINDOW * BYTES_A_MEMBER);

        for (uint64_t rank = 0; rank < WINDOW / 50; rank++)
            zset_remove_ranks(&bench->zset, rank, 49, NULL);
        assert_null(zset_class.check(&bench->zset));
        assert_in_range(value_footprint(&bench->zset), 1, WINDOW / 50 * 2 * BYTES_A_MEMBER);
        value_destroy(&bench->zset, NULL);
    }
}

static void a_few_long_members_take_little_more_than_their_bytes(void **state)
{
    enum {
        COUNT = 5,
        SIZE = 100
    };
    struct bench *bench = *state;
    for (int i = 0; i < 20 * COUNT; i++)
        put(bench, slice_of((uint8_t[SIZE]){(uint8_t)i}, SIZE), i);
    remove_ranks(bench, 0, bench->model.count - COUNT);
    assert_zset_matches(&bench->zset, &bench->model);
    assert_in_range(value_footprint(&bench->zset), COUNT * SIZE, 5 * COUNT * SIZE / 2);
}

static void a_changed_score_dirties_few_pages(void **state)
{
    struct bench *bench = *state;
    uint8_t room[INTEGER_TEXT_SIZE];
    fill(&bench->zset, 0, 20000, 1);
    assert_true(zset_remove(&bench->zset, integer_format(15000, room)));
    heap_destroy(heap_round_trip(&bench->store, bench->space.heap));
    size_t whole = bench->store.last_snapshot_size;
    zset_set(&bench->zset, integer_format(1000, room), 15000);
    heap_destroy(heap_round_trip(&bench->store, bench->space.heap));
    assert_in_range(bench->store.last_snapshot_size, 1, whole / 50);
}

enum {
    STAYERS = 150000 /* enough for some of their 32-bit hashes to collide */
};

struct visits {
    uint8_t times[STAYERS];
    size_t batch;
};

static void note_visit(void *context, const struct text_batch *members, const double *scores)
{
    (void)scores;
    struct visits *visits = context;
    for (size_t i = 0; i < members->count; i++) {
        int64_t number;
        assert_true(integer_parse(members->texts[i], &number));
        if (number < STAYERS)
            visits->times[number]++;
        visits->batch++;
    }
}

static void a_scan_meets_each_staying_member_once(void **state)
{
    enum {
        COUNT = 300
    };
    struct bench *bench = *state;
    struct visits *visits = memory_zeroed(1, sizeof *visits);
    fill(&bench->zset, 0, STAYERS, 1);
    uint64_t cursor = 0;
    int64_t next = STAYERS;
    do {
        visits->batch = 0;
        cursor = zset_scan(&bench->zset, cursor, COUNT, note_visit, visits);
        assert_in_range(visits->batch, cursor ? COUNT : 0, COUNT + 3);
        fill(&bench->zset, next, next + 200, 1);
        next += 200;
        if (zset_count(&bench->zset) > STAYERS + 50000)
            zset_remove_ranks(&bench->zset, STAYERS, 50000, NULL);
    } while (cursor);
    for (size_t i = 0; i < STAYERS; i++)
        assert_int_equal(visits->times[i], 1);
    memory_free(visits);
}

static void copy_entries(void *context, const struct text_batch *members, const double *scores)
{
    for (size_t i = 0; i < members->count; i++)
        put(context, members->texts[i], scores[i]);
}

/* Such members have hashes from one narrow range, which makes the index's trie fork. */
static void a_set_filled_from_a_scan_stays_small(void **state)
{
    enum {
        TAKEN = 3000,
        BYTES_A_MEMBER = 25
    };
    struct bench *bench = *state;
    struct value source = value_empty(&bench->space, VALUE_ZSET);
    fill(&source, 0, 200000, 1);
    zset_scan(&source, HASH_CURSOR_LIMIT / 3, TAKEN, copy_entries, bench);
    value_destroy(&source, NULL);
    assert_int_not_equal(zset_skiplist(&bench->zset)->index.trie.fork_count, 0);
    assert_in_range(value_footprint(&bench->zset), TAKEN, TAKEN * BYTES_A_MEMBER);
    assert_survives_restart(bench);
    assert_copies_match(bench);
    remove_ranks(bench, 10, bench->model.count - 20);
    assert_zset_matches(&bench->zset, &bench->model);
    assert_in_range(heap_page_count(bench->space.heap), 2, 12);
}

static void a_stale_hint_is_not_believed(void **state)
{
    enum {
        COUNT = 2000
    };
    struct bench *bench = *state;
    heap_claim_hints(bench->space.heap);
    fill(&bench->zset, 0, COUNT, 1);
    uint8_t room[INTEGER_TEXT_SIZE];
    for (int64_t first = 0; first < COUNT - 200;) {
        int64_t hinted = first + (int64_t)random_below(&bench->random, (uint64_t)(COUNT - first));
        struct slice member = integer_format(hinted, room);
        value_prefetch(&bench->zset, &member, 1);
        uint64_t removed = first % 3 ? random_below(&bench->random, 2) : random_below(&bench->random, 30);
        zset_remove_ranks(&bench->zset, 0, removed, NULL);
        first += (int64_t)removed;
        /* Another text may have come to lie in the same place. */
        int64_t sought = hinted - (int64_t)random_below(&bench->random, 2);
        uint64_t rank;
        double score;
        assert_int_equal(zset_rank(&bench->zset, integer_format(sought, room), &rank, &score),
                         sought >= first);
        assert_true(sought < first || (score == (double)sought && rank == (uint64_t)(sought - first)));
    }
}

static void members_with_one_hash_stay_apart(void **state)
{
    enum {
        TRIES = 600000 /* no collision among so many has a chance of e^-41 */
    };
    struct bench *bench = *state;
    uint8_t rooms[2][INTEGER_TEXT_SIZE];
    struct sort_item *hashes = memory_allocate(TRIES * sizeof *hashes);
    for (uint64_t i = 0; i < TRIES; i++)
        hashes[i] =
            (struct sort_item){member_hash(bench->space.heap, integer_format((int64_t)i, rooms[0])), i};
    radix_sort(hashes, TRIES, NULL);
    size_t at = 0;
    while (hashes[at].key != hashes[at + 1].key)
        assert_in_range(++at, 0, TRIES - 2);
    struct slice first = integer_format((int64_t)hashes[at].value, rooms[0]);
    struct slice second = integer_format((int64_t)hashes[at + 1].value, rooms[1]);
    memory_free(hashes);

    bench->space.limits.zset_ziplist_entries = 0;
    put(bench, first, 1);
    assert_false(zset_contains(&bench->zset, second));
    put(bench, second, 2);
    struct visits *visits = memory_zeroed(1, sizeof *visits);
    assert_int_equal(zset_scan(&bench->zset, 0, 1, note_visit, visits), 0);
    assert_int_equal(visits->batch, 2);
    memory_free(visits);
    put(bench, first, 3);
    remove_ranks(bench, 0, 1);
    assert_zset_matches(&bench->zset, &bench->model);
}

static void stored_bytes_are_as_specified(void **state)
{
    struct bench *bench = *state;
    bench->space.heap->hash_key = (struct hash_key){{1, 2}};
    struct zset_draft draft = {0};
    const struct zset_entry entries[] = {{SLICE("a"), 1}, {SLICE("bc"), 1.5}, {SLICE(""), 4}};
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        struct draft_entry entry = {.score = entries[i].score,
                                    .hash = member_hash(bench->space.heap, entries[i].member)};
        struct text_room room;
        draft_set_text(&entry, entries[i].member, &room);
        zset_draft_add(&draft, &entry);
    }
    struct slice block = SLICE("\x03\x00\x01"                             /* count and scale */
                               "\x00\x01\x9a\xff\xff\xff\xff\xff\xff\x7f" /* shift, width and base */
                               "\xa9\x03\xf8"                             /* tags */
                               "\x70\x75\x8e"                             /* distances */
                               "\x01\x01\xff\xfe\x01\x02\x00"             /* a column, its prefix and sizes */
                               "abc");
    bench->zset = zset_draft_build(&draft, &bench->space);
    assert_int_equal(bench->zset.flat.size, block.size);
    assert_memory_equal(bench->zset.flat.data, block.data, block.size);
    value_destroy(&bench->zset, NULL);

    bench->space.limits.zset_ziplist_entries = 0;
    bench->zset = zset_draft_build(&draft, &bench->space);
    zset_draft_free(&draft);
    const struct page *leaf = levels_page(&zset_skiplist(&bench->zset)->levels, 0);
    assert_int_equal(leaf->size, LEAF_HEADER_SIZE + block.size);
    assert_int_equal(load_u32(leaf->bytes), 0);
    assert_memory_equal(leaf->bytes + LEAF_HEADER_SIZE, block.data, block.size);
    struct slice pairs = SLICE("\x00\x00\x00\x00\x03\x00\x20\x05" /* first hash, count, bits and width */
                               "\x00\xa9\x2d\x37\x24"
                               "\x00\xf8\xf8\xb1\x6b"
                               "\x00\x03\x1e\x11\xce");
    const struct page *index = trie_find(&zset_skiplist(&bench->zset)->index.trie, 0)->page;
    assert_int_equal(index->size, pairs.size);
    assert_memory_equal(index->bytes, pairs.data, pairs.size);
}

/* Whatever the validator accepts must be safe to read, and free of NaN. */
static void flip_each_bit(struct bench *bench)
{
    size_t size = bench->zset.flat.size;
    size_t refused = 0;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        uint8_t *bytes = memcpy(memory_allocate(size), bench->zset.flat.data, size);
        assert_false(bit >= 8 && zset_class.flat_valid(ZSET_ZIPLIST, slice_of(bytes, bit / 8)));
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        struct value damaged = {.space = &bench->space, .type = VALUE_ZSET, .flat = slice_of(bytes, size)};
        bool valid = zset_class.flat_valid(ZSET_ZIPLIST, damaged.flat);
        for (uint64_t rank = 0; valid && rank < zset_count(&damaged); rank++) {
            struct text_room room;
            struct zset_entry entry = zset_at(&damaged, rank, &room);
            assert_true(!isnan(entry.score));
            assert_in_range(entry.member.size, 0, TEXT_MAX_SIZE);
        }
        refused += !valid;
        memory_free(bytes);
    }
    assert_in_range(refused, 8 * 9, 8 * size);
}

static void damaged_ziplists_are_refused_or_harmless(void **state)
{
    struct bench *bench = *state;
    fill(&bench->zset, 0, 9, 1.5);
    flip_each_bit(bench);
    zset_set(&bench->zset, SLICE("user:12345"), INFINITY);
    flip_each_bit(bench);
}

/* Start-up does not hash the members, so it takes a set in which some have changed under their index. */
static void members_that_the_index_lacks_are_harmless(void **state)
{
    enum {
        COUNT = 3000,
        STRANGER = 1 << 20 /* what a damaged base adds to a leaf's members */
    };
    struct bench *bench = *state;
    fill(&bench->zset, 0, COUNT, 1);
    const struct levels *levels = &zset_skiplist(&bench->zset)->levels;
    for (uint32_t leaf = 1; leaf < levels->leaf_count; leaf += 2) {
        struct page *page = page_touch(bench->space.heap, levels_page(levels, leaf));
        uint8_t *stored =
            page->bytes + (levels_block(levels, leaf).members.data - page->bytes) + SERIES_FORM_SIZE;
        struct frame frame = frame_load(stored);
        frame.base += STRANGER;
        frame_store(stored, frame);
    }
    struct value_space space;
    struct value loaded = value_round_trip(&bench->store, &bench->zset, &space);
    assert_non_null(zset_class.check(&loaded));
    fill(&loaded, COUNT, 2 * COUNT, 0.25);
    struct visits *visits = memory_zeroed(1, sizeof *visits);
    for (uint64_t left = 2 * COUNT; left > 0; left -= 100) {
        assert_int_equal(zset_count(&loaded), left);
        visits->batch = 0;
        assert_int_equal(zset_scan(&loaded, 0, 2 * COUNT, note_visit, visits), 0);
        assert_in_range(visits->batch, 0, left);
        for (int64_t i = 0; i < COUNT; i += 7) {
            uint8_t room[INTEGER_TEXT_SIZE];
            struct slice member = integer_format(i, room);
            double score = (double)i;
            value_prefetch(&loaded, &member, 1);
            assert_true(!zset_score(&loaded, member, &score) || score == (double)i);
        }
        zset_remove_ranks(&loaded, random_below(&bench->random, left - 99), 100, NULL);
    }
    memory_free(visits);
    value_destroy(&loaded, NULL);
    assert_int_equal(heap_page_count(space.heap), 0);
    value_space_destroy(&space);
}

static void pages_that_do_not_fit_together_are_refused(void **state)
{
    struct bench *bench = *state;
    fill(&bench->zset, 0, 1000, 1);
    const struct levels *levels = &zset_skiplist(&bench->zset)->levels;
    const uint32_t wrong_numbers[] = {1, levels->leaf_count, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(wrong_numbers); i++) {
        store_u32(page_touch(bench->space.heap, levels_page(levels, 0))->bytes, wrong_numbers[i]);
        struct value_space space = {.heap = heap_round_trip(&bench->store, bench->space.heap)};
        assert_null(zset_class.adopt(&space, ZSET_SKIPLIST, bench->zset.object->id));
        heap_destroy(space.heap);
    }
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_ziplist_matches_the_model),
        TEST(a_skiplist_matches_the_model),
        TEST(ids_and_near_ids_are_in_the_order_of_their_bytes),
        TEST(bounds_beside_decimal_scores_are_exact),
        TEST(long_members_match_the_model),
        TEST(the_encoding_follows_the_limits),
        TEST(a_sliding_window_stays_small_and_shrinks),
        TEST(a_few_long_members_take_little_more_than_their_bytes),
        TEST(a_changed_score_dirties_few_pages),
        TEST(a_scan_meets_each_staying_member_once),
        TEST(a_set_filled_from_a_scan_stays_small),
        TEST(a_stale_hint_is_not_believed),
        TEST(members_with_one_hash_stay_apart),
        TEST(stored_bytes_are_as_specified),
        TEST(damaged_ziplists_are_refused_or_harmless),
        TEST(members_that_the_index_lacks_are_harmless),
        TEST(pages_that_do_not_fit_together_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
