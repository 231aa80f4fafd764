/* A borrowed run of bytes. It may hold any byte, and `data` may be NULL when `size` is 0. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const uint8_t *data;
    size_t size;
};

#define SLICE(literal) ((struct slice){(const uint8_t *)("" literal), sizeof(literal) - 1})

static inline struct slice slice_of(const void *data, size_t size)
{
    return (struct slice){data, size};
}

static inline struct slice slice_of_text(const char *text)
{
    return slice_of(text, strlen(text));
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Orders by bytes; a prefix comes first. */
static inline int slice_compare(struct slice a, struct slice b)
{
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* memcpy that also takes an empty slice. Returns the end of the copy. */
static inline uint8_t *slice_copy(void *target, struct slice source)
{
    if (source.size)
        memcpy(target, source.data, source.size);
    return (uint8_t *)target + source.size;
}

static inline uint8_t ascii_lower(uint8_t byte)
{
    return (uint8_t)(byte | ((uint8_t)(byte - 'A') <= 'Z' - 'A' ? 'a' - 'A' : 0));
}

/* Whether the slice spells `word` in any ASCII letter case. */
bool slice_is(struct slice slice, const char *word);
