/* What the table of keys stores in a shorter form: deadlines, packed strings, and hashes that share their
 * names. */
#include "engine/engine_internal.h"
#include "engine/persistence/loading.h"
#include "heap/heap_snapshot.h"
#include "tests/support/shaped_text.h"
#include "tests/support/workbench.h"
#include "types/hash/hash.h"
#include "types/view.h"

#define RUN(...) workbench_run(&bench, 0, __VA_ARGS__)
#define ADA "*4\r\n$4\r\nname\r\n$3\r\nAda\r\n$3\r\nage\r\n$2\r\n36\r\n"

static struct slice stored_bytes(struct workbench *bench, const char *key)
{
    const struct hashtable_place *place = engine_seek(bench->engine, 0, slice_of_text(key));
    assert_true(place->found);
    return place->value;
}

static bool is_compact(struct workbench *bench, const char *key)
{
    struct entry entry;
    entry_decode(&bench->engine->space, stored_bytes(bench, key), &entry);
    return compact_class_of(&entry.info.value);
}

/* Leaves `h` as the only key, and as the only holder of its names. */
static void open_with_a_shared_hash(struct workbench *bench)
{
    workbench_open(bench);
    for (int i = 0; i < 10; i++)
        workbench_run(bench, 0, "HSET other%d name x age y", i);
    workbench_run(bench, 0, "HSET h name Ada age 36");
    for (int i = 0; i < 10; i++)
        workbench_run(bench, 0, "DEL other%d", i);
    assert_true(is_compact(bench, "h"));
}

static size_t page_count(struct workbench *bench)
{
    workbench_check(bench);
    engine_free_garbage(bench->engine);
    return heap_page_count(bench->engine->space.heap);
}

static void test_golden_entries(void **state)
{
    (void)state;
    struct workbench bench;
    open_with_a_shared_hash(&bench);
    RUN("SET plain abc PXAT %lld", 0xffeeddccbbaaLL);
    RUN("SET packed anna@gmail.com PXAT %lld", 1LL << 48);
    for (int restarts = 0; restarts < 2; restarts++) {
        assert_slices_equal(stored_bytes(&bench, "h"), SLICE("\x1d\1\0\3\xa4"
                                                             "Ada"));
        assert_slices_equal(stored_bytes(&bench, "plain"), SLICE("\x41\xaa\xbb\xcc\xdd\xee\xff"
                                                                 "abc"));
        assert_slices_equal(stored_bytes(&bench, "packed"),
                            SLICE("\x59\0\0\0\0\0\0\0\0\0\0\0\0\1\0\x9c\xd2\x85"));
        assert_string_equal(RUN("PEXPIRETIME packed"), ":281474976710656\r\n");
        workbench_save(&bench);
        workbench_restart(&bench);
    }
    workbench_close(&bench);
}

static void test_the_last_holder_of_names_can_do_anything(void **state)
{
    (void)state;
    static const char *const changes[][3] = {
        {"RENAME h g", "RENAME g h"},
        {"COPY h g", "DEL h", "RENAME g h"},
        {"HSET h name Grace", "HSET h name Ada"},
        {"HSET h city London", "HDEL h city"},
        {"HGETDEL h FIELDS 1 age", "HINCRBY h age 36"},
        {"EXPIRE h 100", "PERSIST h"},
        {"HEXPIRE h 100 FIELDS 1 age", "HPERSIST h FIELDS 1 age"},
        {"SET h x", "DEL h", "HSET h name Ada age 36"},
        {"FLUSHALL", "HSET h name Ada age 36"},
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        struct workbench bench;
        open_with_a_shared_hash(&bench);
        if (i % 2) {
            workbench_save(&bench);
            workbench_restart(&bench);
        }
        for (size_t at = 0; at < COUNT_OF(*changes) && changes[i][at]; at++)
            assert_int_not_equal(*RUN("%s", changes[i][at]), '-');
        assert_string_equal(RUN("HGETALL h"), ADA);
        RUN("DEL h");
        assert_int_equal(page_count(&bench), 0);
        workbench_close(&bench);
    }
}

static void test_a_view_outlives_the_names(void **state)
{
    (void)state;
    struct workbench bench;
    open_with_a_shared_hash(&bench);
    struct value hash;
    assert_int_equal(transaction_read(bench.transaction, SLICE("h"), VALUE_HASH, &hash), STATUS_OK);
    struct view *view = view_take(&hash);
    RUN("DEL h");
    for (int i = 0; i < 10; i++)
        RUN("HSET other%d takes the same number", i);
    struct slice age;
    struct text_room room;
    assert_true(hash_get(view_value(view), SLICE("age"), &age, &room));
    assert_slices_equal(age, SLICE("36"));
    view_release(view, NULL);
    workbench_close(&bench);
}

static void test_hashes_built_a_field_at_a_time_share_and_keep_their_order(void **state)
{
    (void)state;
    struct workbench bench;
    workbench_open(&bench);
    for (int i = 0; i < 100; i++) {
        RUN("HSET k%d %s", i, i % 2 ? "name Ada" : "age 36");
        RUN("HSET k%d %s", i, i % 2 ? "age 36" : "name Ada");
    }
    workbench_save(&bench);
    for (int i = 10; i < 100; i++) {
        assert_true(is_compact(&bench, test_format("k%d", i)));
        assert_string_equal(RUN("HGETALL k%d", i),
                            i % 2 ? ADA : "*4\r\n$3\r\nage\r\n$2\r\n36\r\n$4\r\nname\r\n$3\r\nAda\r\n");
    }
    /* Not even the first hashes, which could now share, are rewritten by a read. */
    RUN("HGETALL k0");
    assert_int_equal(heap_dirty_size(bench.engine->space.heap), 0);
    RUN("FLUSHDB");
    assert_int_equal(page_count(&bench), 0);
    workbench_close(&bench);
}

static void test_a_packed_string_is_a_string(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"APPEND s 1", "GET s", "$11\r\n12345678901\r\n"},
        {"SETRANGE s 1 x", "GET s", "$10\r\n1x34567890\r\n"},
        {"SETBIT s 6 1", "GET s", "$10\r\n3234567890\r\n"},
        {"INCR s", "GET s", "$10\r\n1234567891\r\n"},
        {"INCRBYFLOAT s 0.5", "GET s", "$12\r\n1234567890.5\r\n"},
        {"BITOP OR t s s", "GET t", "$10\r\n1234567890\r\n"},
        {"RENAME s t", "GETRANGE t 2 3", "$2\r\n34\r\n"},
        {"COPY s t", "STRLEN t", ":10\r\n"},
        {"EXPIRE s 100", "GETDEL s", "$10\r\n1234567890\r\n"},
        {"RPUSH l s", "SORT l BY * GET *", "*1\r\n$10\r\n1234567890\r\n"},
        {"SET s <bytes 5000> KEEPTTL", "STRLEN s", ":5000\r\n"},
    };
    struct workbench bench;
    workbench_open(&bench);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        RUN("SET s 1234567890");
        assert_true(is_compact(&bench, "s"));
        assert_int_not_equal(*RUN("%s", cases[i][0]), '-');
        assert_string_equal(RUN("%s", cases[i][1]), cases[i][2]);
        workbench_check(&bench);
    }
    workbench_close(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_golden_entries),
        cmocka_unit_test(test_the_last_holder_of_names_can_do_anything),
        cmocka_unit_test(test_a_view_outlives_the_names),
        cmocka_unit_test(test_hashes_built_a_field_at_a_time_share_and_keep_their_order),
        cmocka_unit_test(test_a_packed_string_is_a_string),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
