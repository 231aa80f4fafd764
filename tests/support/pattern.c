#include "tests/support/pattern.h"

#include "base/memory.h"
#include "base/number.h"
#include "base/require.h"
#include "tools/harness/phrase.h"

/* Each of these returns what follows the pattern at `at` if the response matches it, or else NULL. */
static const char *match(const char *at, const struct response *response, bool is_nested);

static bool is_text(const struct response *response, struct slice text)
{
    return response->kind != RESPONSE_ERROR && response->kind != RESPONSE_INTEGER &&
           response->kind != RESPONSE_BOOLEAN && response->kind != RESPONSE_NIL &&
           !response_is_aggregate(response) && slice_equal(response->text, text);
}

static const char *match_quoted(const char *at, const struct response *response)
{
    struct buffer text = {0};
    at = phrase_unquote(at, &text);
    bool matches = is_text(response, buffer_slice(&text));
    buffer_free(&text);
    return matches ? at : NULL;
}

static const char *match_word(const char *at, const struct response *response, bool is_nested)
{
    struct slice word = slice_of(at, is_nested ? strcspn(at, ",]} ") : strlen(at));
    REQUIRE(word.size > 0);
    if (is_nested && word.size > 1 && at[word.size - 1] == ':' && at[word.size] == ' ')
        word.size--;
    int64_t integer;
    bool matches;
    if (slice_equal(word, SLICE("*")))
        matches = true;
    else if (slice_equal(word, SLICE("null")))
        matches = response->kind == RESPONSE_NIL;
    else if (slice_equal(word, SLICE("true")) || slice_equal(word, SLICE("false")))
        matches = response->kind == RESPONSE_BOOLEAN && response->integer == (*at == 't');
    else if (integer_parse(word, &integer))
        matches = response->kind == RESPONSE_INTEGER && response->integer == integer;
    else
        matches = is_text(response, word);
    return matches ? at + word.size : NULL;
}

static const char *match_error(const char *at, const struct response *response, bool is_nested)
{
    size_t size = is_nested ? strcspn(at, ",]}") : strlen(at);
    bool matches =
        response->kind == RESPONSE_ERROR && memmem(response->text.data, response->text.size, at, size);
    return matches ? at + size : NULL;
}

static const char *match_items(const char *at, const struct response *response, bool in_any_order)
{
    char closer = *at == '{' ? '}' : ']';
    if (!response_is_aggregate(response) || (closer == '}' && response->kind != RESPONSE_MAP))
        return NULL;
    bool *used = memory_zeroed(response->count + 1, sizeof *used);
    size_t found = 0;
    for (at++; at && *(at += strspn(at, " ,:")) != closer; found++) {
        const char *next = NULL;
        size_t end = in_any_order ? response->count : MIN(found + 1, response->count);
        for (size_t i = in_any_order ? 0 : found; !next && i < end; i++)
            if (!used[i] && (next = match(at, &response->items[i], true)))
                used[i] = true;
        at = next;
    }
    memory_free(used);
    return at && found == response->count ? at + 1 : NULL;
}

static const char *match(const char *at, const struct response *response, bool is_nested)
{
    static const char error[] = "error ";
    if (strncmp(at, error, strlen(error)) == 0)
        return match_error(at + strlen(error), response, is_nested);
    if (*at == '"' || *at == '\'')
        return match_quoted(at, response);
    if (*at == '[' || *at == '{')
        return match_items(at, response, false);
    if (*at == '~' && (at[1] == '[' || at[1] == '{'))
        return match_items(at + 1, response, true);
    return match_word(at, response, is_nested);
}

bool pattern_matches(const char *pattern, const struct response *response)
{
    const char *rest = match(pattern, response, false);
    return rest && *rest == '\0';
}
