#include "base/glob.h"

#include "base/macros.h"

static uint8_t fold(uint8_t byte, bool ignore_case)
{
    return ignore_case ? ascii_lower(byte) : byte;
}

/* `*at` is just past the bracket, and ends past the class. One that is never closed takes the rest. */
static bool class_matches(struct slice pattern, size_t *at, uint8_t byte, bool ignore_case)
{
    size_t i = *at;
    bool negated = i < pattern.size && pattern.data[i] == '^';
    bool found = false;
    for (i += negated; i < pattern.size && pattern.data[i] != ']'; i++) {
        bool escaped = pattern.data[i] == '\\' && i + 1 < pattern.size;
        i += escaped;
        uint8_t first = fold(pattern.data[i], ignore_case);
        uint8_t last = first;
        if (!escaped && i + 2 < pattern.size && pattern.data[i + 1] == '-') {
            i += 2;
            last = fold(pattern.data[i], ignore_case);
        }
        found |= byte >= MIN(first, last) && byte <= MAX(first, last);
    }
    *at = MIN(i + 1, pattern.size);
    return found != negated;
}

/* Matches one byte against the element at `*at`, which is not a star, and steps past the element. */
static inline bool element_matches(struct slice pattern, size_t *at, uint8_t byte, bool ignore_case)
{
    uint8_t element = pattern.data[(*at)++];
    byte = fold(byte, ignore_case);
    if (element == '?')
        return true;
    if (element == '[')
        return class_matches(pattern, at, byte, ignore_case);
    if (element == '\\' && *at < pattern.size)
        element = pattern.data[(*at)++];
    return fold(element, ignore_case) == byte;
}

static const bool is_special[UINT8_MAX + 1] = {['*'] = true, ['?'] = true, ['['] = true, ['\\'] = true};

struct slice glob_prefix(struct slice pattern)
{
    size_t size = 0;
    while (size < pattern.size && !is_special[pattern.data[size]])
        size++;
    return slice_of(pattern.data, size);
}

/* How far the two are the same ordinary bytes. Most patterns begin with some. */
static size_t plain_prefix_size(struct slice pattern, struct slice text)
{
    size_t size = 0;
    for (size_t most = MIN(pattern.size, text.size);
         size < most && pattern.data[size] == text.data[size] && !is_special[text.data[size]];)
        size++;
    return size;
}

/* The first place in the text, from `start` on, where what follows a star may begin, or else its end. */
static inline size_t skip_to_element(uint8_t element, struct slice text, size_t start, bool ignore_case)
{
    if (ignore_case || is_special[element])
        return start;
    const uint8_t *found = memchr(text.data + start, element, text.size - start);
    return found ? (size_t)(found - text.data) : text.size;
}

/* Only the latest star ever needs to take more text: whatever an earlier one could take, it can too. */
ALWAYS_INLINED static inline bool match_from(struct slice pattern, struct slice text, size_t at,
                                             bool ignore_case)
{
    size_t after_star = 0;
    size_t star_end = 0;
    for (size_t next = at; next < text.size;) {
        if (at < pattern.size && pattern.data[at] == '*') {
            after_star = ++at;
            if (at == pattern.size)
                return true;
            next = star_end = skip_to_element(pattern.data[at], text, next, ignore_case);
        } else if (at < pattern.size && element_matches(pattern, &at, text.data[next], ignore_case)) {
            next++;
        } else if (after_star) {
            at = after_star;
            next = star_end = skip_to_element(pattern.data[at], text, star_end + 1, ignore_case);
        } else {
            return false;
        }
    }
    while (at < pattern.size && pattern.data[at] == '*')
        at++;
    return at == pattern.size;
}

bool glob_match(struct slice pattern, struct slice text, bool ignore_case)
{
    size_t at = plain_prefix_size(pattern, text);
    return ignore_case ? match_from(pattern, text, at, true) : match_from(pattern, text, at, false);
}

bool glob_match_any(const char *patterns, struct slice name)
{
    while (*patterns) {
        size_t size = strcspn(patterns, " ");
        if (glob_match(slice_of(patterns, size), name, true))
            return true;
        patterns += size + (patterns[size] == ' ');
    }
    return false;
}
