#include "types/string/bitmap.h"

#include "base/bytes.h"
#include "structures/kernels/kernel.h"

typedef __int128 wide_integer;
typedef unsigned __int128 wide_bits;

static unsigned byte_at(const struct value *string, uint64_t bit_offset)
{
    return string_piece(string, bit_offset / 8, bit_offset / 8 + 1).data[0];
}

/* The bits of its byte that come before, and after, a position. */
static unsigned bits_before(uint64_t position)
{
    return (0xff00U >> position % 8) & 0xff;
}

static unsigned bits_after(uint64_t position)
{
    return 0x7fU >> position % 8;
}

static uint64_t count_ones(struct slice bytes)
{
    uint64_t ones = 0;
    size_t i = 0;
    for (uint64_t aligned[BITMAP_WORDS]; i + sizeof aligned <= bytes.size; i += sizeof aligned)
        ones += kernel_fastest()->count(memcpy(aligned, bytes.data + i, sizeof aligned));
    for (; i + sizeof(uint64_t) <= bytes.size; i += sizeof(uint64_t))
        ones += (uint64_t)__builtin_popcountll(load_u64(bytes.data + i));
    for (; i < bytes.size; i++)
        ones += (uint64_t)__builtin_popcount(bytes.data[i]);
    return ones;
}

struct counting {
    const struct value *string;
    size_t start;
    _Atomic uint64_t ones;
};

static void count_range(void *context, uint64_t from, uint64_t to, struct job *job)
{
    struct counting *counting = context;
    uint64_t ones = 0;
    for (size_t offset = counting->start + from, end = counting->start + to; offset < end;) {
        struct slice piece = string_piece(counting->string, offset, end);
        ones += count_ones(piece);
        offset += piece.size;
        job_spend(job, string_work(piece.size));
    }
    counting->ones += ones;
}

uint64_t bitmap_count(const struct value *string, uint64_t first, uint64_t last, struct job *job)
{
    struct counting counting = {string, first / 8, 0};
    size_t size = last / 8 + 1 - first / 8;
    job_split_range(job, size, string_work(size), count_range, &counting);
    uint64_t ones = counting.ones;
    return ones - (uint64_t)__builtin_popcount(byte_at(string, first) & bits_before(first)) -
           (uint64_t)__builtin_popcount(byte_at(string, last) & bits_after(last));
}

/* How many leading bytes equal `filler`, which is all zeros or all ones. */
static size_t span_of(struct slice bytes, uint64_t filler)
{
    size_t i = 0;
    while (i + sizeof filler <= bytes.size && load_u64(bytes.data + i) == filler)
        i += sizeof filler;
    while (i < bytes.size && bytes.data[i] == (uint8_t)filler)
        i++;
    return i;
}

int64_t bitmap_find(const struct value *string, bool bit, uint64_t first, uint64_t last, struct job *job)
{
    uint64_t filler = bit ? 0 : UINT64_MAX;
    size_t offset = first / 8, end = last / 8 + 1;
    unsigned matches = (byte_at(string, first) ^ (uint8_t)filler) & ~bits_before(first);
    while (!matches) {
        if (offset + 1 == end)
            return -1;
        struct slice piece = string_piece(string, offset + 1, end);
        size_t skipped = MIN(span_of(piece, filler), piece.size - 1);
        matches = piece.data[skipped] ^ (uint8_t)filler;
        offset += skipped + 1;
        job_spend(job, string_work(skipped));
    }
    uint64_t position = offset * 8 + (uint64_t)__builtin_clz(matches << 24);
    return position <= last ? (int64_t)position : -1;
}

static void combine_words(enum bitmap_operator how, uint64_t *restrict result, const uint64_t *restrict other,
                          size_t count)
{
    if (how == BITMAP_AND) {
        for (size_t i = 0; i < count; i++)
            result[i] &= other[i];
    } else if (how == BITMAP_OR) {
        for (size_t i = 0; i < count; i++)
            result[i] |= other[i];
    } else {
        for (size_t i = 0; i < count; i++)
            result[i] ^= other[i];
    }
}

