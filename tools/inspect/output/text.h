/* A user's bytes, written so that they stay text wherever they are shown. Each form keeps all the bytes. */
#pragma once

#include "base/buffer.h"
#include "tools/common/cli.h"

/* For a terminal: as buffer_append_escaped writes it, and in quotes if its edges would not show or, with
 * `among_words`, if it has a space. */
void text_append_plain(struct buffer *out, struct slice bytes, bool among_words);

/* A JSON string if the bytes are UTF-8, and otherwise {"hex":"..."}. */
void text_append_json(struct buffer *out, struct slice bytes);

/* These two take text that is escaped already. */

/* A field that no spreadsheet takes for a formula: a first character that could start one is escaped too. */
void text_append_csv(struct buffer *out, struct slice escaped);
/* For an element's content, or an attribute in double quotes. */
void text_append_html(struct buffer *out, struct slice escaped);

/* Undoes the escapes. False if a backslash begins none. */
MUST_USE bool text_unescape(struct slice escaped, struct buffer *bytes);

/* The columns that escaped text, which ends with a NUL, takes on a terminal. */
size_t text_width(const char *escaped);

/* At most the first `limit` bytes, without half a character at the end. */
struct slice text_head(struct slice bytes, size_t limit);

/* Such as 1,234,567. */
struct cli_text text_of_count(uint64_t count);
