/* The chart of writes, over more time than a test can wait. */
#include "base/time_units.h"
#include "tests/support/test.h"
#include "tools/inspect/report/activity.h"

#define START_US (500000 * US_PER_HOUR)

static void add_change(struct activity *activity, uint8_t op, uint64_t lsn, int64_t time_us)
{
    struct change_kind kind = {.head = "", .repeated = ""};
    struct log_record record = {lsn, .time_us = time_us};
    struct error error;
    assert_int_equal(activity_add(activity, &(struct logged_change){&record, {&kind, .op = op}}, &error),
                     STATUS_OK);
}

static void bars_widen_and_keep_their_counts(void **state)
{
    enum {
        HOURS = 100,
        EACH_HOUR = 360
    };
    (void)state;
    struct activity activity = {.filter = &(struct filter){.type = VALUE_NONE}};
    for (int64_t i = 0; i < (int64_t)HOURS * EACH_HOUR; i++)
        add_change(&activity, i == EACH_HOUR ? OP_FLUSHDB : OP_SADD, (uint64_t)i + 1,
                   START_US + i * US_PER_HOUR / EACH_HOUR + 1);
    assert_int_equal(activity.bar_count, HOURS);
    for (size_t i = 0; i < HOURS; i++) {
        assert_int_equal(activity.bars[i].changes, EACH_HOUR);
        assert_int_equal(activity.bars[i].flush, i == 1);
    }
    struct buffer html = {0};
    activity_draw(&html, &activity);
    buffer_append_byte(&html, '\0');
    assert_contains((const char *)html.data, "a bar for each hour");
    assert_contains((const char *)html.data, "The latest is LSN 361,");
    buffer_free(&html);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(bars_widen_and_keep_their_counts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
