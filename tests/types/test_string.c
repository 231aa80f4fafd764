/* Strings and bitmaps in both forms, against an array of bytes. */
#include "base/bytes.h"
#include "tests/support/heap_round_trip.h"
#include "tests/support/split_job.h"
#include "tests/support/test.h"
#include "types/string/bitmap.h"

struct trial {
    struct value_space space;
    struct chunk_store store;
    struct value string;
    struct buffer model;
};

static void begin(struct trial *trial, uint64_t seed)
{
    *trial = (struct trial){.space = {heap_create((struct hash_key){{1, 2}}), .random = random_seeded(seed)}};
    trial->string = value_empty(&trial->space, VALUE_STRING);
}

static void end(struct trial *trial)
{
    value_destroy(&trial->string, NULL);
    assert_int_equal(heap_page_count(trial->space.heap), 0);
    heap_destroy(trial->space.heap);
    chunk_store_free(&trial->store);
    buffer_free(&trial->model);
}

static size_t below(struct trial *trial, size_t bound)
{
    return random_below(&trial->space.random, bound);
}

static void assert_holds(const struct value *string, struct slice expected)
{
    struct arena arena = {0};
    assert_null(string_class.check(string));
    assert_true(slice_equal(string_bytes(string, &arena, NULL), expected));
    arena_free(&arena);
}

static void assert_survives_a_restart(struct trial *trial)
{
    struct value_space space;
    struct value loaded = value_round_trip(&trial->store, &trial->string, &space);
    assert_holds(&loaded, buffer_slice(&trial->model));
    value_destroy(&loaded, NULL);
    value_space_destroy(&space);
}

static void write_both(struct trial *trial, size_t offset, struct slice bytes)
{
    string_write(&trial->string, offset, bytes, NULL);
    if (offset + bytes.size > trial->model.size) {
        size_t extra = offset + bytes.size - trial->model.size;
        memset(buffer_extend(&trial->model, extra), 0, extra);
    }
    slice_copy(trial->model.data + offset, bytes);
}

static void write_at_random(struct trial *trial, size_t reach)
{
    uint8_t bytes[3 * STRING_PAGE_SPAN];
    size_t size = 1 + below(trial, below(trial, 4) ? 20 : MIN(reach, sizeof bytes));
    memset(bytes, below(trial, 2) ? 0 : 0xff, size);
    if (below(trial, 2))
        random_fill(&trial->space.random, bytes, size);
    size_t offset = below(trial, reach);
    if (below(trial, 3) == 0)
        offset = offset / STRING_PAGE_SPAN * STRING_PAGE_SPAN + below(trial, 2) * (STRING_PAGE_SPAN - 1);
    write_both(trial, MIN(offset, reach), slice_of(bytes, size));
}

static uint8_t byte_of(struct slice bytes, size_t offset)
{
    return offset < bytes.size ? bytes.data[offset] : 0;
}

static bool bit_of(const struct trial *trial, uint64_t position)
{
    return byte_of(buffer_slice(&trial->model), position / 8) >> (7 - position % 8) & 1;
}

struct bit_count {
    const struct value *string;
    uint64_t first, last;
    uint64_t ones;
};

static void count_bits(struct job *job, void *argument)
{
    struct bit_count *count = argument;
    count->ones = bitmap_count(count->string, count->first, count->last, job);
}

static void check_bit_queries(struct trial *trial)
{
    uint64_t first = below(trial, trial->model.size * 8), last = first + below(trial, 1U << below(trial, 17));
    uint64_t ones = 0;
    int64_t found[2] = {-1, -1};
    for (uint64_t at = last + 1; at-- > first;) {
        ones += bit_of(trial, at);
        found[bit_of(trial, at)] = (int64_t)at;
    }
    assert_int_equal(bitmap_count(&trial->string, first, last, NULL), ones);
    if (last - first > 8 * KIB) {
        struct bit_count split = {&trial->string, first, last, 0};
        run_split_job(WORKERS_FOR(last), 10, count_bits, &split);
        assert_int_equal(split.ones, ones);
    }
    assert_int_equal(bitmap_find(&trial->string, false, first, last, NULL), found[0]);
    assert_int_equal(bitmap_find(&trial->string, true, first, last, NULL), found[1]);
}

/* From the second time on, this is the count that was remembered and kept up. */
static void check_whole_count(struct trial *trial)
{
    uint64_t ones = 0;
    for (size_t i = 0; i < trial->model.size; i++)
        ones += (uint64_t)__builtin_popcount(trial->model.data[i]);
    assert_int_equal(bitmap_count(&trial->string, 0, trial->model.size * 8 - 1, NULL), ones);
}

