#include "server/info/usage_internal.h"

#include "base/require.h"

#include <ctype.h>

enum {
    PART_LIMIT = 24
};

struct part {
    struct slice text;
    bool optional;
    bool repeats;
};

struct parts {
    struct part items[PART_LIMIT];
    size_t count;
};

static void add_part(struct parts *parts, struct part part)
{
    REQUIRE(parts->count < PART_LIMIT);
    parts->items[parts->count++] = part;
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

/* Adds "[x ...]". If the parts before it spell x, they become one part that repeats. */
static void add_repetition(struct parts *parts, struct slice repeated, const uint8_t *bracket)
{
    for (size_t i = 0; i < parts->count; i++) {
        if (slice_equal(between(parts->items[i].text.data, bracket), repeated)) {
            parts->items[i] = (struct part){repeated, .repeats = true};
            parts->count = i + 1;
            return;
        }
    }
    add_part(parts, (struct part){repeated, .optional = true, .repeats = true});
}

static struct parts split_sequence(struct slice text)
{
    struct parts parts = {0};
    const uint8_t *end = text.data + text.size;
    for (const uint8_t *start = text.data, *stop; start < end; start = stop + 1) {
        stop = find_outside(start, end, ' ');
        struct slice word = between(start, stop), dots = SLICE("...]");
        bool bracketed = word.size > 2 && strchr("[<(", *start) && find_outside(start, stop, '|') == stop;
        if (slice_equal(word, SLICE("...")) && parts.count)
            parts.items[parts.count - 1].repeats = true;
        else if (!bracketed)
            add_part(&parts, (struct part){.text = word});
        else if (word.size > dots.size + 1 && slice_equal(between(stop - dots.size, stop), dots))
            add_repetition(&parts, between(start + 1, stop - dots.size), start);
        else
            add_part(&parts, (struct part){between(start + 1, stop - 1), .optional = *start == '['});
    }
    return parts;
}

/* Among several words, a bar between two of a kind binds only those, as in "AGGREGATE SUM|MIN". Any other
 * divides the whole, as in "EX seconds|KEEPTTL". */
static struct parts split_choice(struct slice text)
{
    struct parts parts = {0};
    const uint8_t *start = text.data, *end = text.data + text.size;
    bool one_word = find_outside(start, end, ' ') == end;
    for (const uint8_t *bar = start; (bar = find_outside(bar, end, '|')) < end; bar++) {
        if (!one_word && ((isupper(bar[-1]) && isupper(bar[1])) || (islower(bar[-1]) && islower(bar[1]))))
            continue;
        add_part(&parts, (struct part){.text = between(start, bar)});
        start = bar + 1;
    }
    add_part(&parts, (struct part){.text = between(start, end)});
    return parts;
}

/* Opens the argument's map, which has one more pair if `detail` names it. */
static void reply_head(struct reply *reply, struct part part, const char *type, const char *detail)
{
    bool has_flags = part.optional || part.repeats;
    reply_map(reply, 2U + has_flags + (detail != NULL));
    reply_bulk_text(reply, "name");
    reply_bulk(reply, part.text);
    reply_bulk_text(reply, "type");
    reply_bulk_text(reply, type);
    if (has_flags) {
        reply_bulk_text(reply, "flags");
        reply_set(reply, (uint64_t)part.optional + part.repeats);
        if (part.optional)
            reply_simple(reply, "optional");
        if (part.repeats)
            reply_simple(reply, "multiple");
    }
    if (detail)
        reply_bulk_text(reply, detail);
}

static void reply_word(struct reply *reply, struct part part)
{
    bool literal = true;
    for (size_t i = 0; i < part.text.size; i++)
        literal &= !islower(part.text.data[i]);
    if (literal) {
        reply_head(reply, part, "pure-token", "token");
        reply_bulk(reply, part.text);
    } else {
        reply_head(reply, part, slice_is(part.text, "key") ? "key" : "string", NULL);
    }
}

static void reply_parts(struct reply *reply, const struct parts *parts);

static void reply_part(struct reply *reply, struct part part)
{
    struct parts choices = split_choice(part.text);
    struct parts inner = choices.count > 1 ? choices : split_sequence(part.text);
    if (inner.count > 1) {
        reply_head(reply, part, choices.count > 1 ? "oneof" : "block", "arguments");
        reply_parts(reply, &inner);
    } else if (inner.count == 1 && inner.items[0].text.size < part.text.size) {
        struct part only = inner.items[0];
        reply_part(reply,
                   (struct part){only.text, only.optional || part.optional, only.repeats || part.repeats});
    } else {
        reply_word(reply, part);
    }
}

static void reply_parts(struct reply *reply, const struct parts *parts)
{
    reply_array(reply, parts->count);
    for (size_t i = 0; i < parts->count; i++)
        reply_part(reply, parts->items[i]);
}

void usage_reply(struct reply *reply, const char *usage)
{
    struct parts parts = split_sequence(slice_of_text(usage));
    reply_parts(reply, &parts);
}
