/* The stream's bytes, the judging of timelines, and a replica whose stream is damaged or cut on the way. */
#include "base/random.h"
#include "engine/replica/role.h"
#include "server/replication/stream/protocol.h"
#include "tests/replication/group.h"

#include "storage/common/control.h"
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

static const char *hex_of(struct buffer *bytes)
{
    struct buffer text = {0};
    for (size_t i = 0; i < bytes->size; i++)
        buffer_printf(&text, "%02x", bytes->data[i]);
    const char *kept = test_format("%s", (const char *)text.data);
    buffer_free(&text);
    buffer_free(bytes);
    return kept;
}

static const char *hex_of_frame(struct stream_frame frame)
{
    struct buffer bytes = {0};
    frame_append(&bytes, &frame);
    return hex_of(&bytes);
}

static void formats_are_as_specified(void **state)
{
    (void)state;
    struct role role = {{"h", 6379}, 1, 2, true, false, .timeline_history = {{{0xbb, 4, 2}}, 1}};
    struct buffer note = {0};
    role_encode(&role, &note);
    assert_string_equal(hex_of(&note), "01000000"
                                       "0100000000000000"
                                       "0200000000000000"
                                       "01"
                                       "eb18"
                                       "0168"
                                       "01bb00000000000000040000000000000002000000");
    assert_string_equal(hex_of_frame((struct stream_frame){FRAME_LOG, .run = {{2, 3}, 1, SLICE("x")}}),
                        "1900000004000000dc0ca224f9c6bd9c"
                        "01000000000000000200000000000000030000000000000078");
    assert_string_equal(
        hex_of_frame((struct stream_frame){FRAME_STANDING, .standing = {7, false, .strict = true}}),
        "0900000005000000ad077a116139d8fc"
        "070000000000000002");
}

static const char *body_of(struct stream_frame frame)
{
    return hex_of_frame(frame) + 2 * FRAME_HEADER_SIZE;
}

#define GROUP_BYTES                                                                                          \
    "0d00000000000000"                                                                                       \
    "0200000003000000"                                                                                       \
    "0a00000000000000"                                                                                       \
    "02"                                                                                                     \
    "0a0000000000000002000000"                                                                               \
    "0b0000000000000001eb180172"

static void so_are_those_of_a_group(void **state)
{
    (void)state;
    const struct group group = {0xd, 2, 3, 0xa, {{0xa, .voted = true}, {0xb, {"r", 6379}, .votes = true}}, 2};
    const struct role role = {.group = group, .member_id = 0xb, .directory_id = 0xc, .promise = {4, 0xe}};
    struct buffer note = {0};
    role_encode(&role, &note);
    assert_string_equal(hex_of(&note), "02000000"
                                       "0000000000000000"
                                       "0000000000000000"
                                       "0000000000"
                                       "0b00000000000000"
                                       "0c00000000000000"
                                       "040000000e00000000000000" GROUP_BYTES);
    const struct greeting greeting = {.features = 1,
                                      .log = {{{0xaa}}, 9, {{{0xbb, 4, 2}}, 1}},
                                      .member_id = 0xb,
                                      .fences = true,
                                      .promise = role.promise,
                                      .primary = {"h", 6379},
                                      .group = group};
    assert_string_equal(body_of((struct stream_frame){FRAME_GREETING, .greeting = &greeting}),
                        "0100000000000000"
                        "aa000000000000000000000000000000"
                        "0900000000000000"
                        "01bb00000000000000040000000000000002000000"
                        "0b0000000000000002"
                        "040000000e00000000000000"
                        "eb180168" GROUP_BYTES);
    assert_string_equal(
        body_of((struct stream_frame){FRAME_STANDING, .standing = {7, true, false, true, 0xb}}),
        "0700000000000000050b00000000000000");
    assert_string_equal(body_of((struct stream_frame){FRAME_PROGRESS, .progress = {7, 6, 0xb, 0xd, 3, true}}),
                        "07000000000000000600000000000000"
                        "0b000000000000000d000000000000000300000001");
}

static void the_largest_role_and_greeting_fit(void **state)
{
    (void)state;
    struct role role = {.group = group_found(1, 1, 1), .member_id = 1};
    memset(role.primary.host, 'h', sizeof role.primary.host - 1);
    struct endpoint address = role.primary;
    for (size_t size = strlen(address.host); size > 0; address.host[--size] = '\0')
        while (group_add(&role.group, role.group.count + 1, &address))
            role.group.members[role.group.count - 1].votes = true;
    group_promote(&role.group, 2, UINT64_MAX);
    for (uint64_t lsn = 0; lsn < TIMELINE_LIMIT; lsn++)
        timeline_history_begin(&role.timeline_history, lsn, lsn, 1);

    struct buffer bytes = {0};
    struct error error;
    struct role decoded;
    role_encode(&role, &bytes);
    assert_in_range(bytes.size, 0, CONTROL_NOTE_LIMIT);
    assert_int_equal(role_decode(buffer_slice(&bytes), &decoded, &error), STATUS_OK);
    assert_int_equal(decoded.group.count, role.group.count);
    assert_int_equal(timeline_history_number(&decoded.timeline_history), TIMELINE_LIMIT + 1);

    const struct greeting greeting = {
        1, {.timeline_history = role.timeline_history}, 1, .primary = role.primary, .group = role.group};
    bytes.size = 0;
    frame_append(&bytes, &(struct stream_frame){FRAME_GREETING, .greeting = &greeting});
    struct slice input = buffer_slice(&bytes);
    assert_int_equal(frame_take(&input, true, &(struct stream_frame){0}, &error), STATUS_OK);
    buffer_free(&bytes);
}

