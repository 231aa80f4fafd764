#include "structures/kernels/kernel.h"

#include "structures/kernels/kernel_words_internal.h"

ALWAYS_INLINE size_t combine_as(enum set_operator operation, const uint64_t *left, const uint64_t *right,
                                uint64_t *result)
{
    for (size_t i = 0; i < BITMAP_WORDS; i++)
        result[i] = COMBINED(operation, left[i], right[i]);
    return words_count(result);
}

static size_t combine(enum set_operator operation, const uint64_t *left, const uint64_t *right,
                      uint64_t *result)
{
    return FOR_OPERATOR(operation, combine_as, left, right, result);
}

/* Passes the haystack in strides, and then counts within one, which takes no branch on the data. */
#define DEFINE_LOCATE(name, type)                                                                            \
    static uint64_t name(const type *needles, size_t count, const type *haystack, size_t start, size_t size, \
                         uint32_t *ranks)                                                                    \
    {                                                                                                        \
        enum {                                                                                               \
            STRIDE = 4                                                                                       \
        };                                                                                                   \
        for (size_t i = 0, rank = start; i < count; i++) {                                                   \
            while (rank + STRIDE < size && haystack[rank + STRIDE] < needles[i])                             \
                rank += STRIDE;                                                                              \
            size_t end = MIN(rank + STRIDE, size);                                                           \
            for (size_t at = rank; at < end; at++)                                                           \
                rank += haystack[at] < needles[i];                                                           \
            ranks[i] = (uint32_t)rank;                                                                       \
        }                                                                                                    \
        return name##_found(needles, count, haystack, size, ranks);                                          \
    }

DEFINE_LOCATE(locate32, uint32_t)
DEFINE_LOCATE(locate64, uint64_t)

const struct kernel kernel_portable = {"portable",    combine,  words_count, words_select,
                                       words_extract, locate32, locate64};
