#include "server/script/matcher_internal.h"

#include <ctype.h>

enum {
    DEPTH_LIMIT = 2000,
    ESCAPE = '%',
};

/* The part of a pattern that stands for one byte: "a", ".", "%d" or "[^a-z]". */
struct item {
    const uint8_t *start, *end;
};

static struct item read_item(const struct matcher *matcher, const uint8_t *pattern)
{
    if (pattern[0] == ESCAPE && !pattern[1])
        luaL_error(matcher->lua, "malformed pattern (ends with '%%')");
    if (pattern[0] != '[')
        return (struct item){pattern, pattern + 1 + (pattern[0] == ESCAPE)};
    const uint8_t *first = pattern + 1 + (pattern[1] == '^'), *at = first;
    while (*at && (at == first || *at != ']'))
        at += 1 + (at[0] == ESCAPE && at[1]);
    if (!*at)
        luaL_error(matcher->lua, "malformed pattern (missing ']')");
    return (struct item){pattern, at + 1};
}

/* `letter` follows a '%'. Upper case is the complement, and what names no class stands for itself. */
static bool is_in_class(uint8_t letter, uint8_t byte)
{
    static int (*const classes['z' + 1])(int) = {
        ['a'] = isalpha, ['c'] = iscntrl, ['d'] = isdigit, ['l'] = islower,  ['p'] = ispunct,
        ['s'] = isspace, ['u'] = isupper, ['w'] = isalnum, ['x'] = isxdigit,
    };
    int name = tolower(letter);
    if (name > 'z' || (name < 'z' && !classes[name]))
        return letter == byte;
    bool inside = name == 'z' ? byte == 0 : classes[name](byte) != 0;
    return inside == (name == letter);
}

static bool is_in_set(struct item set, uint8_t byte)
{
    bool negated = set.start[1] == '^', found = false;
    const uint8_t *closing = set.end - 1;
    for (const uint8_t *at = set.start + 1 + negated; at < closing && !found;) {
        if (at[0] == ESCAPE) {
            found = is_in_class(at[1], byte);
            at += 2;
        } else {
            const uint8_t *last = at[1] == '-' && at + 2 < closing ? at + 2 : at;
            found = byte >= *at && byte <= *last;
            at = last + 1;
        }
    }
    return found != negated;
}

static bool accepts(const struct matcher *matcher, struct item item, size_t at)
{
    interpreter_spend(matcher->lua, (size_t)(item.end - item.start));
    if (at == matcher->subject.size)
        return false;
    uint8_t kind = item.start[0], byte = matcher->subject.data[at];
    if (kind == '[')
        return is_in_set(item, byte);
    return kind == ESCAPE ? is_in_class(item.start[1], byte) : kind == '.' || kind == byte;
}

/* What is left of the pattern, and where in the subject it has to match. Each take_ function moves past
 * one element that leaves no choice, or returns false. */
struct cursor {
    const uint8_t *pattern;
    size_t at;
};

/* %bxy */
static bool take_balanced(const struct matcher *matcher, struct cursor *cursor)
{
    const uint8_t *pair = cursor->pattern + 2;
    struct slice subject = matcher->subject;
    if (!pair[0] || !pair[1])
        luaL_error(matcher->lua, "unbalanced pattern");
    if (cursor->at == subject.size || subject.data[cursor->at] != pair[0])
        return false;
    size_t open = 1, at = cursor->at + 1;
    for (; open && at < subject.size; at++)
        open = subject.data[at] == pair[1] ? open - 1 : open + (subject.data[at] == pair[0]);
    interpreter_spend(matcher->lua, at - cursor->at);
    *cursor = (struct cursor){pair + 2, at};
    return open == 0;
}

/* %f[set]. Zeros are taken to lie before and after the subject. */
static bool take_frontier(const struct matcher *matcher, struct cursor *cursor)
{
    if (cursor->pattern[2] != '[')
        luaL_error(matcher->lua, "missing '[' after '%%f' in pattern");
    struct item set = read_item(matcher, cursor->pattern + 2);
    interpreter_spend(matcher->lua, (size_t)(set.end - set.start));
    cursor->pattern = set.end;
    struct slice subject = matcher->subject;
    return !is_in_set(set, cursor->at > 0 ? subject.data[cursor->at - 1] : 0) &&
           is_in_set(set, cursor->at < subject.size ? subject.data[cursor->at] : 0);
}

/* %1 */
static bool take_repetition(const struct matcher *matcher, struct cursor *cursor)
{
    int index = cursor->pattern[1] - '1';
    if (index < 0 || index >= matcher->capture_count || matcher->captures[index].kind == CAPTURE_OPEN)
        return luaL_error(matcher->lua, "invalid capture index");
    struct capture capture = matcher->captures[index];
    size_t size = capture.end - capture.start, at = cursor->at;
    interpreter_spend(matcher->lua, size + 1);
    *cursor = (struct cursor){cursor->pattern + 2, at + size};
    return capture.kind == CAPTURE_TEXT && size <= matcher->subject.size - at &&
           memcmp(matcher->subject.data + capture.start, matcher->subject.data + at, size) == 0;
}

