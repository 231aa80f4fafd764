#include "tests/support/holdings.h"

#include "engine/transaction.h"
#include "storage/io/codec.h"

#include <inttypes.h>

enum {
    LONGEST_SHOWN = 100
};

static const struct reading {
    const char *type, *command, *arguments;
    size_t width; /* of a member in the reply; 0 if it has none */
    bool unordered;
    const char *deadlines, *keyword;
} readings[] = {
    {"string", "GET", "", 0, false, NULL, NULL},
    {"list", "LRANGE", "0 -1", 0, false, NULL, NULL},
    {"set", "SMEMBERS", "", 1, true, "SPEXPIRETIME", "MEMBERS"},
    {"zset", "ZRANGE", "0 -1 WITHSCORES", 2, false, "ZPEXPIRETIME", "MEMBERS"},
    {"hash", "HGETALL", "", 2, true, "HPEXPIRETIME", "FIELDS"},
};

static void begin_request(struct phrase *request, const char *command, struct slice key, const char *rest)
{
    phrase_split(request, command);
    phrase_add(request, key);
    phrase_split(request, rest);
}

static struct response *send_request(struct remote *client, struct phrase *request)
{
    remote_queue(client, request->items, request->count);
    phrase_free(request);
    return next_response(client);
}

static struct response *ask_about(struct remote *client, const char *command, struct slice key,
                                  const char *rest)
{
    struct phrase request = {0};
    begin_request(&request, command, key, rest);
    struct response *reply = send_request(client, &request);
    assert_int_not_equal(reply->kind, RESPONSE_ERROR);
    return reply;
}

static void describe_member_deadlines(struct remote *client, const struct reading *reading, struct slice key,
                                      const struct response *value, struct buffer *out)
{
    struct phrase request = {0};
    begin_request(&request, reading->deadlines, key, reading->keyword);
    phrase_add_integer(&request, (int64_t)(value->count / reading->width));
    for (size_t i = 0; i < value->count; i += reading->width)
        phrase_add(&request, value->items[i].text);
    const struct response *deadlines = send_request(client, &request);
    /* A Redis without the command has no such deadlines. */
    if (deadlines->kind != RESPONSE_ARRAY)
        assert_contains(response_text(deadlines), "unknown command");
    for (size_t i = 0; i < deadlines->count; i++)
        if (deadlines->items[i].integer != -1)
            buffer_printf(out, " %zu@%" PRId64, i, deadlines->items[i].integer);
}

/* Escaping megabytes of noise would take most of a test's time, so a long text stands as its checksum. */
static void describe_text(struct slice text, struct buffer *out)
{
    if (text.size > LONGEST_SHOWN) {
        buffer_printf(out, "<%zu bytes, checksum %" PRIx64 "> ", text.size, checksum_of(text, 0));
        return;
    }
    buffer_append_byte(out, '"');
    buffer_append_escaped(out, text);
    buffer_append(out, SLICE("\" "));
}

static void describe_value(const struct response *value, struct buffer *out)
{
    if (!response_is_aggregate(value))
        describe_text(value->text, out);
    for (size_t i = 0; i < value->count; i++)
        describe_value(&value->items[i], out);
}

static void describe_key(struct remote *client, struct slice key, struct buffer *out)
{
    const char *type = response_text(ask_about(client, "TYPE", key, ""));
    const struct reading *reading = readings;
    while (strcmp(reading->type, type) != 0)
        assert_true(++reading < readings + COUNT_OF(readings));
    buffer_append_escaped(out, key);
    buffer_printf(out, " %s %" PRId64 " ", reading->type, ask_about(client, "PEXPIRETIME", key, "")->integer);
    struct response *value = ask_about(client, reading->command, key, reading->arguments);
    if (reading->unordered)
        response_sort(value, reading->width);
    describe_value(value, out);
    if (reading->deadlines)
        describe_member_deadlines(client, reading, key, value, out);
    buffer_printf(out, "\n");
}

void holdings_describe(struct remote *client, struct buffer *out)
{
    buffer_printf(out, "%s", "");
    for (unsigned database = DATABASE_COUNT; database-- > 0;) {
        assert_int_equal(ask(client, "SELECT %u", database)->kind, RESPONSE_STATUS);
        struct response *listed = ask(client, "KEYS *");
        assert_int_equal(listed->kind, RESPONSE_ARRAY);
        response_sort(listed, 1);
        struct phrase keys = {0};
        for (size_t i = 0; i < listed->count; i++)
            phrase_add(&keys, listed->items[i].text);
        for (size_t i = 0; i < keys.count; i++) {
            buffer_printf(out, "%u ", database);
            describe_key(client, keys.items[i], out);
        }
        phrase_free(&keys);
    }
}

void holdings_expect_equal(struct buffer *expected, struct buffer *found)
{
    const char *wanted = (const char *)expected->data, *got = (const char *)found->data;
    for (size_t at = 0, line = 0; wanted[at] || got[at]; at++) {
        if (wanted[at] != got[at])
            FAIL("the data differs at byte %zu of a line:\n  %.200s\n  %.200s", at - line, wanted + line,
                 got + line);
        if (wanted[at] == '\n')
            line = at + 1;
    }
    buffer_free(expected);
    buffer_free(found);
}
