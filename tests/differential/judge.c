#include "tests/differential/duel.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SHOWN_BYTES = 400,
    TIME_TOLERANCE = 20000, /* in the unit of the reply; durations are hundreds of times larger */
    DOUBLE_TEXT_SIZE = 32,
};

/* Reads that later versions refuse, and the one that we follow answers. */
static const struct {
    const char *command, *error;
} later_refusals[] = {
    {"scan", "ERR invalid cursor"}, /* an empty one */
    {"sscan", "ERR invalid cursor"},
    {"hscan", "ERR invalid cursor"},
    {"zscan", "ERR invalid cursor"},
};

static bool is_later_refusal(const struct duel *duel, const struct phrase *request,
                             const struct response *theirs)
{
    if (duel->oracle_version <= FOLLOWED_VERSION || theirs->kind != RESPONSE_ERROR)
        return false;
    for (size_t i = 0; i < COUNT_OF(later_refusals); i++)
        if (slice_is(request->items[0], later_refusals[i].command) &&
            strstr(response_text(theirs), later_refusals[i].error))
            return true;
    return false;
}

/* Up to 7.2, these two look at the key first, and may answer without reading their other arguments. */
static bool is_earlier_oversight(const struct duel *duel, const struct phrase *request,
                                 const struct response *ours, const struct response *theirs)
{
    bool applies = slice_is(request->items[0], "bitcount") || slice_is(request->items[0], "bitpos");
    if (!applies || duel->oracle_version > FOLLOWED_VERSION || ours->kind != RESPONSE_ERROR)
        return false;
    bool unread = theirs->kind == RESPONSE_INTEGER ? theirs->integer <= 0
                                                   : strstr(response_text(theirs), "WRONGTYPE") != NULL;
    return unread && strstr(response_text(ours), "ERR ");
}

/* Redis keeps the sign of a zero score in one of its encodings. Before 7.2 it printed every score with
 * 17 digits, and since then a rare one with a digit more than it needs. */
static bool is_same_score(const struct duel *duel, const struct response *ours, const struct response *theirs)
{
    char *end, longer[DOUBLE_TEXT_SIZE];
    double score = strtod(response_text(ours), &end);
    if (ours->text.size == 0 || *end != '\0')
        return false;
    if (slice_equal(theirs->text, SLICE("-0")))
        return slice_equal(ours->text, SLICE("0"));
    if (duel->oracle_version >= FOLLOWED_VERSION)
        return theirs->text.size > DBL_DIG && strchr(response_text(theirs), '.') &&
               strtod(response_text(theirs), NULL) == score;
    snprintf(longer, sizeof longer, "%.17g", score);
    return strcmp(longer, response_text(theirs)) == 0;
}

static bool agree(const struct duel *duel, enum agreement agreement, const struct response *ours,
                  const struct response *theirs)
{
    if (ours->marker != theirs->marker || ours->kind != theirs->kind || ours->count != theirs->count)
        return false;
    for (size_t i = 0; i < ours->count; i++)
        if (!agree(duel, agreement, &ours->items[i], &theirs->items[i]))
            return false;
    if (slice_equal(ours->text, theirs->text))
        return true;
    if (ours->kind == RESPONSE_INTEGER)
        return agreement == SAME_TIME && MIN(ours->integer, theirs->integer) > 0 &&
               llabs(ours->integer - theirs->integer) < TIME_TOLERANCE;
    return is_same_score(duel, ours, theirs);
}

static void show(const char *label, const struct response *response)
{
    struct buffer text = {0};
    response_describe(response, &text);
    printf("  %-6s %.*s%s\n", label, SHOWN_BYTES, (const char *)text.data,
           text.size > SHOWN_BYTES ? "..." : "");
    buffer_free(&text);
}

static void show_difference(const struct duel *duel, const struct phrase *request, const char *what,
                            const struct response *ours, const struct response *theirs)
{
    struct buffer line = {0};
    phrase_describe(request, &line);
    printf("%s: %.*s\n", what, SHOWN_BYTES, (const char *)line.data);
    buffer_free(&line);
    show("Venn", ours);
    show("Redis", theirs);
    size_t offset = 0, common = MIN(ours->text.size, theirs->text.size);
    while (offset < common && ours->text.data[offset] == theirs->text.data[offset])
        offset++;
    if (offset > 0)
        printf("  of %zu and %zu bytes, the first %zu agree\n", ours->text.size, theirs->text.size, offset);
    size_t same = 0, shared = MIN(ours->count, theirs->count);
    while (same < shared && agree(duel, SAME, &ours->items[same], &theirs->items[same]))
        same++;
    if (same == shared)
        return;
    printf("  of %zu and %zu items, the first to differ is number %zu\n", ours->count, theirs->count, same);
    show("Venn", &ours->items[same]);
    show("Redis", &theirs->items[same]);
}

bool duel_report(const struct duel *duel, const struct phrase *request, const char *what)
{
    show_difference(duel, request, what, duel->ours, duel->theirs);
    return false;
}

bool duel_judge(const struct duel *duel, const struct phrase *request, enum agreement agreement,
                struct response *ours, struct response *theirs)
{
    if (agreement == SAME_ITEMS || agreement == SAME_PAIRS) {
        response_sort(ours, agreement == SAME_PAIRS ? 2 : 1);
        response_sort(theirs, agreement == SAME_PAIRS ? 2 : 1);
    }
    if (agree(duel, agreement, ours, theirs) || is_later_refusal(duel, request, theirs) ||
        is_earlier_oversight(duel, request, ours, theirs))
        return true;
    show_difference(duel, request, "the replies differ", ours, theirs);
    return false;
}
