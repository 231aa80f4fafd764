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

static void a_loan_waits_for_the_log(void **state)
{
    struct slow_disk disk;
    struct crowd *crowd = *state = crowd_on_slow_disk(&disk);
    fill(crowd->admin);
    slow_disk_hold(&disk);
    post(crowd->clients[1], "SETRANGE file 0 x");
    WAIT_UNTIL(strstr(info_text(crowd->admin, "cmdstat_setrange"), "calls=2,"));
    post(crowd->clients[0], "GET file");
    WAIT_UNTIL(info_integer(crowd->admin, "mem_views") > 0);
    expect_silence(crowd->clients[0], 20);
    slow_disk_release(&disk);
    text[0] = 'x';
    expect_range(crowd->clients[0], 0, SIZE);
}

static void a_loan_outlasts_a_full_copy_from_a_primary(void **state)
{
    struct crowd *crowd = *state;
    fill(crowd->admin);
    ask_without_reading(crowd, 0);
    void *other = NULL;
    crowd_setup(&other);
    struct crowd *primary = other;
    expect(primary->admin, "SET file theirs", "OK");
    expect(crowd->admin, test_format("REPLICAOF 127.0.0.1 %d", primary->node->port), "OK");
    expect(crowd->admin, "RESYNC", "OK");
    WAIT_UNTIL(slice_equal(ask(crowd->admin, "GETRANGE file 0 9")->text, SLICE("theirs")));
    for (int i = 0; i < UNREAD; i++)
        expect_range(crowd->clients[0], 0, SIZE);
    crowd_teardown(&other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        crowd_test(ranges_keep_their_place_in_a_pipeline),
        crowd_test(a_slow_reader_gets_the_string_as_it_was),
        crowd_test(a_loan_counts_against_the_output_limit),
        cmocka_unit_test_teardown(a_loan_waits_for_the_log, crowd_teardown),
        crowd_test(a_loan_outlasts_a_full_copy_from_a_primary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
