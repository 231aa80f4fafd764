#include "commands/resp.h"

#include "base/memory.h"
#include "base/number.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    HEADER_LIMIT = 32, /* "*" or "$", a 64-bit number and CR fit with room to spare */
    SHORT_DIGITS = 9,
    WORDS_BEFORE_LOGIN = 10,
    WORD_SIZE_BEFORE_LOGIN = 16 * 1024,
    WORDS_KEPT = 64 * 1024,
};

void words_reset(struct words *words)
{
    if (words->capacity > WORDS_KEPT)
        words_free(words);
    words->count = 0;
    if (words->unquoted.blocks)
        arena_reset(&words->unquoted);
}

void words_free(struct words *words)
{
    memory_free(words->items);
    arena_free(&words->unquoted);
    *words = (struct words){0};
}

static inline void add_word(struct words *words, struct slice word)
{
    if (words->count == words->capacity)
        words->items = memory_grow(words->items, &words->capacity, words->count + 1, sizeof word);
    words->items[words->count++] = word;
}

static enum resp_outcome malformed(struct resp_result *result, const char *why)
{
    snprintf(result->error, sizeof result->error, "%s", why);
    return RESP_MALFORMED;
}

/* Inline commands. */

static uint8_t unescape(const uint8_t **at, const uint8_t *end)
{
    const uint8_t *text = *at;
    if (end - text >= 3 && text[0] == 'x' && isxdigit(text[1]) && isxdigit(text[2])) {
        *at += 3;
        return (uint8_t)strtol((char[]){(char)text[1], (char)text[2], 0}, NULL, 16);
    }
    *at += 1;
    static const char letters[] = {'n', 'r', 't', 'b', 'a'};
    const char *letter = memchr(letters, *text, sizeof letters);
    return letter ? (uint8_t) "\n\r\t\b\a"[letter - letters] : *text;
}

/* Copies one word to `*out` and moves both along. A closing quote must end the word. */
static bool take_word(const uint8_t **at, const uint8_t *end, uint8_t **out)
{
    uint8_t quote = 0;
    while (*at < end && (quote || !isspace(**at))) {
        uint8_t byte = *(*at)++;
        if (!quote && (byte == '"' || byte == '\'')) {
            quote = byte;
            continue;
        }
        if (quote && byte == quote)
            return *at == end || isspace(**at);
        if (byte == '\\' && *at < end && (quote == '"' || (quote && **at == quote)))
            byte = unescape(at, end);
        *(*out)++ = byte;
    }
    return !quote;
}

bool resp_split_line(struct slice line, struct words *words)
{
    if (line.size == 0)
        return true;
    uint8_t *out = arena_allocate(&words->unquoted, line.size);
    const uint8_t *end = line.data + line.size;
    for (const uint8_t *at = line.data; at < end;) {
        if (isspace(*at)) {
            at++;
            continue;
        }
        const uint8_t *word = out;
        if (!take_word(&at, end, &out))
            return false;
        add_word(words, slice_of(word, (size_t)(out - word)));
    }
    return true;
}

static enum resp_outcome parse_inline(struct slice input, struct resp_progress *progress, struct words *words,
                                      struct resp_result *result)
{
    size_t searched = MIN(input.size, RESP_LINE_LIMIT);
    const uint8_t *newline = memchr(input.data + progress->offset, '\n', searched - progress->offset);
    if (!newline) {
        progress->offset = searched;
        return searched == RESP_LINE_LIMIT ? malformed(result, "too big inline request") : RESP_INCOMPLETE;
    }
    size_t size = (size_t)(newline - input.data);
    if (!resp_split_line(slice_of(input.data, size), words))
        return malformed(result, "unbalanced quotes in request");
    result->size = size + 1;
    return RESP_COMPLETE;
}

/* Arrays of bulk strings. */

static enum resp_outcome parse_unusual_header(struct slice input, size_t *offset, int64_t *number)
{
    const uint8_t *start = input.data + *offset + 1;
    size_t available = input.size - *offset - 1;
    const uint8_t *cr = memchr(start, '\r', MIN(available, HEADER_LIMIT));
    if (!cr)
        return available < HEADER_LIMIT ? RESP_INCOMPLETE : RESP_MALFORMED;
    size_t digits = (size_t)(cr - start);
    if (digits + 1 == available)
        return RESP_INCOMPLETE;
    if (cr[1] != '\n' || !integer_parse(slice_of(start, digits), number))
        return RESP_MALFORMED;
    *offset += digits + 3;
    return RESP_COMPLETE;
}

