#include "server/info/usage_internal.h"

#include "base/require.h"

#include <ctype.h>

enum {
    TERM_LIMIT = 24
};

struct term {
    struct slice text;
    bool optional;
    bool repeats;
};

struct terms {
    struct term items[TERM_LIMIT];
    size_t count;
};

static void add_term(struct terms *terms, struct term term)
{
    REQUIRE(terms->count < TERM_LIMIT);
    terms->items[terms->count++] = term;
}

static struct slice between(const uint8_t *start, const uint8_t *end)
{
    while (start < end && *start == ' ')
        start++;
    while (start < end && end[-1] == ' ')
        end--;
    return slice_of(start, (size_t)(end - start));
}

/* The first `wanted` outside brackets from `at` on, or `end`. */
static const uint8_t *find_outside(const uint8_t *at, const uint8_t *end, uint8_t wanted)
{
    for (int depth = 0; at < end; at++) {
        depth += (strchr("[<(", *at) != NULL) - (strchr("]>)", *at) != NULL);
        if (depth == 0 && *at == wanted)
            break;
    }
    return at;
}

/* Adds "[x ...]". If the terms before it spell x, they become one term that repeats. */
static void add_repetition(struct terms *terms, struct slice repeated, const uint8_t *bracket)
{
    for (size_t i = 0; i < terms->count; i++) {
        if (slice_equal(between(terms->items[i].text.data, bracket), repeated)) {
            terms->items[i] = (struct term){repeated, .repeats = true};
            terms->count = i + 1;
            return;
        }
    }
    add_term(terms, (struct term){repeated, .optional = true, .repeats = true});
}

static struct terms split_sequence(struct slice text)
{
    struct terms terms = {0};
    const uint8_t *end = text.data + text.size;
    for (const uint8_t *start = text.data, *stop; start < end; start = stop + 1) {
        stop = find_outside(start, end, ' ');
        struct slice word = between(start, stop), dots = SLICE("...]");
        bool bracketed = word.size > 2 && strchr("[<(", *start) && find_outside(start, stop, '|') == stop;
        if (slice_equal(word, SLICE("...")) && terms.count)
            terms.items[terms.count - 1].repeats = true;
        else if (!bracketed)
            add_term(&terms, (struct term){.text = word});
        else if (word.size > dots.size + 1 && slice_equal(between(stop - dots.size, stop), dots))
            add_repetition(&terms, between(start + 1, stop - dots.size), start);
        else
            add_term(&terms, (struct term){between(start + 1, stop - 1), .optional = *start == '['});
    }
    return terms;
}

/* Among several words, a bar between two of a kind binds only those, as in "AGGREGATE SUM|MIN". Any other
 * divides the whole, as in "EX seconds|KEEPTTL". */
static struct terms split_choice(struct slice text)
{
    struct terms terms = {0};
    const uint8_t *start = text.data, *end = text.data + text.size;
    bool one_word = find_outside(start, end, ' ') == end;
    for (const uint8_t *bar = start; (bar = find_outside(bar, end, '|')) < end; bar++) {
        if (!one_word && ((isupper(bar[-1]) && isupper(bar[1])) || (islower(bar[-1]) && islower(bar[1]))))
            continue;
        add_term(&terms, (struct term){.text = between(start, bar)});
        start = bar + 1;
    }
    add_term(&terms, (struct term){.text = between(start, end)});
    return terms;
}

/* Opens the argument's map, which has one more pair if `detail` names it. */
static void reply_head(struct reply *reply, struct term term, const char *type, const char *detail)
{
    bool has_flags = term.optional || term.repeats;
    reply_map(reply, 2U + has_flags + (detail != NULL));
    reply_bulk_text(reply, "name");
    reply_bulk(reply, term.text);
    reply_bulk_text(reply, "type");
    reply_bulk_text(reply, type);
    if (has_flags) {
        reply_bulk_text(reply, "flags");
        reply_set(reply, (uint64_t)term.optional + term.repeats);
        if (term.optional)
            reply_simple(reply, "optional");
        if (term.repeats)
            reply_simple(reply, "multiple");
    }
    if (detail)
        reply_bulk_text(reply, detail);
}

static void reply_word(struct reply *reply, struct term term)
{
    bool literal = true;
    for (size_t i = 0; i < term.text.size; i++)
        literal &= !islower(term.text.data[i]);
    if (literal) {
        reply_head(reply, term, "pure-token", "token");
        reply_bulk(reply, term.text);
    } else {
        reply_head(reply, term, slice_is(term.text, "key") ? "key" : "string", NULL);
    }
}

static void reply_terms(struct reply *reply, const struct terms *terms);

static void reply_term(struct reply *reply, struct term term)
{
    struct terms choices = split_choice(term.text);
    struct terms inner = choices.count > 1 ? choices : split_sequence(term.text);
    if (inner.count > 1) {
        reply_head(reply, term, choices.count > 1 ? "oneof" : "block", "arguments");
        reply_terms(reply, &inner);
    } else if (inner.count == 1 && inner.items[0].text.size < term.text.size) {
        struct term only = inner.items[0];
        reply_term(reply,
                   (struct term){only.text, only.optional || term.optional, only.repeats || term.repeats});
    } else {
        reply_word(reply, term);
    }
}

static void reply_terms(struct reply *reply, const struct terms *terms)
{
    reply_array(reply, terms->count);
    for (size_t i = 0; i < terms->count; i++)
        reply_term(reply, terms->items[i]);
}

void usage_reply(struct reply *reply, const char *usage)
{
    struct terms terms = split_sequence(slice_of_text(usage));
    reply_terms(reply, &terms);
}