static void assert_log_relation(const struct log_identity *replica, const struct log_identity *primary,
                                enum log_relation expected, uint64_t expected_lsn)
{
    uint64_t shared_lsn;
    assert_int_equal(timeline_history_compare(replica, primary, &shared_lsn), expected);
    assert_int_equal(shared_lsn, expected_lsn);
}

static void timelines_tell_where_logs_part(void **state)
{
    (void)state;
    struct log_identity first = {.last_lsn = 10};
    timeline_history_begin(&first.timeline_history, 1, 0, false);
    struct log_identity restarted = first, promoted = first, stale = first, stranger = first;
    for (uint64_t id = 100; id < 100 + 2 * TIMELINE_LIMIT; id++)
        timeline_history_begin(&restarted.timeline_history, id, 10, false);
    timeline_history_begin(&promoted.timeline_history, 2, 8, true);
    timeline_history_begin(&stale.timeline_history, 3, 5, false);
    restarted.last_lsn = promoted.last_lsn = stale.last_lsn = 20;
    stranger.store.bytes[0] = 1;
    assert_log_relation(&first, &restarted, LOG_BEHIND, 10);
    assert_log_relation(&first, &promoted, LOG_DIVERGED, 8);
    assert_log_relation(&promoted, &restarted, LOG_DIVERGED, 8);
    assert_log_relation(&first, &stale, LOG_ROLLED_BACK, 5);
    assert_log_relation(&first, &stranger, LOG_STRANGER, 0);

    /* A replica learns of timelines that it has not reached, and may be promoted before it does. */
    struct log_identity lagging = restarted;
    lagging.last_lsn = 7;
    assert_log_relation(&lagging, &promoted, LOG_BEHIND, 7);
    timeline_history_begin(&lagging.timeline_history, 4, 7, true);
    assert_log_relation(&restarted, &lagging, LOG_DIVERGED, 7);

    for (uint64_t i = 1; i <= TIMELINE_LIMIT; i++)
        timeline_history_begin(&restarted.timeline_history, 1000 + i, restarted.last_lsn++, false);
    assert_log_relation(&first, &restarted, LOG_DIVERGED, 0);
}

/* Carries one connection of a replica to its primary. It flips a bit of the primary's byte number `at`, or
 * hangs up there, and returns when either side has. */
static void relay_with_fault(int listener, int primary_port, size_t at, bool flips)
{
    struct remote *primary = remote_connect(primary_port);
    struct pollfd ends[] = {{primary->socket, POLLIN, 0}, {accept(listener, NULL, NULL), POLLIN, 0}};
    uint8_t bytes[4096];
    for (size_t passed = 0; poll(ends, COUNT_OF(ends), -1) > 0;) {
        bool downward = ends[0].revents;
        ssize_t size = read(ends[!downward].fd, bytes, sizeof bytes);
        bool strikes = downward && size > 0 && at - passed < (size_t)size;
        if (size <= 0 || (strikes && !flips))
            break;
        if (strikes)
            bytes[at - passed] ^= 1;
        passed += downward ? (size_t)size : 0;
        if (send(ends[downward].fd, bytes, (size_t)size, MSG_NOSIGNAL) != size)
            break;
    }
    close(ends[1].fd);
    remote_close(primary);
}

static void follow_through_fault(struct served *replica, const struct served *primary, size_t at, bool flips)
{
    int port, listener = port_reserve(&port);
    assert_int_equal(listen(listener, 1), 0);
    expect(replica->client, test_format("REPLICAOF 127.0.0.1 %d", port), "OK");
    relay_with_fault(listener, primary->node->port, at, flips);
    close(listener);
}

static void nothing_damaged_or_partial_is_taken(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    struct served primary = served_start("--sync-replicas 0"), replica = served_start("");
    expect(replica.client, "SET own data", "OK");
    expect(primary.client, "SADD s <names 100000>", "100000");
    for (int i = 0; i < 4; i++) {
        follow_through_fault(&replica, &primary, 1000 + random_below(&random, 100000), i % 2);
        expect(replica.client, "KEYS *", "[own]");
    }
    member_crash(&replica);
    member_revive(&replica);
    expect(replica.client, "KEYS *", "[own]");
    member_follow(&replica, &primary);
    assert_same_data(&primary, &replica);

    member_follow(&replica, &replica);
    expect(primary.client, "ZADD z <pairs 100000>", "100000");
    for (int i = 0; i < 4; i++) {
        follow_through_fault(&replica, &primary, 1000 + random_below(&random, 20000), i % 2);
        expect(replica.client, "KEYS *", "[s]");
    }
    assert_contains(node_log(replica.node), "fails its checksum");
    member_follow(&replica, &primary);
    assert_same_data(&primary, &replica);
    served_finish(replica);
    served_finish(primary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formats_are_as_specified),
        cmocka_unit_test(so_are_those_of_a_group),
        cmocka_unit_test(the_largest_role_and_greeting_fit),
        cmocka_unit_test(timelines_tell_where_logs_part),
        cmocka_unit_test(nothing_damaged_or_partial_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
