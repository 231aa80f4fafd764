#include "commands/resp.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/number.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    HEADER_LIMIT = 32, /* "*" or "$", a 64-bit number and CR fit with room to spare */
    SHORT_HEADER_LIMIT = sizeof "$99\r\n" - 1,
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

/* Reads the number and the CRLF that follow the marker at `*offset`, and moves past them. */
static enum resp_outcome parse_header(struct slice input, size_t *offset, int64_t *number)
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

static inline bool is_line_end(const uint8_t *at)
{
    return load_u16(at) == load_u16("\r\n");
}

/* Nearly all headers hold one digit or two. Returns the end of such a one, or NULL. It reads
 * SHORT_HEADER_LIMIT bytes. */
static inline const uint8_t *parse_short_header(const uint8_t *at, uint8_t marker, size_t *number)
{
    size_t first = (size_t)at[1] - '0', second = (size_t)at[2] - '0';
    if (at[0] != marker || first > 9)
        return NULL;
    *number = first;
    if (is_line_end(at + 2))
        return at + 4;
    *number = first * 10 + second;
    return first > 0 && second <= 9 && is_line_end(at + 3) ? at + 5 : NULL;
}

NOT_INLINED static enum resp_outcome parse_word(struct slice input, const struct resp_limits *limits,
                                                size_t *offset, struct slice *word,
                                                struct resp_result *result)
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
    if (!is_line_end(input.data + at + size))
        return malformed(result, "invalid CRLF in request");
    *word = slice_of(input.data + at, size);
    *offset = at + size + 2;
    return RESP_COMPLETE;
}

/* Takes up to `count` words for as long as they are short, whole and well formed. Returns how many. */
static inline size_t take_short_words(struct slice input, uint64_t size_limit, size_t *offset,
                                      struct slice *words, size_t count)
{
    const uint8_t *at = input.data + *offset, *end = input.data + input.size;
    size_t taken = 0;
    for (size_t size; taken < count && end - at >= SHORT_HEADER_LIMIT; taken++) {
        const uint8_t *word = parse_short_header(at, '$', &size);
        if (!word || size + 2 > (size_t)(end - word) || size > size_limit || !is_line_end(word + size))
            break;
        words[taken] = slice_of(word, size);
        at = word + size + 2;
    }
    *offset = (size_t)(at - input.data);
    return taken;
}

/* Goes on from `progress`, and appends the words. */
NOT_INLINED static enum resp_outcome parse_words(struct slice input, const struct resp_limits *limits,
                                                 struct resp_progress *progress, struct words *words,
                                                 struct resp_result *result)
{
    while (progress->words_left > 0) {
        struct slice word = {0};
        enum resp_outcome outcome = parse_word(input, limits, &progress->offset, &word, result);
        if (outcome != RESP_COMPLETE)
            return outcome;
        add_word(words, word);
        size_t room = MIN(progress->words_left - 1, words->capacity - words->count);
        size_t taken =
            take_short_words(input, limits->word_size, &progress->offset, words->items + words->count, room);
        words->count += taken;
        progress->words_left -= 1 + taken;
    }
    result->size = progress->offset;
    return RESP_COMPLETE;
}

/* The rest of an unfinished request is checked first, so that its start is parsed again only once. */
NOT_INLINED static enum resp_outcome parse_array(struct slice input, const struct resp_limits *limits,
                                                 struct resp_progress *progress, struct words *words,
                                                 struct resp_result *result)
{
    size_t count_before = words->count;
    enum resp_outcome outcome =
        progress->offset ? parse_words(input, limits, progress, words, result) : RESP_COMPLETE;
    if (outcome != RESP_COMPLETE)
        return outcome;
    words->count = count_before;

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

/* Begins an array of few words, and takes those that are short. Leaves in `progress` what is left of it. */
static inline bool begin_short_array(struct slice input, const struct resp_limits *limits,
                                     struct resp_progress *progress, struct words *words)
{
    size_t count;
    const uint8_t *first =
        input.size < SHORT_HEADER_LIMIT ? NULL : parse_short_header(input.data, '*', &count);
    if (!first || progress->offset || limits->before_login || count >= words->capacity - words->count)
        return false;
    size_t offset = (size_t)(first - input.data);
    size_t taken = take_short_words(input, limits->word_size, &offset, words->items + words->count, count);
    words->count += taken;
    *progress = (struct resp_progress){offset, count - taken};
    return true;
}

inline enum resp_outcome resp_parse(struct slice input, const struct resp_limits *limits,
                                    struct resp_progress *progress, struct words *words,
                                    struct resp_result *result)
{
    size_t count_before = words->count;
    enum resp_outcome outcome = RESP_COMPLETE;
    if (!begin_short_array(input, limits, progress, words))
        outcome = input.size == 0        ? RESP_INCOMPLETE
                  : input.data[0] == '*' ? parse_array(input, limits, progress, words, result)
                                         : parse_inline(input, progress, words, result);
    else if (progress->words_left > 0)
        outcome = parse_words(input, limits, progress, words, result);
    else
        result->size = progress->offset;
    if (outcome == RESP_COMPLETE)
        *progress = (struct resp_progress){0};
    else
        words->count = count_before;
    return outcome;
}
