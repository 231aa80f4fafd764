/* The files named *.rdb among the fuzzer's inputs were saved by those servers, and hold what is listed here.
 */
#include "base/bytes.h"
#include "base/memory.h"
#include "rdb/format_internal.h"
#include "rdb/rdb.h"
#include "tests/support/heap_round_trip.h"
#include "tests/support/servers.h"
#include "types/elements.h"
#include "types/string/hyperloglog.h"
#include "types/zset/zset.h"

#include <inttypes.h>
#include <stdlib.h>

#define X70 "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
/* Without a checksum. */
#define FILE_OF(body) SLICE("REDIS0004" body "\xff")

static const char *const servers[] = {"redis-7.0", "redis-8.8", "valkey-9.1"};

static int space_setup(void **state)
{
    struct value_space *space = memory_allocate(sizeof *space);
    *space = (struct value_space){NULL, DEFAULT_ENCODING_LIMITS, .random = random_seeded(1)};
    value_space_create(space, heap_create((struct hash_key){{1, 2}}));
    *state = space;
    return 0;
}

static int space_teardown(void **state)
{
    struct value_space *space = *state;
    assert_int_equal(pages_in_use(space), 0);
    value_space_destroy(space);
    memory_free(space);
    return 0;
}

static struct slice fixture(const char *server)
{
    return test_read(test_format("tests/fuzz/corpus/rdb/%s.rdb", server));
}

struct words {
    const struct rdb_value *contents;
    const char *items[16];
    size_t count;
};

static void add_word(void *context, const struct element *element)
{
    struct words *words = context;
    struct buffer word = {0};
    buffer_append_escaped(&word, element->bytes);
    double deadline_ms;
    if (words->contents->value.type == VALUE_ZSET)
        buffer_printf(&word, "=%g", element->score);
    else if (words->contents->value.type == VALUE_HASH)
        buffer_printf(&word, "=%.*s", (int)element->value.size, element->value.data);
    if (zset_score(&words->contents->field_deadlines, element->bytes, &deadline_ms))
        buffer_printf(&word, "@%.0f", deadline_ms);
    assert_true(words->count < COUNT_OF(words->items));
    words->items[words->count++] = test_format("%s", (const char *)word.data);
    buffer_free(&word);
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void describe_contents(const struct rdb_value *contents, struct buffer *text)
{
    const struct value *value = &contents->value;
    uint64_t estimate;
    if (value->type == VALUE_STRING && hyperloglog_count(value, &estimate) == HYPERLOGLOG_SOUND) {
        buffer_printf(text, "about %" PRIu64, estimate);
        return;
    }
    struct words words = {.contents = contents};
    elements_visit(value, add_word, &words, NULL);
    if (value->type == VALUE_SET || value->type == VALUE_HASH)
        qsort(words.items, words.count, sizeof *words.items, compare_words);
    buffer_printf(text, "%s", value_class_of(value->type)->name);
    for (size_t i = 0; i < words.count; i++)
        buffer_printf(text, " %s", words.items[i]);
}

typedef void item_handler(void *context, const struct rdb_item *item);

static void describe_item(void *text, const struct rdb_item *item)
{
    buffer_printf(text, "[%" PRIu64 " %.*s", item->database, (int)item->key.size,
                  item->key.size ? (const char *)item->key.data : "");
    buffer_printf(text, item->deadline_ms ? "@%" PRId64 ": " : ": ", item->deadline_ms);
    if (item->kind == RDB_KEY)
        describe_contents(&item->contents, text);
    buffer_printf(text, "%s]", item->foreign_type);
}

static enum status read_all(struct value_space *space, struct slice bytes, item_handler *handle,
                            void *context, struct error *error)
{
    FILE *file = fmemopen((void *)bytes.data, bytes.size, "r");
    struct rdb_reader *reader = rdb_reader_create(file, space);
    struct rdb_item item;
    enum status status;
    while ((status = rdb_reader_next(reader, &item, error)) == STATUS_OK && item.kind != RDB_END) {
        if (handle)
            handle(context, &item);
        if (item.kind == RDB_KEY)
            rdb_value_destroy(&item.contents, NULL);
    }
    rdb_reader_destroy(reader);
    fclose(file);
    return status;
}

/* The items, or else the error. */
static const char *describe(struct value_space *space, struct slice bytes)
{
    struct buffer text = {0};
    struct error error;
    enum status status = read_all(space, bytes, describe_item, &text, &error);
    buffer_append_byte(&text, '\0');
    const char *result = test_format("%s", status == STATUS_OK ? (const char *)text.data : error.text);
    buffer_free(&text);
    return result;
}

static void assert_plain_keys(const char *text)
{
    assert_contains(text, "[0 text@4102444800000: string hello]");
    assert_contains(text, "[0 number: string -70000]");
    assert_contains(text, "[0 long: string " X70 "]");
    assert_contains(text, "[0 list: list a 7 -300 70000 5000000000]");
    assert_contains(text, "[0 ints: set -2 1 70000]");
    assert_contains(text, "[0 words: set a b]");
    assert_contains(text, "[0 table: set " X70 "]");
    assert_contains(text, "[0 board: zset b=-inf a=1.5 c=3]");
    assert_contains(text, "[0 tall: zset " X70 "=0.1]");
    assert_contains(text, "[0 record: hash f=v n=1]");
    assert_contains(text, "[0 wide: hash f=" X70 "]");
    assert_contains(text, "[0 visitors: about 3]");
    assert_contains(text, "[3 other: string db]");
}

static void assert_timed_keys(const char *text)
{
    assert_contains(text, "[0 timed: hash a=1@4102444800001 b=2]");
    assert_contains(text, "[0 timed-wide: hash a=" X70 "@4102444800002 b=2 c=3@4102444809000]");
}

static void reads_what_real_servers_saved(void **state)
{
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        const char *text = describe(*state, fixture(servers[i]));
        assert_plain_keys(text);
        assert_contains(text, "[0 stream: stream]");
        assert_contains(text, "[0 : function library]");
    }
    assert_timed_keys(describe(*state, fixture("valkey-9.1")));
    const char *newest = describe(*state, fixture("redis-8.8"));
    assert_timed_keys(newest);
    assert_contains(newest, "[0 array: array]");
    assert_contains(newest, "[0 vectors: module vectorset]");
}

