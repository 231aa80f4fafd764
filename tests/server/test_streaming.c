/* Long replies, which are made from a view as the client reads them. */
#include "tests/server/crowd.h"

#include <sys/resource.h>

#define FILL "EVAL \"for i = 1, %d do redis.call('rpush', 'list', ARGV[1]) end\" 0 <bytes 100000>"

enum {
    ELEMENTS = 400, /* 40 MB, far more than the kernel holds */
    ELEMENTS_A_FILL = 20,
    LITTLE = 8 * 1024 * 1024,
};

static int fill_setup(void **state)
{
    crowd_setup(state);
    struct crowd *crowd = *state;
    for (int i = 0; i < ELEMENTS; i += ELEMENTS_A_FILL)
        expect(crowd->admin, test_format(FILL, ELEMENTS_A_FILL), "null");
    return 0;
}

#define stream_test(function) cmocka_unit_test_setup_teardown(function, fill_setup, crowd_teardown)

static void await_standing_by(struct crowd *crowd, int count)
{
    WAIT_UNTIL(info_integer(crowd->admin, "jobs_standing_by") == count &&
               info_integer(crowd->admin, "running_jobs") == count);
}

static void expect_whole(struct remote *client)
{
    const struct response *reply = next_response(client);
    assert_int_equal(reply->count, ELEMENTS);
    for (size_t i = 0; i < ELEMENTS; i++)
        assert_int_equal(reply->items[i].text.size, 100000);
}

static void slow_readers_take_little_memory_and_no_place(void **state)
{
    struct crowd *crowd = *state;
    for (size_t i = 0; i < CROWD_SIZE; i++)
        post(crowd->clients[i], "LRANGE list 0 -1");
    await_standing_by(crowd, CROWD_SIZE);
    assert_in_range(info_integer(crowd->admin, "mem_clients_normal"), 0, CROWD_SIZE * LITTLE);
    expect(crowd->admin, "COPY list other", "1");
    expect(crowd->admin, "LSET list -1 short", "OK");
    expect(crowd->admin, "DEL list", "1");
    expect(crowd->admin, "SAVE", "OK");
    assert_in_range(info_integer(crowd->admin, "mem_views"), ELEMENTS * 100000, 2 * ELEMENTS * 100000);
    expect_whole(crowd->clients[0]);
    for (size_t i = 1; i < CROWD_SIZE; i++)
        crowd_hang_up(crowd, i);
    await_standing_by(crowd, 0);
    assert_int_equal(info_integer(crowd->admin, "mem_views"), 0);
}

static void slow_readers_of_a_union_take_little_memory(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, "CONFIG SET worker-threads 2", "OK");
    for (int batch = 0; batch < 9; batch++)
        expect(crowd->admin,
               test_format("EVAL \"for i = 1, 1e4 do redis.call('sadd', 's' .. i %% 2, "
                           "('0'):rep(160) .. string.format('%%060d', i + %de4)) end\" 0",
                           batch),
               "null");
    int64_t before = info_integer(crowd->admin, "used_memory");
    for (size_t i = 0; i < CROWD_SIZE; i++)
        post(crowd->clients[i], "SUNION s0 s1");
    await_standing_by(crowd, CROWD_SIZE);
    assert_in_range(info_integer(crowd->admin, "used_memory"), 0, before + CROWD_SIZE * LITTLE);
}

/* No limit on clients would see that memory, as it does a reply. */
static void working_memory_is_not_kept_for_a_slow_reader(void **state)
{
    struct crowd *crowd = *state;
    for (int batch = 0; batch < 20; batch++)
        expect(
            crowd->admin,
            test_format("EVAL \"for i = 1, 1e4 do redis.call('sadd', 's', string.format('%%090d', i + %de4)) "
                        "end\" 0",
                        batch),
            "null");
    const char *const lines[] = {"ZUNION 1 s", "SORT s ALPHA", "SRANDMEMBER s 190000"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        post(crowd->clients[i], lines[i]);
        WAIT_UNTIL(info_integer(crowd->admin, "mem_clients_normal") > LITTLE);
        await_standing_by(crowd, 0);
        assert_in_range(next_response(crowd->clients[i])->count, 190000, 200000);
        WAIT_UNTIL(info_integer(crowd->admin, "mem_clients_normal") < LITTLE);
    }
}

static void views_keep_only_so_much_alive(void **state)
{
    struct crowd *crowd = *state;
    expect(crowd->admin, "COPY list other", "1");
    post(crowd->clients[0], "LRANGE list 0 -1");
    await_standing_by(crowd, 1);
    post(crowd->clients[1], "LRANGE other 0 -1");
    await_standing_by(crowd, 2);
    expect(crowd->admin, "DEL list other", "2");
    WAIT_UNTIL(info_integer(crowd->admin, "running_jobs") < 2);
    assert_in_range(info_integer(crowd->admin, "mem_views"), 0, 64 * MIB);
    expect_whole(crowd->clients[0]);
    expect_whole(crowd->clients[1]);
}

static void a_client_may_send_all_before_it_reads(void **state)
{
    struct crowd *crowd = *state;
    post(crowd->clients[0], "LRANGE list 0 -1");
    await_standing_by(crowd, 1);
    post(crowd->clients[0], "SET long <bytes 30000000>");
    expect_whole(crowd->clients[0]);
    expect_next(crowd->clients[0], "OK");

    post_bytes(crowd->clients[1], SLICE("LRANGE list 0 -1\r\nSET after 1\r\n"));
    expect_eventually(crowd->admin, "EXISTS after", "1");
    expect_whole(crowd->clients[1]);
}

static void a_reader_that_never_reads_times_out(void **state)
{
    struct crowd *crowd = *state;
    post(crowd->clients[0], "LRANGE list 0 -1");
    await_standing_by(crowd, 1);
    /* A subscriber never times out, however long this process stalls. */
    expect(crowd->admin, "HELLO 3", "*");
    expect(crowd->admin, "SUBSCRIBE news", "*");
    expect(crowd->admin, "CONFIG SET timeout 1", "OK");
    await_standing_by(crowd, 0);
}

/* It runs first, as the system tells only of the largest of all the children that have ended. */
static void a_stop_makes_no_more_of_slow_readers_replies(void **state)
{
    struct crowd *crowd = *state;
    for (size_t i = 0; i < CROWD_SIZE; i++)
        post(crowd->clients[i], "LRANGE list 0 -1");
    await_standing_by(crowd, CROWD_SIZE);
    int64_t resident = info_integer(crowd->admin, "used_memory_rss");
    node_stop(crowd->node);
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_CHILDREN, &usage), 0);
    assert_in_range(usage.ru_maxrss * 1024, 1, resident + CROWD_SIZE * ELEMENTS * 100000 / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        stream_test(a_stop_makes_no_more_of_slow_readers_replies),
        stream_test(slow_readers_take_little_memory_and_no_place),
        crowd_test(slow_readers_of_a_union_take_little_memory),
        crowd_test(working_memory_is_not_kept_for_a_slow_reader),
        stream_test(views_keep_only_so_much_alive),
        stream_test(a_client_may_send_all_before_it_reads),
        stream_test(a_reader_that_never_reads_times_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
