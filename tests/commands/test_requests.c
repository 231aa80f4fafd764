/* From bytes to a command: the headers of requests, and the names in the table. */
#include "commands/resp.h"
#include "commands/table.h"
#include "tests/support/workbench.h"

#include <ctype.h>

/* The list has room, as it does from a client's second request on. */
static enum resp_outcome parse(struct slice input, struct words *words)
{
    const struct resp_limits limits = {.word_size = 200};
    struct resp_result result;
    assert_true(resp_split_line(SLICE("a b c d e f g h i"), words));
    words_reset(words);
    return resp_parse(input, &limits, &(struct resp_progress){0}, words, &result);
}

static void words_of_every_short_size_are_taken_whole(void **state)
{
    (void)state;
    struct words words = {0};
    for (int size = 0; size <= 201; size++) {
        struct buffer request = {0};
        buffer_printf(&request, "*3\r\n$1\r\na\r\n$%d\r\n%*s\r\n$2\r\nbc\r\n", size, size, "");
        assert_int_equal(parse(buffer_slice(&request), &words), size <= 200 ? RESP_COMPLETE : RESP_MALFORMED);
        if (size <= 200) {
            assert_int_equal(words.count, 3);
            assert_int_equal(words.items[1].size, size);
            assert_true(slice_equal(words.items[2], SLICE("bc")));
            assert_int_equal(parse(slice_of(request.data, request.size - 1), &words), RESP_INCOMPLETE);
            assert_int_equal(words.count, 0);
        }
        buffer_free(&request);
    }
    words_free(&words);
}

static void a_header_that_is_nearly_right_is_refused(void **state)
{
    (void)state;
    static const char *const requests[] = {
        "*01\r\n$1\r\na\r\n",         "*1\r\n$01\r\na\r\n", "*1\r\n$:\r\n0123456789\r\n",
        "*1\r\n$1/\r\n012345678\r\n", "*1\r\n$1\r\nab\r\n", "*1\r\n$1\n\ra\r\n",
        "*1\r\n*1\r\na\r\n",          "*1\r\n$-1\r\n\r\n",
    };
    struct words words = {0};
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        assert_int_equal(parse(slice_of_text(requests[i]), &words), RESP_MALFORMED);
    words_free(&words);
}

static const struct command_entry *find(const struct command_table *table, const char *name, size_t size)
{
    return command_table_find(table, &(struct slice){(const uint8_t *)name, size}, 1);
}

static void a_name_may_differ_only_in_letter_case(void **state)
{
    (void)state;
    struct command_table *table = command_table_create(NULL, 0);
    for (size_t i = 0; i < command_table_count(table); i++) {
        const struct command_entry *entry = command_table_entry(table, i);
        char name[COMMAND_NAME_SIZE];
        size_t size = strlen(memcpy(name, entry->full_name, sizeof name));
        if (entry->parent)
            continue;
        assert_ptr_equal(find(table, name, size), entry);
        assert_null(find(table, name, size + 1));
        assert_ptr_not_equal(find(table, name, size - 1), entry);
        for (size_t at = 0; at < size; at++) {
            for (int byte = 0; byte <= UINT8_MAX; byte++) {
                name[at] = (char)byte;
                assert_int_equal(find(table, name, size) == entry, tolower(byte) == entry->full_name[at]);
            }
            name[at] = entry->full_name[at];
        }
    }
    command_table_destroy(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(words_of_every_short_size_are_taken_whole),
                                       cmocka_unit_test(a_header_that_is_nearly_right_is_refused),
                                       cmocka_unit_test(a_name_may_differ_only_in_letter_case)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
