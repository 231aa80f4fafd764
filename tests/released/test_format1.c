/* The reader of format 1, on bytes that are written out from its specification. */
#include "base/bytes.h"
#include "base/memory.h"
#include "engine/format1/format1.h"
#include "engine/persistence/loading.h"
#include "tests/support/in_process.h"
#include "tests/support/test.h"

#define ID(byte) byte "\0\0\0"
#define U64(byte) byte "\0\0\0\0\0\0\0"

enum {
    KEYS = 1,
    MEMBER_DEADLINES,
    MASKED,
    ROOT_SIZE = 216,
    AT_TABLES = 24,
};

enum {
    OVERFLOW = 1,
    HASHTABLE,
    INTEGERS,
    LEAF,
    INDEX,
    LIST_PAGE,
    STRING_PAGE,
};

struct old_store {
    struct format1_reader *reader;
    struct engine *engine;
    struct buffer harms;
};

static struct old_store old_store_create(void)
{
    uint8_t root[ROOT_SIZE] = {1, [AT_TABLES] = KEYS, [AT_TABLES + 4] = MEMBER_DEADLINES,
                               [AT_TABLES + 8] = MASKED};
    struct old_store store = {
        .engine = engine_create(&(struct engine_options){.settings = engine_default_settings()})};
    struct error error;
    assert_int_equal(format1_create(slice_of(root, sizeof root), &store.reader, &error), STATUS_OK);
    return store;
}

static void old_store_destroy(struct old_store *store)
{
    format1_destroy(store->reader);
    engine_destroy(store->engine);
    buffer_free(&store->harms);
}

static void add_page(struct old_store *store, uint32_t owner, uint8_t kind, struct slice bytes)
{
    struct buffer chunk = {0};
    append_u32(&chunk, owner);
    append_u32(&chunk, (uint32_t)bytes.size);
    buffer_append_byte(&chunk, kind);
    buffer_append(&chunk, bytes);
    assert_true(format1_add_chunk(store->reader, 1, buffer_slice(&chunk)));
    buffer_free(&chunk);
}

/* On a uniform page of its own. */
static void add_cell(struct old_store *store, uint32_t table, const char *key, struct slice value)
{
    struct buffer page = {0};
    append_u16(&page, 1);
    append_u16(&page, (uint16_t)(1 + strlen(key) + value.size));
    buffer_append(&page, SLICE("\0\3\0\0"
                               "hash"));
    buffer_append_byte(&page, (uint8_t)strlen(key));
    buffer_append(&page, slice_of_text(key));
    buffer_append(&page, value);
    add_page(store, table, HASHTABLE, buffer_slice(&page));
    buffer_free(&page);
}

static void note_harm(void *context, struct slice key, enum format1_harm harm)
{
    static const char *const names[] = {"lost", "partial", "unsure", "deadlines"};
    buffer_printf(context, "[%.*s %s]", (int)key.size, (const char *)key.data, names[harm]);
}

static enum status convert(struct old_store *store, bool salvages)
{
    struct transaction *transaction = transaction_create(store->engine);
    struct format1_observer observer = {.context = &store->harms, .harmed = salvages ? note_harm : NULL};
    struct error error;
    enum status status = format1_convert(store->reader, transaction, observer, &error);
    transaction_destroy(transaction);
    assert_int_equal(engine_check(store->engine, &error), STATUS_OK);
    return status;
}

/* `expected` has the reply's lines, without the sizes of its arrays and strings. */
static void expect_reply(const struct old_store *store, const char *line, const char *expected)
{
    struct command_table *commands = command_table_create(NULL, 0);
    struct transaction *transaction = transaction_create(store->engine);
    struct phrase request = {0};
    struct buffer reply = {0};
    phrase_split(&request, line);
    transaction_begin(transaction, 0, 1);
    assert_true(in_process_run(commands, transaction, &request, &reply));
    buffer_append_byte(&reply, 0);
    const char *found = "";
    char *rest = (char *)reply.data;
    for (const char *word; (word = strtok_r(rest, "\r\n", &rest));)
        if (!strchr("*$", word[0]))
            found = test_format("%s%s%s", found, *found ? " " : "", word);
    assert_string_equal(found, expected);
    buffer_free(&reply);
    phrase_free(&request);
    transaction_destroy(transaction);
    command_table_destroy(commands);
}

static void expect_encoding(const struct old_store *store, const char *key, const char *expected)
{
    struct transaction *transaction = transaction_create(store->engine);
    struct key_info info;
    transaction_begin(transaction, 0, 1);
    assert_true(transaction_find(transaction, slice_of_text(key), &info));
    assert_string_equal(value_class_of(info.value.type)->encoding_name(&info.value), expected);
    transaction_destroy(transaction);
}

#define SORTED_BLOCK                                                                                         \
    "\2\0\0\1"                                                                                               \
    "\0\0\0\0\0\0\xf0\xbf"                                                                                   \
    "tt"                                                                                                     \
    "\1\1"                                                                                                   \
    "\0\0"                                                                                                   \
    "ab" /* both scores are 1 */
#define WHOLE_INDEX(count) ID("\0") count "\0\x20\5"

