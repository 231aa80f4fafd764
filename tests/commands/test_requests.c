/* From bytes to a command: the headers of requests, the names in the table, and the work that a handler tells
 * of. */
#include "commands/call.h"
#include "commands/resp.h"
#include "commands/table.h"
#include "tests/support/workbench.h"
#include "tools/harness/phrase.h"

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

/* In the workbench's open transaction. */
static uint64_t work_told_by(struct workbench *bench, const char *line)
{
    struct phrase request = {0};
    phrase_split(&request, line);
    struct call call = {.command = command_table_find(bench->table, request.items, request.count)->command,
                        .args = request.items + 1,
                        .count = request.count - 1,
                        .transaction = bench->transaction,
                        .reply = &(struct reply){.out = &bench->reply, .limit = GIB},
                        .may_become_job = true};
    call.command->run(&call);
    assert_int_not_equal(call.outcome, CALL_WANTS_JOB);
    phrase_free(&request);
    return call.estimated_work;
}

/* The server reads the clock by that, and these have short requests and replies however long they take. */
static void a_search_that_is_no_job_tells_of_its_work(void **state)
{
    (void)state;
    struct workbench bench;
    workbench_open(&bench);
    workbench_run(&bench, 0, "SADD s member");
    workbench_run(&bench, 0, "ZADD z 1 member");
    workbench_run(&bench, 0, "HSET h field value");
    workbench_run(&bench, 0, "RPUSH short a b c");
    workbench_run(&bench, 0, "RPUSH long <names 5000>");
    static const char *const searches[] = {"SSCAN s 0 MATCH *ab", "ZSCAN z 0 MATCH *ab",
                                           "HSCAN h 0 MATCH *ab", "LPOS long absent",
                                           "LREM long 0 absent",  "LINSERT long BEFORE absent new"};
    for (size_t i = 0; i < COUNT_OF(searches); i++)
        assert_true(work_told_by(&bench, searches[i]) >= 5000);
    assert_true(work_told_by(&bench, "SSCAN s 0") < 100);
    assert_true(work_told_by(&bench, "LPOS short absent") < 100);
    assert_true(work_told_by(&bench, "LPOS long absent MAXLEN 3") < 100);
    workbench_commit(&bench);
    workbench_close(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(words_of_every_short_size_are_taken_whole),
                                       cmocka_unit_test(a_header_that_is_nearly_right_is_refused),
                                       cmocka_unit_test(a_name_may_differ_only_in_letter_case),
                                       cmocka_unit_test(a_search_that_is_no_job_tells_of_its_work)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
