/* The arguments of one request, owned. All zeros is an empty list. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

struct phrase {
    struct slice *items;
    size_t count, capacity;
    struct arena arena;
};

/* Each appends a copy. */
void phrase_add(struct phrase *phrase, struct slice word);
void phrase_add_integer(struct phrase *phrase, int64_t value);
PRINTF_LIKE(2) void phrase_add_format(struct phrase *phrase, const char *format, ...);

/* Puts the text before the last word. */
void phrase_prefix_last(struct phrase *phrase, struct slice text);

/* Appends the words of a line, which spaces separate. A word in single or double quotes may hold
 * spaces and the escapes \n, \r, \t and \xNN. `<ints N>` stands for the words 1..N, `<pairs N>` for
 * `1 m1 ... N mN`, `<names N>` for `m1 ... mN` and `<bytes N>` for one word of N bytes. */
void phrase_split(struct phrase *phrase, const char *line);

/* Appends the content of the quoted word at `text` to `out`, and returns what follows it. */
const char *phrase_unquote(const char *text, struct buffer *out);

/* Appends a line that phrase_split reads back, followed by a NUL. */
void phrase_describe(const struct phrase *phrase, struct buffer *out);

void phrase_clear(struct phrase *phrase);
void phrase_free(struct phrase *phrase);
