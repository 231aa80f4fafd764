/* Long strings, which are sent from their own pages. */
#include "tests/server/crowd.h"

#include "base/random.h"

enum {
    SIZE = 700 * 1000,
    UNREAD = 40, /* replies, which are far more than the kernel holds */
};

static uint8_t text[SIZE];

/* The string has a hole, and a page that is not full. */
static void fill(struct remote *client)
{
    struct random random = random_seeded(test_seed());
    random_fill(&random, text, SIZE);
    memset(text + 10000, 0, 30000);
    const struct slice head[] = {SLICE("SET"), SLICE("file"), slice_of(text, 10000)};
    const struct slice rest[] = {SLICE("SETRANGE"), SLICE("file"), SLICE("40000"),
                                 slice_of(text + 40000, SIZE - 40000)};
    remote_encode(head, COUNT_OF(head), &client->output);
    remote_encode(rest, COUNT_OF(rest), &client->output);
    expect_next(client, "OK");
    expect_next(client, test_format("%d", SIZE));
}

static void expect_range(struct remote *client, size_t offset, size_t size)
{
    assert_true(slice_equal(next_response(client)->text, slice_of(text + offset, size)));
}

/* The last request tells when all have run. */
static void ask_without_reading(struct crowd *crowd, size_t index)
{
    for (int i = 0; i < UNREAD; i++)
        post(crowd->clients[index], "GET file");
    post(crowd->clients[index], "INCR asked");
    WAIT_UNTIL(ask(crowd->admin, "DEL asked")->integer == 1);
}

static void ranges_keep_their_place_in_a_pipeline(void **state)
{
    struct crowd *crowd = *state;
    struct remote *client = crowd->clients[0];
    fill(client);
    struct random random = random_seeded(test_seed());
    size_t offsets[100], sizes[COUNT_OF(offsets)];
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        offsets[i] = random_below(&random, SIZE);
        sizes[i] = 1 + random_below(&random, (SIZE - offsets[i]) / (1 + i % 30) + 1);
        sizes[i] = MIN(sizes[i], SIZE - offsets[i]);
        post(client, test_format("GETRANGE file %zu %zu", offsets[i], offsets[i] + sizes[i] - 1));
        post(client, "CLIENT REPLY SKIP");
        post(client, "GET file");
        post(client, "INCR count");
    }
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        expect_range(client, offsets[i], sizes[i]);
        expect_next(client, test_format("%zu", i + 1));
    }
}

static void a_slow_reader_gets_the_string_as_it_was(void **state)
{
    struct crowd *crowd = *state;
    fill(crowd->admin);
    int64_t used = info_integer(crowd->admin, "used_memory");
    ask_without_reading(crowd, 0);
    ask_without_reading(crowd, 1);
    assert_true(info_integer(crowd->admin, "used_memory") < used + 4 * SIZE);
    assert_true(info_integer(crowd->admin, "mem_clients_normal") > UNREAD * SIZE);

    expect(crowd->admin, "SETRANGE file 20000 changed", test_format("%d", SIZE));
    expect(crowd->admin, "BITOP NOT file file", test_format("%d", SIZE));
    expect(crowd->admin, "SAVE", "OK");
    expect(crowd->admin, "FLUSHALL", "OK");
    assert_in_range(info_integer(crowd->admin, "mem_views"), SIZE / 2, 2 * SIZE);
    for (int i = 0; i < UNREAD; i++)
        expect_range(crowd->clients[0], 0, SIZE);
    crowd_hang_up(crowd, 1);
    WAIT_UNTIL(info_integer(crowd->admin, "mem_views") == 0);
}

static void a_loan_counts_against_the_output_limit(void **state)
{
    struct crowd *crowd = *state;
    fill(crowd->admin);
    expect(crowd->admin, "CONFIG SET client-output-buffer-limit \"normal 2mb 0 0\"", "OK");
    for (int i = 0; i < UNREAD; i++)
        remote_encode((struct slice[]){SLICE("GET"), SLICE("file")}, 2, &crowd->clients[0]->output);
    post(crowd->clients[0], "PING");
    WAIT_UNTIL(info_integer(crowd->admin, "client_output_buffer_limit_disconnections") == 1);
    WAIT_UNTIL(info_integer(crowd->admin, "mem_views") == 0);
}