/* The match_ functions match all that is left of the pattern, or leave the captures as they were. */
static bool match_rest(struct matcher *matcher, const uint8_t *pattern, size_t at);

static bool match_opening(struct matcher *matcher, struct cursor cursor)
{
    if (matcher->capture_count == CAPTURE_LIMIT)
        return luaL_error(matcher->lua, "too many captures");
    bool is_position = cursor.pattern[1] == ')';
    matcher->captures[matcher->capture_count++] =
        (struct capture){is_position ? CAPTURE_POSITION : CAPTURE_OPEN, cursor.at, cursor.at};
    bool matched = match_rest(matcher, cursor.pattern + 1 + is_position, cursor.at);
    matcher->capture_count -= !matched;
    return matched;
}

static bool match_closing(struct matcher *matcher, struct cursor cursor)
{
    int index = matcher->capture_count - 1;
    while (index >= 0 && matcher->captures[index].kind != CAPTURE_OPEN)
        index--;
    if (index < 0)
        return luaL_error(matcher->lua, "invalid pattern capture");
    struct capture *capture = &matcher->captures[index], open = *capture;
    *capture = (struct capture){CAPTURE_TEXT, open.start, cursor.at};
    if (match_rest(matcher, cursor.pattern + 1, cursor.at))
        return true;
    *capture = open;
    return false;
}

static bool match_fewest(struct matcher *matcher, struct item item, size_t at)
{
    while (!match_rest(matcher, item.end + 1, at))
        if (!accepts(matcher, item, at++))
            return false;
    return true;
}

static bool match_most(struct matcher *matcher, struct item item, size_t at)
{
    size_t least = *item.end == '+', most = *item.end == '?' ? 1 : SIZE_MAX, count = 0;
    while (count < most && accepts(matcher, item, at + count))
        count++;
    for (size_t beyond = count + 1; beyond > least; beyond--)
        if (match_rest(matcher, item.end + 1, at + beyond - 1))
            return true;
    return false;
}

static bool match_elements(struct matcher *matcher, struct cursor cursor)
{
    for (bool fits = true; fits;) {
        const uint8_t *next = cursor.pattern;
        if (!next[0] || (next[0] == '$' && !next[1])) {
            matcher->end = cursor.at;
            return !next[0] || cursor.at == matcher->subject.size;
        }
        if (next[0] == '(' || next[0] == ')')
            return next[0] == '(' ? match_opening(matcher, cursor) : match_closing(matcher, cursor);
        uint8_t escaped = next[0] == ESCAPE ? next[1] : 0;
        if (escaped == 'b') {
            fits = take_balanced(matcher, &cursor);
        } else if (escaped == 'f') {
            fits = take_frontier(matcher, &cursor);
        } else if (isdigit(escaped)) {
            fits = take_repetition(matcher, &cursor);
        } else {
            struct item item = read_item(matcher, next);
            if (*item.end == '-')
                return match_fewest(matcher, item, cursor.at);
            if (*item.end == '*' || *item.end == '+' || *item.end == '?')
                return match_most(matcher, item, cursor.at);
            fits = accepts(matcher, item, cursor.at);
            cursor = (struct cursor){item.end, cursor.at + 1};
        }
    }
    return false;
}

static bool match_rest(struct matcher *matcher, const uint8_t *pattern, size_t at)
{
    if (++matcher->depth > DEPTH_LIMIT)
        return luaL_error(matcher->lua, "pattern too complex");
    interpreter_spend(matcher->lua, 1);
    bool matched = match_elements(matcher, (struct cursor){pattern, at});
    matcher->depth--;
    return matched;
}

bool matcher_try(struct matcher *matcher, const char *pattern, size_t start)
{
    matcher->start = start;
    matcher->capture_count = 0;
    return match_rest(matcher, (const uint8_t *)pattern, start);
}

void matcher_push_capture(const struct matcher *matcher, int index)
{
    struct capture capture = {CAPTURE_TEXT, matcher->start, matcher->end};
    if (index < matcher->capture_count)
        capture = matcher->captures[index];
    else if (index > 0)
        luaL_error(matcher->lua, "invalid capture index");
    interpreter_spend(matcher->lua, capture.end - capture.start);
    if (capture.kind == CAPTURE_OPEN)
        luaL_error(matcher->lua, "unfinished capture");
    else if (capture.kind == CAPTURE_POSITION)
        lua_pushinteger(matcher->lua, (lua_Integer)capture.start + 1);
    else
        push_slice(matcher->lua,
                   slice_of(matcher->subject.data + capture.start, capture.end - capture.start));
}

int matcher_push_captures(const struct matcher *matcher)
{
    int count = MAX(matcher->capture_count, 1);
    luaL_checkstack(matcher->lua, count, "too many captures");
    for (int index = 0; index < count; index++)
        matcher_push_capture(matcher, index);
    return count;
}