/* "a", 12, -2 in 3 bytes, and 300. */
#define ZIPLIST                                                                                              \
    "\x19"                                                                                                   \
    "\x19\0\0\0\x14\0\0\0\4\0"                                                                               \
    "\0\1a"                                                                                                  \
    "\3\xfd"                                                                                                 \
    "\2\xf0\xfe\xff\xff"                                                                                     \
    "\5\xc0\x2c\1"                                                                                           \
    "\xff"

static void reads_the_encodings_of_old_servers(void **state)
{
    assert_string_equal(describe(*state, FILE_OF("\12\1k" ZIPLIST)), "[0 k: list a 12 -2 300]");
    assert_string_equal(describe(*state, FILE_OF("\16\1k\2" ZIPLIST ZIPLIST)),
                        "[0 k: list a 12 -2 300 a 12 -2 300]");
    assert_string_equal(describe(*state, FILE_OF("\14\1k" ZIPLIST)), "[0 k: zset a=12 -2=300]");
    assert_string_equal(describe(*state, FILE_OF("\15\1k" ZIPLIST)), "[0 k: hash -2=300 a=12]");
    assert_string_equal(describe(*state, FILE_OF("\11\1k\11\1\1f\1\2v..\xff")), "[0 k: hash f=v]");
    assert_string_equal(describe(*state, FILE_OF("\3\1k\2\1m\xff\1n\0032.5")), "[0 k: zset m=-inf n=2.5]");
    assert_string_equal(describe(*state, FILE_OF("\375\2\0\0\0\1\1k\1\1v")), "[0 k@2000: list v]");
    /* An empty collection is passed over, and its deadline with it. */
    assert_string_equal(describe(*state, FILE_OF("\375\2\0\0\0\2\1e\0\0\1k\0")), "[0 k: string]");
}