/* Reads the number and the CRLF that follow the marker at `*offset`, and moves past them. */
static inline enum resp_outcome parse_header(struct slice input, size_t *offset, int64_t *number)
{
    const uint8_t *at = input.data + *offset + 1;
    size_t available = input.size - *offset - 1;
    if (available >= 3 && *at != '0') {
        size_t most = MIN(available - 2, SHORT_DIGITS);
        int64_t value = 0;
        size_t digits = 0;
        for (; digits < most && (unsigned)(at[digits] - '0') <= 9; digits++)
            value = value * 10 + (at[digits] - '0');
        if (digits && memcmp(at + digits, "\r\n", 2) == 0) {
            *number = value;
            *offset += digits + 3;
            return RESP_COMPLETE;
        }
    }
    /* Through copies, so that the caller's own stay in registers on the usual path. */
    size_t moved = *offset;
    int64_t value = 0;
    enum resp_outcome outcome = parse_unusual_header(input, &moved, &value);
    *offset = moved;
    *number = value;
    return outcome;
}

static inline enum resp_outcome parse_word(struct slice input, const struct resp_limits *limits,
                                           size_t *offset, struct slice *word, struct resp_result *result)
{
    size_t at = *offset;
    if (at == input.size)
        return RESP_INCOMPLETE;
    if (input.data[at] != '$') {
        snprintf(result->error, sizeof result->error, "expected '$', got '%c'",
                 isprint(input.data[at]) ? input.data[at] : ' ');
        return RESP_MALFORMED;
    }
    int64_t length;
    enum resp_outcome outcome = parse_header(input, &at, &length);
    if (outcome == RESP_INCOMPLETE)
        return outcome;
    if (outcome == RESP_MALFORMED || length < 0 || (uint64_t)length > limits->word_size)
        return malformed(result, "invalid bulk length");
    if (limits->before_login && length > WORD_SIZE_BEFORE_LOGIN)
        return malformed(result, "unauthenticated bulk length");
    size_t size = (size_t)length;
    if (input.size - at < size + 2)
        return RESP_INCOMPLETE;
    if (memcmp(input.data + at + size, "\r\n", 2) != 0)
        return malformed(result, "invalid CRLF in request");
    *word = slice_of(input.data + at, size);
    *offset = at + size + 2;
    return RESP_COMPLETE;
}

/* Goes on from `progress`. With NULL for `words`, it only checks. */
static inline enum resp_outcome parse_words(struct slice input, const struct resp_limits *limits,
                                            struct resp_progress *progress, struct words *words,
                                            struct resp_result *result)
{
    size_t offset = progress->offset;
    for (size_t left = progress->words_left; left > 0; left--) {
        struct slice word = {0};
        enum resp_outcome outcome = parse_word(input, limits, &offset, &word, result);
        if (outcome != RESP_COMPLETE) {
            *progress = (struct resp_progress){offset, left};
            return outcome;
        }
        if (words)
            add_word(words, word);
    }
    result->size = offset;
    return RESP_COMPLETE;
}

static enum resp_outcome parse_array(struct slice input, const struct resp_limits *limits,
                                     struct resp_progress *progress, struct words *words,
                                     struct resp_result *result)
{
    enum resp_outcome outcome =
        progress->offset ? parse_words(input, limits, progress, NULL, result) : RESP_COMPLETE;
    if (outcome != RESP_COMPLETE)
        return outcome;

    size_t offset = 0;
    int64_t count;
    outcome = parse_header(input, &offset, &count);
    if (outcome == RESP_INCOMPLETE)
        return outcome;
    if (outcome == RESP_MALFORMED || count > RESP_WORD_LIMIT)
        return malformed(result, "invalid multibulk length");
    if (limits->before_login && count > WORDS_BEFORE_LOGIN)
        return malformed(result, "unauthenticated multibulk length");
    *progress = (struct resp_progress){offset, count > 0 ? (size_t)count : 0};
    return parse_words(input, limits, progress, words, result);
}

enum resp_outcome resp_parse(struct slice input, const struct resp_limits *limits,
                             struct resp_progress *progress, struct words *words, struct resp_result *result)
{
    if (input.size == 0)
        return RESP_INCOMPLETE;
    size_t count_before = words->count;
    enum resp_outcome outcome = input.data[0] == '*' ? parse_array(input, limits, progress, words, result)
                                                     : parse_inline(input, progress, words, result);
    if (outcome == RESP_COMPLETE)
        *progress = (struct resp_progress){0};
    else
        words->count = count_before;
    return outcome;
}
