/* All that a running server holds, for comparing two servers or two moments. */
#pragma once

#include "tests/support/expect.h"

/* Appends a line for each key, with its value and all its deadlines, followed by a NUL. The text is equal
 * where the data is, whatever the encodings, and for Redis too. It leaves database 0 selected. */
void holdings_describe(struct remote *client, struct buffer *out);

/* Fails the test with the first key that differs. Frees both descriptions. */
void holdings_expect_equal(struct buffer *expected, struct buffer *found);