static void a_far_deadline_of_a_field_is_brought_within_the_limit(void **state)
{
    assert_string_equal(
        describe(*state, SLICE("VALKEY080\26\1k\1\1f\1v\0\0\0\0\0\0\0\1\xff\0\0\0\0\0\0\0\0")),
        "[0 k: hash f=v@70368744177663]");
}

static void names_what_is_wrong_and_where(void **state)
{
    assert_contains(describe(*state, SLICE("not an RDB file")), "this is not an RDB file");
    assert_contains(describe(*state, SLICE("REDIS0016\xff")), "Redis's RDB version 16 is newer than 15");
    assert_contains(describe(*state, SLICE("VALKEY081\xff")), "Valkey's RDB version 81 is newer");
    assert_string_equal(describe(*state, FILE_OF("\2\2k\n\2\1m\1m")),
                        "key 'k\\x0a': at offset 18: a member or field comes twice");
    assert_contains(describe(*state, FILE_OF("\3\1k\1\1m\xfd")), "a score is not a number");
    assert_contains(describe(*state, FILE_OF("\77\1k")), "type or opcode 63 is unknown");
}

static void reads_version_15_as_far_as_it_is_known(void **state)
{
    assert_string_equal(describe(*state, SLICE("REDIS0015\0\1k\1v\xff\0\0\0\0\0\0\0\0")), "[0 k: string v]");
    assert_contains(describe(*state, SLICE("REDIS0015\0\1k\1v\35\1j\xff")),
                    "key 'j': at offset 14: type or opcode 29 is unknown");
    /* What follows an unknown opcode need not read as a key. */
    assert_contains(describe(*state, SLICE("REDIS0015\xf2\xff\xff")),
                    "at offset 9: type or opcode 242 is unknown");
    assert_contains(describe(*state, SLICE("REDIS0015\40\xff\xff")),
                    "at offset 9: type or opcode 32 is unknown");

    for (uint16_t version = 15; version <= 16; version++) {
        struct buffer payload = {0};
        buffer_append(&payload, SLICE("\0\1v"));
        append_u16(&payload, version);
        append_u64(&payload, rdb_checksum(0, buffer_slice(&payload)));
        assert_int_equal(rdb_payload_intact(buffer_slice(&payload), NULL), version == 15);
        buffer_free(&payload);
    }
}

static void a_declared_length_allocates_nothing(void **state)
{
    const struct slice files[] = {
        SLICE("REDIS0004\0\1k\x80\x1f\0\0\0"),
        FILE_OF("\0\1k\xc3\2\x80\x1f\0\0\0\0x"),
        FILE_OF("\2\1k\x81\x7f\0\0\0\0\0\0\0\1m"),
        FILE_OF("\17\1k\x81\x7f\0\0\0\0\0\0\0"),
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        size_t before = memory_used();
        FILE *file = fmemopen((void *)files[i].data, files[i].size, "r");
        struct rdb_reader *reader = rdb_reader_create(file, *state);
        struct rdb_item item;
        struct error error;
        assert_int_equal(rdb_reader_next(reader, &item, &error), STATUS_DAMAGED);
        assert_true(memory_used() < before + MIB);
        rdb_reader_destroy(reader);
        fclose(file);
    }
}

static void refuses_any_cut_or_flipped_bit(void **state)
{
    struct random random = random_seeded(test_seed());
    struct error error;
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        struct buffer file = {0};
        buffer_append(&file, fixture(servers[i]));
        for (size_t at = RDB_HEADER_SIZE; at < file.size; at++) {
            assert_int_equal(read_all(*state, slice_of(file.data, at), NULL, NULL, &error), STATUS_DAMAGED);
            uint8_t bit = (uint8_t)(1U << random_below(&random, 8));
            file.data[at] ^= bit;
            assert_int_equal(read_all(*state, buffer_slice(&file), NULL, NULL, &error), STATUS_DAMAGED);
            file.data[at] ^= bit;
        }
        buffer_free(&file);
    }
}