static void set_a_field(struct trial *trial, size_t reach)
{
    struct bit_field field = {BIT_FIELD_SET, .offset = below(trial, reach * 8), .is_signed = true};
    field.width = 1 + (unsigned)below(trial, 64);
    field.operand = (int64_t)random_next(&trial->space.random);
    bool before = field.offset > 0 && bit_of(trial, field.offset - 1),
         after = bit_of(trial, field.offset + field.width);
    uint64_t old = bit_of(trial, field.offset) ? UINT64_MAX : 0;
    for (unsigned i = 0; i < field.width; i++)
        old = old << 1 | bit_of(trial, field.offset + i);

    struct bit_patch patch;
    if (bitmap_run_field(&trial->string, &field, &patch))
        write_both(trial, patch.offset, slice_of(patch.bytes, patch.size));
    assert_int_equal(field.result, old);
    for (unsigned i = 0; i < field.width; i++)
        assert_int_equal(bit_of(trial, field.offset + i),
                         (uint64_t)field.operand >> (field.width - 1 - i) & 1);
    assert_int_equal(field.offset > 0 && bit_of(trial, field.offset - 1), before);
    assert_int_equal(bit_of(trial, field.offset + field.width), after);
}

static void check_combinations(struct trial *trial)
{
    uint8_t bytes[2 * STRING_PAGE_SPAN];
    struct slice other = slice_of(bytes, below(trial, sizeof bytes)), own = buffer_slice(&trial->model);
    random_fill(&trial->space.random, bytes, other.size);
    struct value sources[] = {value_copy(&trial->string, NULL), value_empty(&trial->space, VALUE_STRING),
                              value_empty(&trial->space, VALUE_STRING)};
    struct slice third = slice_of(bytes + 1, other.size / 2);
    string_assign(&sources[1], other, NULL);
    string_assign(&sources[2], third, NULL);
    for (enum bitmap_operator how = BITMAP_AND; how < BITMAP_OPERATOR_LIMIT; how++) {
        struct buffer expected = {0};
        for (size_t i = 0; i < (how == BITMAP_NOT ? own.size : MAX(own.size, other.size)); i++) {
            unsigned a = byte_of(own, i), b = byte_of(other, i), c = byte_of(third, i);
            unsigned results[] = {a & b & c,    a | b | c,    a ^ b ^ c,   ~a,
                                  a & ~(b | c), ~a & (b | c), a & (b | c), (a ^ b ^ c) & ~(a & b & c)};
            buffer_append_byte(&expected, (uint8_t)results[how]);
        }
        size_t count = how == BITMAP_NOT ? 1 : COUNT_OF(sources);
        struct value result = value_empty(&trial->space, VALUE_STRING);
        bitmap_combine(how, sources, count, &result, NULL);
        assert_holds(&result, buffer_slice(&expected));
        value_destroy(&result, NULL);
        if (sources[0].object) {
            struct value with_result[] = {value_copy(&sources[0], NULL), sources[1], sources[2]};
            bitmap_combine(how, with_result, count, &with_result[0], NULL);
            assert_holds(&with_result[0], buffer_slice(&expected));
            value_destroy(&with_result[0], NULL);
        }
        buffer_free(&expected);
    }
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        value_destroy(&sources[i], NULL);
}

static void many_sources_of_all_lengths_are_combined(void **state)
{
    (void)state;
    struct trial trial;
    begin(&trial, test_seed());
    uint8_t bytes[3 * STRING_PAGE_SPAN];
    struct value sources[20];
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        size_t size = i % 4 ? sizeof bytes - below(&trial, 2 * STRING_PAGE_SPAN) : sizeof bytes;
        random_fill(&trial.space.random, bytes, size);
        sources[i] = value_empty(&trial.space, VALUE_STRING);
        string_assign(&sources[i], slice_of(bytes, size), NULL);
        if (i == 0)
            memset(buffer_extend(&trial.model, size), 0, size);
        for (size_t at = 0; at < size; at++)
            trial.model.data[at] ^= bytes[at];
        struct value result = value_empty(&trial.space, VALUE_STRING);
        bitmap_combine(BITMAP_XOR, sources, i + 1, &result, NULL);
        assert_holds(&result, buffer_slice(&trial.model));
        value_destroy(&result, NULL);
    }
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        value_destroy(&sources[i], NULL);
    end(&trial);
}

