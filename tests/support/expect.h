/* Talking to a server from a test. A request is a line for phrase_split and a reply is a pattern (see
 * pattern.h); test_format builds either. A missing reply fails the test. */
#pragma once

#include "tests/support/test.h"
#include "tools/harness/remote.h"

/* expect(client, "SADD s a b", "2"); expect(client, "SMEMBERS s", "~[a, b]"); */
#define expect(client, line, pattern) expect_at(__FILE__, __LINE__, client, line, pattern)
/* The next reply or push, after a `post`. */
#define expect_next(client, pattern) expect_at(__FILE__, __LINE__, client, NULL, pattern)
/* Repeats the request until the reply matches. */
#define expect_eventually(client, line, pattern) WAIT_UNTIL(answers(client, line, pattern))
void expect_at(const char *file, int number, struct remote *client, const char *line, const char *pattern);

bool answers(struct remote *client, const char *line, const char *pattern);

/* The reply lasts until the client's next one. */
PRINTF_LIKE(2) struct response *ask(struct remote *client, const char *format, ...);
struct response *next_response(struct remote *client);
int64_t ask_integer(struct remote *client, const char *line);

/* These send, and don't wait for a reply. */
void post(struct remote *client, const char *line);
void post_bytes(struct remote *client, struct slice bytes);

void expect_bytes(struct remote *client, struct slice bytes);
void expect_silence(struct remote *client, int duration_ms);
/* The server hangs up, with nothing more to say. */
void expect_closed(struct remote *client);

/* A field of INFO, from any section. The text lasts until the test program ends. */
const char *info_text(struct remote *client, const char *field);
int64_t info_integer(struct remote *client, const char *field);
