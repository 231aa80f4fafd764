#include "structures/kernel.h"

#include "structures/kernel_words.h"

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

/* A merge without branches: each step passes either a needle or a value of the haystack. */
#define DEFINE_LOCATE(name, type)                                                                            \
    static void name(const type *needles, size_t count, const type *haystack, size_t size, uint32_t *ranks)  \
    {                                                                                                        \
        size_t i = 0;                                                                                        \
        for (size_t rank = 0; i < count && rank < size;) {                                                   \
            size_t less = haystack[rank] < needles[i];                                                       \
            ranks[i] = (uint32_t)rank;                                                                       \
            rank += less;                                                                                    \
            i += 1 - less;                                                                                   \
        }                                                                                                    \
        for (; i < count; i++)                                                                               \
            ranks[i] = (uint32_t)size;                                                                       \
    }

DEFINE_LOCATE(locate32, uint32_t)
DEFINE_LOCATE(locate64, uint64_t)

const struct kernel kernel_portable = {"portable",    combine,  words_count, words_select,
                                       words_extract, locate32, locate64};

const struct kernel *kernel_fastest(void)
{
    const struct kernel *kernel = kernel_avx512();
    if (!kernel)
        kernel = kernel_avx2();
    return kernel ? kernel : &kernel_portable;
}