static void zeros_in_a_combination_take_no_pages(void **state)
{
    (void)state;
    struct trial trial;
    begin(&trial, test_seed());
    write_both(&trial, 100 * KIB, SLICE("x"));
    write_both(&trial, 50 * KIB, SLICE("y"));
    const enum bitmap_operator keeping[] = {BITMAP_AND, BITMAP_OR, BITMAP_XOR, BITMAP_ONE};
    for (size_t i = 0; i < COUNT_OF(keeping); i++) {
        struct value result = value_empty(&trial.space, VALUE_STRING);
        if (i % 2)
            string_write(&result, 20 * KIB, SLICE("overwritten"), NULL);
        bitmap_combine(keeping[i], &trial.string, 1, &result, NULL);
        assert_holds(&result, buffer_slice(&trial.model));
        assert_int_equal(heap_page_count(trial.space.heap), 4);
        value_destroy(&result, NULL);
    }
    end(&trial);
}

static void follows_the_model(void **state)
{
    (void)state;
    const size_t reaches[] = {30, 2000, STRING_FLAT_MAX, 5 * STRING_PAGE_SPAN, 100 * KIB, 2500 * KIB};
    for (size_t i = 0; i < COUNT_OF(reaches); i++) {
        struct trial trial;
        begin(&trial, test_seed() + i);
        for (size_t step = 1; step <= 200; step++) {
            write_at_random(&trial, reaches[i]);
            set_a_field(&trial, reaches[i]);
            check_bit_queries(&trial);
            if (reaches[i] < MIB)
                check_whole_count(&trial);
            if (step % 10 == 0)
                assert_survives_a_restart(&trial);
        }
        assert_holds(&trial.string, buffer_slice(&trial.model));
        check_combinations(&trial);
        end(&trial);
    }
}

static void a_far_byte_takes_one_page_and_no_more_bytes_than_it_needs(void **state)
{
    (void)state;
    struct trial trial;
    begin(&trial, 1);
    string_write(&trial.string, STRING_MAX_SIZE - STRING_PAGE_SPAN + 2, SLICE("x"), NULL);
    assert_int_equal(heap_page_count(trial.space.heap), 1);
    assert_true(value_footprint(&trial.string) < 16 * KIB);

    struct heap *loaded = heap_round_trip(&trial.store, trial.space.heap);
    assert_true(heap_claim(loaded, trial.string.object->id, &trial));
    const struct page *page = heap_adopt(loaded, trial.string.object->id, PAGE_STRING).pages[0];
    assert_true(slice_equal(slice_of(page->bytes, page->size), SLICE("\xff\xff\1\0\0\0x")));
    heap_load_finish(loaded);
    heap_destroy(loaded);
    end(&trial);
}

static void a_small_change_to_a_large_string_snapshots_one_page(void **state)
{
    (void)state;
    struct trial trial;
    begin(&trial, test_seed());
    random_fill(&trial.space.random, buffer_extend(&trial.model, MIB), MIB);
    string_assign(&trial.string, buffer_slice(&trial.model), NULL);
    assert_survives_a_restart(&trial);
    write_both(&trial, MIB / 2, SLICE("changed"));
    assert_survives_a_restart(&trial);
    assert_true(trial.store.last_snapshot_size < 2 * STRING_PAGE_SPAN);
    end(&trial);
}

static void pages_that_do_not_fit_together_are_refused(void **state)
{
    (void)state;
    struct trial trial;
    begin(&trial, 1);
    uint32_t id = heap_register(trial.space.heap, &trial);
    struct page *pages[2];
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        pages[i] = page_create(trial.space.heap, id, PAGE_STRING, 5);
        slice_copy(pages[i]->bytes, SLICE("\7\0\0\0x"));
    }
    struct value_space loaded = {.heap = heap_round_trip(&trial.store, trial.space.heap)};
    assert_null(string_class.adopt(&loaded, STRING_PAGED, id));
    heap_destroy(loaded.heap);

    store_u32(pages[0]->bytes, STRING_MAX_SIZE / STRING_PAGE_SPAN);
    assert_false(string_page_valid(pages[0]));
    page_destroy(trial.space.heap, pages[0]);
    page_destroy(trial.space.heap, pages[1]);
    end(&trial);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_the_model),
        cmocka_unit_test(many_sources_of_all_lengths_are_combined),
        cmocka_unit_test(zeros_in_a_combination_take_no_pages),
        cmocka_unit_test(a_far_byte_takes_one_page_and_no_more_bytes_than_it_needs),
        cmocka_unit_test(a_small_change_to_a_large_string_snapshots_one_page),
        cmocka_unit_test(pages_that_do_not_fit_together_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
