#include "tests/support/expect.h"

#include "base/number.h"
#include "base/require.h"
#include "tests/support/pattern.h"

#include <stdio.h>
#include <stdlib.h>

static const char *describe(const struct remote *client, const struct response *response)
{
    if (!response)
        return client->closed ? "a closed connection" : "no valid reply in time";
    struct buffer text = {0};
    response_describe(response, &text);
    const char *kept = test_format("%s", (const char *)text.data);
    buffer_free(&text);
    return kept;
}

void expect_at(const char *file, int number, struct remote *client, const char *line, const char *pattern)
{
    const struct response *response = line ? remote_call_line(client, line) : remote_receive(client);
    if (!response || !pattern_matches(pattern, response))
        test_fail_at(file, number, "%.200s\n  expected %.380s\n  received %.380s",
                     line ? line : "the next reply", pattern, describe(client, response));
}

bool answers(struct remote *client, const char *line, const char *pattern)
{
    return pattern_matches(pattern, ask(client, "%s", line));
}

struct response *next_response(struct remote *client)
{
    struct response *response = remote_receive(client);
    if (!response)
        FAIL("received %s", describe(client, NULL));
    return response;
}

struct response *ask(struct remote *client, const char *format, ...)
{
    char *line;
    va_list values;
    va_start(values, format);
    REQUIRE(vasprintf(&line, format, values) >= 0);
    va_end(values);
    struct response *response = remote_call_line(client, line);
    if (!response)
        FAIL("%.200s\n  received %s", line, describe(client, NULL));
    free(line);
    return response;
}

int64_t ask_integer(struct remote *client, const char *line)
{
    const struct response *response = ask(client, "%s", line);
    if (response->kind != RESPONSE_INTEGER)
        FAIL("%.200s\n  expected an integer\n  received %s", line, describe(client, response));
    return response->integer;
}

void post(struct remote *client, const char *line)
{
    remote_queue_line(client, line);
    assert_true(remote_flush(client));
}

void post_bytes(struct remote *client, struct slice bytes)
{
    buffer_append(&client->output, bytes);
    /* A server may rightly hang up in the middle; the next expectation will tell. */
    remote_flush(client);
}

void expect_bytes(struct remote *client, struct slice bytes)
{
    struct slice received = remote_receive_bytes(client, bytes.size);
    if (slice_equal(received, bytes))
        return;
    struct buffer text = {0};
    buffer_append_escaped(&text, bytes);
    buffer_printf(&text, "\nreceived ");
    buffer_append_escaped(&text, received);
    FAIL("expected %s", (const char *)text.data);
}

void expect_silence(struct remote *client, int duration_ms)
{
    if (remote_has_input(client, duration_ms) || client->closed)
        FAIL("expected silence, received %s", describe(client, remote_receive(client)));
}

void expect_closed(struct remote *client)
{
    if (remote_has_input(client, client->timeout_ms))
        FAIL("expected a closed connection, received %s", describe(client, remote_receive(client)));
    if (!client->closed)
        FAIL("the connection is still open");
}

const char *info_text(struct remote *client, const char *field)
{
    struct slice value;
    if (!response_info_field(ask(client, "INFO everything"), field, &value))
        FAIL("INFO has no field %s", field);
    return test_format("%.*s", (int)value.size, (const char *)value.data);
}

int64_t info_integer(struct remote *client, const char *field)
{
    const char *text = info_text(client, field);
    int64_t value;
    if (!integer_parse(slice_of_text(text), &value))
        FAIL("INFO's %s is %s, not an integer", field, text);
    return value;
}