/* Goes from the last source to the first, noting the bits that were seen once or more, and twice or more. */
static void select_words(enum bitmap_operator how, const struct value *sources, size_t count, size_t offset,
                         size_t size, uint64_t *result, struct job *job)
{
    uint64_t word[STRING_PAGE_SPAN / sizeof(uint64_t)], twice[COUNT_OF(word)];
    size_t words = size / sizeof(uint64_t);
    memset(result, 0, size);
    memset(twice, 0, size);
    for (size_t source = count; source-- > 0;) {
        string_read(&sources[source], offset, size, (uint8_t *)word, job);
        for (size_t i = 0; i < words; i++) {
            uint64_t seen = result[i];
            twice[i] |= seen & word[i];
            result[i] = source > 0            ? seen | word[i]
                        : how == BITMAP_DIFF  ? word[i] & ~seen
                        : how == BITMAP_DIFF1 ? seen & ~word[i]
                        : how == BITMAP_ANDOR ? seen & word[i]
                                              : (seen | word[i]) & ~twice[i];
        }
    }
}

static void fold_words(enum bitmap_operator how, const struct value *sources, size_t count, size_t offset,
                       size_t size, uint64_t *result, struct job *job)
{
    uint64_t other[STRING_PAGE_SPAN / sizeof(uint64_t)];
    /* Starting from all ones makes NOT an XOR, and gives AND its identity. */
    memset(result, how == BITMAP_AND || how == BITMAP_NOT ? 0xff : 0, size);
    for (size_t i = 0; i < count; i++) {
        string_read(&sources[i], offset, size, (uint8_t *)other, job);
        combine_words(how, result, other, size / sizeof(uint64_t));
    }
}

struct value bitmap_combine(enum bitmap_operator how, const struct value *sources, size_t count,
                            struct job *job)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size = MAX(size, string_size(&sources[i]));

    struct value result = value_empty(sources[0].space, VALUE_STRING);
    uint64_t combined[STRING_PAGE_SPAN / sizeof(uint64_t)];
    for (size_t offset = 0; offset < size; offset += sizeof combined) {
        size_t step = MIN(size - offset, sizeof combined), whole = roundup(step, sizeof(uint64_t));
        (how < BITMAP_OPERATOR_LIMIT ? fold_words : select_words)(how, sources, count, offset, whole,
                                                                  combined, job);
        string_write(&result, offset, slice_of(combined, step), job);
    }
    return result;
}

static int64_t number_of(const struct bit_field *field, uint64_t bits)
{
    unsigned unused = 64 - field->width;
    return field->is_signed ? (int64_t)(bits << unused) >> unused : (int64_t)(bits << unused >> unused);
}

/* What a SET or an increment leaves in the field. False if it overflows and must fail. */
static bool new_number(const struct bit_field *field, int64_t old, int64_t *number)
{
    wide_integer wanted = field->operand;
    if (field->action == BIT_FIELD_INCREMENT)
        wanted += old;
    else if (!field->is_signed)
        wanted = (uint64_t)field->operand;

    wide_integer most = ((wide_integer)1 << (field->width - field->is_signed)) - 1;
    wide_integer least = field->is_signed ? -most - 1 : 0;
    wide_integer nearest = MIN(MAX(wanted, least), most);
    *number = field->overflow == BIT_OVERFLOW_WRAP ? number_of(field, (uint64_t)wanted) : (int64_t)nearest;
    return nearest == wanted || field->overflow != BIT_OVERFLOW_FAIL;
}

bool bitmap_run_field(const struct value *string, struct bit_field *field, struct bit_patch *patch)
{
    patch->offset = field->offset / 8;
    patch->size = (field->offset % 8 + field->width + 7) / 8;
    string_read(string, patch->offset, patch->size, patch->bytes, NULL);
    wide_bits window = 0;
    for (size_t i = 0; i < patch->size; i++)
        window = window << 8 | patch->bytes[i];
    size_t shift = patch->size * 8 - field->offset % 8 - field->width;

    int64_t old = number_of(field, (uint64_t)(window >> shift)), number;
    field->result = old;
    if (field->action == BIT_FIELD_GET)
        return false;
    field->failed = !new_number(field, old, &number);
    if (field->failed)
        number = old;
    if (field->action == BIT_FIELD_INCREMENT)
        field->result = number;

    window ^= (wide_bits)((uint64_t)(old ^ number) & UINT64_MAX >> (64 - field->width)) << shift;
    for (size_t i = patch->size; i-- > 0; window >>= 8)
        patch->bytes[i] = (uint8_t)window;
    return number != old || patch->offset + patch->size > string_size(string);
}