/* Replies that tell of the string then wait until the disk is released. */
static struct crowd *crowd_with_unsynced_string(struct slow_disk *disk)
{
    struct crowd *crowd = crowd_on_slow_disk(disk);
    fill(crowd->admin);
    slow_disk_hold(disk);
    post(crowd->clients[1], "SETRANGE file 0 x");
    text[0] = 'x';
    WAIT_UNTIL(strstr(info_text(crowd->admin, "cmdstat_setrange"), "calls=2,"));
    return crowd;
}

static void a_loan_waits_for_the_log(void **state)
{
    struct slow_disk disk;
    struct crowd *crowd = *state = crowd_with_unsynced_string(&disk);
    post(crowd->clients[0], "GET file");
    WAIT_UNTIL(info_integer(crowd->admin, "mem_views") > 0);
    expect_silence(crowd->clients[0], 20);
    slow_disk_release(&disk);
    expect_range(crowd->clients[0], 0, SIZE);
}

static void unsent_excerpts_let_go_of_their_string(void **state)
{
    struct slow_disk disk;
    struct crowd *crowd = *state = crowd_with_unsynced_string(&disk);
    const size_t size = SIZE / 10;
    for (size_t i = 0; i < UNREAD; i++)
        post(crowd->clients[0], test_format("GETRANGE file %zu %zu", i, i + size - 1));
    post(crowd->clients[0], "DEL file");
    WAIT_UNTIL(
        response_info_field(ask(crowd->admin, "INFO commandstats"), "cmdstat_del", &(struct slice){0}));
    WAIT_UNTIL(info_integer(crowd->admin, "mem_views") == 0);
    slow_disk_release(&disk);
    for (size_t i = 0; i < UNREAD; i++)
        expect_range(crowd->clients[0], i, size);
}

/* The end of such a loan could free all of it in one step. */
static void a_very_long_string_is_not_lent(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, "SETRANGE file 100000000 x", "100000001");
    crowd_freeze(crowd);
    post(crowd->clients[0], "GETRANGE file 0 99999");
    post(crowd->clients[1], "INFO memory");
    crowd_thaw(crowd);
    struct slice viewed;
    assert_true(response_info_field(next_response(crowd->clients[1]), "mem_views", &viewed));
    assert_true(slice_equal(viewed, SLICE("0")));
}

static void take_a_full_copy(struct crowd *crowd)
{
    void *other = NULL;
    crowd_setup(&other);
    struct crowd *primary = other;
    expect(primary->admin, "SET file theirs", "OK");
    expect(crowd->admin, test_format("REPLICAOF 127.0.0.1 %d", primary->node->port), "OK");
    expect(crowd->admin, "RESYNC", "OK");
    WAIT_UNTIL(slice_equal(ask(crowd->admin, "GETRANGE file 0 9")->text, SLICE("theirs")));
    crowd_teardown(&other);
}

static void a_loan_outlasts_a_full_copy_from_a_primary(void **state)
{
    struct crowd *crowd = *state;
    fill(crowd->admin);
    ask_without_reading(crowd, 0);
    take_a_full_copy(crowd);
    for (int i = 0; i < UNREAD; i++)
        expect_range(crowd->clients[0], 0, SIZE);
}

static void a_full_copy_closes_a_client_whose_loans_do_not_fit_in_memory(void **state)
{
    struct crowd *crowd = *state = crowd_gather(venn_start_short_of_memory("-v 300000", ""));
    fill(crowd->admin);
    for (size_t lent = 0; lent < 400 * MIB; lent += UNREAD * SIZE)
        ask_without_reading(crowd, 0);
    take_a_full_copy(crowd);
    assert_int_equal(info_integer(crowd->admin, "client_output_buffer_limit_disconnections"), 1);
    crowd_teardown(state);
}

static void a_server_stops_cleanly_with_loans_unsent(void **state)
{
    struct crowd *crowd = *state;
    fill(crowd->admin);
    ask_without_reading(crowd, 0);
    node_stop(crowd->node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        crowd_test(ranges_keep_their_place_in_a_pipeline),
        crowd_test(a_slow_reader_gets_the_string_as_it_was),
        crowd_test(a_loan_counts_against_the_output_limit),
        cmocka_unit_test_teardown(a_loan_waits_for_the_log, crowd_teardown),
        cmocka_unit_test_teardown(unsent_excerpts_let_go_of_their_string, crowd_teardown),
        crowd_test(a_very_long_string_is_not_lent),
        crowd_test(a_loan_outlasts_a_full_copy_from_a_primary),
        cmocka_unit_test(a_full_copy_closes_a_client_whose_loans_do_not_fit_in_memory),
        crowd_test(a_server_stops_cleanly_with_loans_unsent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
