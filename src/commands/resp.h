/* Parses requests: RESP arrays of bulk strings, and inline commands. Words point into the input, and
 * a request that is not all there yet takes no memory, whatever lengths it declares. */
#pragma once

#include "base/arena.h"
#include "base/macros.h"

enum {
    RESP_LINE_LIMIT = 64 * 1024, /* of an inline command */
    RESP_WORD_LIMIT = 16 * 1024 * 1024,
};

struct resp_limits {
    uint64_t word_size;
    bool before_login; /* ten words of 16 KiB at most */
};

/* The words of parsed requests, one after another. All zeros is an empty list. */
struct words {
    struct slice *items;
    size_t count;
    size_t capacity;
    struct arena unquoted; /* the bytes of inline words */
};

/* Forgets the words, and gives back the room of an unusually long list. */
void words_reset(struct words *words);
void words_free(struct words *words);

/* How far an unfinished request was checked, so that each byte is looked at a bounded number of
 * times however it arrives. All zeros before a request's first byte. */
struct resp_progress {
    size_t offset;
    size_t words_left;
};

enum resp_outcome {
    RESP_COMPLETE, /* an empty line or array is complete, with no words */
    RESP_INCOMPLETE,
    RESP_MALFORMED,
};

struct resp_result {
    size_t size;    /* when complete: the bytes that it took */
    char error[64]; /* when malformed: what follows "Protocol error: " */
};

/* Parses the request at the start of `input`, and appends its words only if it is complete. After
 * RESP_INCOMPLETE, call again with the same `progress` and the same bytes followed by more. */
MUST_USE enum resp_outcome resp_parse(struct slice input, const struct resp_limits *limits,
                                      struct resp_progress *progress, struct words *words,
                                      struct resp_result *result);

/* Appends the words of a line, with redis-cli's quotes and escapes. False if a quote is unbalanced. */
MUST_USE bool resp_split_line(struct slice line, struct words *words);