static void add_shrunk_values(struct old_store *store)
{
    add_cell(store, KEYS, "set", SLICE("\x33" ID("\x10")));
    add_page(store, 0x10, INTEGERS,
             SLICE("\5\0\0\0\0\0\0\x80"
                   "\3\0\3\0\0\0\0\0"
                   "\0\0\0"
                   "\0\1\0"
                   "\x6b\x11\1"));
    add_cell(store, KEYS, "zset", SLICE("\x2c" ID("\x11")));
    add_page(store, 0x11, LEAF, SLICE(ID("\0") SORTED_BLOCK));
    add_page(store, 0x11, INDEX, SLICE(WHOLE_INDEX("\2")));
    add_cell(store, KEYS, "hash", SLICE("\x2d" ID("\x12")));
    add_cell(store, 0x12, "name", SLICE("Ada"));
    add_cell(store, KEYS, "list", SLICE("\x2a" ID("\x13")));
    add_page(store, 0x13, LIST_PAGE, SLICE(U64("\2") U64("\7") ID("\1") ID("\1") "\xff" ID("\x14") "\xff"));
    add_page(store, 0x13, LIST_PAGE, SLICE(U64("\7") U64("\1") ID("\1") ID("\0") "\5first\5"));
    add_page(store, 0x14, OVERFLOW, SLICE("second"));
}

static void a_value_that_has_shrunk_keeps_its_encoding(void **state)
{
    (void)state;
    struct old_store store = old_store_create();
    add_shrunk_values(&store);
    add_cell(&store, KEYS, "packed", SLICE("\x0b\2-2"));
    add_cell(&store, KEYS, "edited",
             SLICE("\x09"
                   "12"));
    assert_int_equal(convert(&store, false), STATUS_OK);
    expect_reply(&store, "SORT set", "5 261 70000");
    expect_reply(&store, "ZRANGE zset 0 -1 WITHSCORES", "a 1 b 1");
    expect_reply(&store, "HGETALL hash", "name Ada");
    expect_reply(&store, "LRANGE list 0 -1", "first second");
    expect_encoding(&store, "set", "hashtable");
    expect_encoding(&store, "packed", "hashtable");
    expect_encoding(&store, "zset", "skiplist");
    expect_encoding(&store, "hash", "hashtable");
    expect_encoding(&store, "list", "quicklist");
    expect_encoding(&store, "edited", "raw");
    old_store_destroy(&store);
}

static void order_holes_deadlines_and_masked_members_are_kept(void **state)
{
    (void)state;
    struct old_store store = old_store_create();
    add_cell(&store, KEYS, "h",
             SLICE("\xc5" U64("\x09") U64("\2") "\3"
                                                "\1z\1"
                                                "1"
                                                "\1a\1"
                                                "2"
                                                "\1m\1"
                                                "3"));
    add_cell(&store, MASKED, "h",
             SLICE("\5\1\1b\1"
                   "4"));
    add_cell(&store, MEMBER_DEADLINES, "h",
             SLICE("\4\2\0\0\1"
                   "\0\0\0\0\0\0\0\xc0"
                   "tt"
                   "\1\1"
                   "\0\0"
                   "ab"));
    add_cell(&store, KEYS, "sparse", SLICE("\x31" ID("\x10")));
    add_page(&store, 0x10, STRING_PAGE,
             SLICE("\xff\xff\1\0"
                   "end"));
    add_page(&store, 0x10, STRING_PAGE, SLICE(ID("\0") "start"));
    size_t used = memory_used();
    assert_int_equal(convert(&store, false), STATUS_OK);
    assert_true(memory_used() < used + 8 * MIB);
    expect_reply(&store, "HGETALL h", "z 1 a 2 m 3 b 4");
    expect_reply(&store, "PEXPIRETIME h", ":9");
    expect_reply(&store, "HPEXPIRETIME h FIELDS 3 a b z", ":2 :2 :-1");
    expect_reply(&store, "STRLEN sparse", ":536866819");
    expect_reply(&store, "GETRANGE sparse 0 4", "start");
    expect_reply(&store, "GETRANGE sparse -3 -1", "end");
    old_store_destroy(&store);
}

static void add_harmed_value(struct old_store *store, size_t which)
{
    if (which == 0) {
        add_cell(store, KEYS, "k", SLICE("\x2c" ID("\x10")));
        add_page(store, 0x10, LEAF, SLICE(ID("\0") SORTED_BLOCK));
        add_page(store, 0x10, INDEX, SLICE(WHOLE_INDEX("\3")));
    } else if (which == 1) {
        add_cell(store, KEYS, "k", SLICE("\x2a" ID("\x10")));
        add_page(store, 0x10, LIST_PAGE, SLICE(U64("\1") U64("\0") ID("\1") ID("\0") "\1a\1"));
        add_page(store, 0x10, LIST_PAGE, SLICE(U64("\3") U64("\2") ID("\1") ID("\0") "\1c\1"));
    } else if (which == 2) {
        add_cell(store, KEYS, "k", SLICE("\x2d" ID("\1")));
    } else {
        add_cell(store, KEYS, "k", SLICE("\x83" U64("\1") "\2\7\0"));
        add_cell(store, MEMBER_DEADLINES, "k", SLICE("\x2c" ID("\x10")));
    }
}

static void what_does_not_fit_is_damage_or_is_reported(void **state)
{
    (void)state;
    static const char *const harms[] = {"[k partial]", "[k lost]", "[k lost]", "[k deadlines]"};
    for (size_t i = 0; i < 2 * COUNT_OF(harms); i++) {
        bool salvages = i % 2;
        struct old_store store = old_store_create();
        add_shrunk_values(&store);
        add_harmed_value(&store, i / 2);
        assert_int_equal(convert(&store, salvages), salvages ? STATUS_OK : STATUS_DAMAGED);
        if (salvages) {
            assert_contains((const char *)store.harms.data, harms[i / 2]);
            assert_contains((const char *)store.harms.data, "[set unsure]");
            expect_reply(&store, "EXISTS set zset hash list", ":4");
        }
        old_store_destroy(&store);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_that_has_shrunk_keeps_its_encoding),
        cmocka_unit_test(order_holes_deadlines_and_masked_members_are_kept),
        cmocka_unit_test(what_does_not_fit_is_damage_or_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