struct copying {
    struct rdb_writer *writer;
    size_t refused;
};

static void copy_item(void *context, const struct rdb_item *item)
{
    struct copying *copying = context;
    struct error error;
    if (item->kind == RDB_KEY)
        copying->refused += rdb_writer_add(copying->writer, (unsigned)item->database, item->key,
                                           item->deadline_ms, &item->contents, &error) == STATUS_INVALID;
}

/* Returns how many keys the target could not take. */
static size_t rewrite(struct value_space *space, enum rdb_target target, const char *path,
                      enum status outcome)
{
    FILE *file = fopen(path, "w");
    struct copying copying = {.writer = rdb_writer_create(file, target)};
    struct error error;
    assert_int_equal(read_all(space, fixture("redis-8.8"), copy_item, &copying, &error), STATUS_OK);
    assert_int_equal(rdb_writer_finish(copying.writer, &error), outcome);
    rdb_writer_destroy(copying.writer);
    fclose(file);
    return copying.refused;
}

static void writes_for_each_target(void **state)
{
    for (enum rdb_target target = RDB_FOR_ANY; target <= RDB_FOR_VALKEY_9; target++) {
        const char *path = test_file("dump.rdb", SLICE(""));
        assert_int_equal(rewrite(*state, target, path, STATUS_OK), target == RDB_FOR_ANY ? 2 : 0);
        assert_plain_keys(describe(*state, test_read(path)));
        if (target != RDB_FOR_ANY)
            assert_timed_keys(describe(*state, test_read(path)));
    }
    rewrite(*state, RDB_FOR_ANY, "/dev/full", STATUS_NO_SPACE);
}

static void redis_loads_what_is_written(void **state)
{
    struct instance *redis = redis_start("");
    node_stop(redis);
    rewrite(*state, RDB_FOR_ANY, test_format("%s/dump.rdb", redis->directory), STATUS_OK);
    node_start(redis);
    struct remote *client = node_connect(redis);
    expect(client, "DBSIZE", "12");
    expect(client, "PEXPIRETIME text", "4102444800000");
    expect(client, "LRANGE list 0 -1", "[a, '7', '-300', '70000', '5000000000']");
    expect(client, "ZRANGE board 0 -1 WITHSCORES", "[b, '-inf', a, '1.5', c, '3']");
    expect(client, "HGET wide f", X70);
    expect(client, "PFCOUNT visitors", "3");
    remote_close(client);
    node_finish(redis);
}

static void the_checksum_is_crc64_jones(void **state)
{
    (void)state;
    assert_int_equal(rdb_checksum(0, SLICE("123456789")), 0xe9c6d914c4b8d9ca);
    assert_int_equal(rdb_checksum(rdb_checksum(0, SLICE("1234")), SLICE("56789")), 0xe9c6d914c4b8d9ca);

    uint8_t bytes[200];
    struct random random = random_seeded(test_seed());
    random_fill(&random, bytes, sizeof bytes);
    uint64_t start = random_next(&random), byte_by_byte = start;
    for (size_t size = 1; size <= sizeof bytes; size++) {
        byte_by_byte = rdb_checksum(byte_by_byte, slice_of(bytes + size - 1, 1));
        assert_int_equal(rdb_checksum(start, slice_of(bytes, size)), byte_by_byte);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_real_servers_saved),
        cmocka_unit_test(reads_the_encodings_of_old_servers),
        cmocka_unit_test(a_far_deadline_of_a_field_is_brought_within_the_limit),
        cmocka_unit_test(names_what_is_wrong_and_where),
        cmocka_unit_test(reads_version_15_as_far_as_it_is_known),
        cmocka_unit_test(a_declared_length_allocates_nothing),
        cmocka_unit_test(refuses_any_cut_or_flipped_bit),
        cmocka_unit_test(writes_for_each_target),
        cmocka_unit_test(redis_loads_what_is_written),
        cmocka_unit_test(the_checksum_is_crc64_jones),
    };
    return cmocka_run_group_tests(tests, space_setup, space_teardown);
}
