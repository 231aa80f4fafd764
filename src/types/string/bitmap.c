#include "types/string/bitmap.h"

#include "base/prefetch.h"
#include "structures/kernels/byte_kernel.h"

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
        ones += byte_kernel_fastest()->count_ones(piece.data, piece.size);
        offset += piece.size;
        job_spend(job, string_work(piece.size));
    }
    counting->ones += ones;
}

static uint64_t count_bytes(const struct value *string, size_t start, size_t size, struct job *job)
{
    struct counting counting = {string, start, 0};
    job_split_range(job, size, string_work(size), count_range, &counting);
    return counting.ones;
}

uint64_t bitmap_count(const struct value *string, uint64_t first, uint64_t last, struct job *job)
{
    size_t size = last / 8 + 1 - first / 8;
    uint64_t ones;
    if (first / 8 > 0 || size < string_size(string)) {
        ones = count_bytes(string, first / 8, size, job);
    } else if (!string_recall(string, STRING_ONES, &ones)) {
        ones = count_bytes(string, 0, size, job);
        string_remember(string, STRING_ONES, ones);
    }
    return ones - (uint64_t)__builtin_popcount(byte_at(string, first) & bits_before(first)) -
           (uint64_t)__builtin_popcount(byte_at(string, last) & bits_after(last));
}

int64_t bitmap_find(const struct value *string, bool bit, uint64_t first, uint64_t last, struct job *job)
{
    uint8_t filler = bit ? 0 : UINT8_MAX;
    size_t offset = first / 8, end = last / 8 + 1;
    unsigned matches = (byte_at(string, first) ^ filler) & ~bits_before(first);
    while (!matches) {
        if (offset + 1 == end)
            return -1;
        struct slice piece = string_piece(string, offset + 1, end);
        size_t skipped = byte_kernel_fastest()->span(piece.data, piece.size - 1, filler);
        matches = piece.data[skipped] ^ filler;
        offset += skipped + 1;
        job_spend(job, string_work(skipped));
    }
    uint64_t position = offset * 8 + (uint64_t)__builtin_clz(matches << 24);
    return position <= last ? (int64_t)position : -1;
}

const char *bitmap_operator_name(enum bitmap_operator how)
{
    static const char *const names[BITMAP_OPERATOR_LIMIT] = {
        [BITMAP_AND] = "AND",   [BITMAP_OR] = "OR",       [BITMAP_XOR] = "XOR",     [BITMAP_NOT] = "NOT",
        [BITMAP_DIFF] = "DIFF", [BITMAP_DIFF1] = "DIFF1", [BITMAP_ANDOR] = "ANDOR", [BITMAP_ONE] = "ONE"};
    return names[how];
}

/* The sources are combined one page's span at a time, which stays in the nearest cache. */
struct combining {
    const struct byte_kernel *kernel;
    struct job *job;
    size_t offset, size;
    _Alignas(CACHE_LINE) uint8_t folded[STRING_PAGE_SPAN];
    uint8_t padded[STRING_PAGE_SPAN];
    uint8_t twice[STRING_PAGE_SPAN];
    uint8_t shared[STRING_PAGE_SPAN];
};

enum {
    STEP_OPERANDS = 8 /* about as many streams as a processor reads ahead */
};

/* One pass over the span. The last is put off until the result has a page for it. */
struct step {
    enum set_operator operation;
    size_t count;
    const uint8_t *operands[STEP_OPERANDS];
};

/* A source's bytes of the span: where they lie if its piece has them all, and else in `room`. */
static const uint8_t *span_of(struct combining *combining, const struct value *source, uint8_t *room)
{
    job_spend(combining->job, string_work(combining->size));
    struct slice piece = string_piece(source, combining->offset, combining->offset + combining->size);
    if (piece.size == combining->size)
        return piece.data;
    string_read(source, combining->offset, combining->size, room, NULL);
    return room;
}

static const uint8_t *take_step(const struct combining *combining, const struct step *step, uint8_t *target)
{
    combining->kernel->combine(step->operation, step->operands, step->count, target, combining->size);
    return target;
}

static void begin_step(struct step *step, enum set_operator operation, const uint8_t *first)
{
    step->operation = operation;
    step->operands[0] = first;
    step->count = 1;
}

static const struct step *pair(struct step *step, enum set_operator operation, const uint8_t *left,
                               const uint8_t *right)
{
    begin_step(step, operation, left);
    step->operands[step->count++] = right;
    return step;
}

/* Of one source or more, from the left. A step has room for only one operand that needs padding. */
static const struct step *fold(struct combining *combining, struct step *step, enum set_operator operation,
                               const struct value *sources, size_t count)
{
    begin_step(step, operation, span_of(combining, &sources[0], combining->folded));
    for (size_t i = 1; i < count; i++) {
        if (step->count == STEP_OPERANDS || step->operands[step->count - 1] == combining->padded)
            begin_step(step, operation, take_step(combining, step, combining->folded));
        step->operands[step->count++] = span_of(combining, &sources[i], combining->padded);
    }
    return step;
}

/* The bits that an odd number of sources have, less those that were seen a second time. */
static const struct step *in_just_one(struct combining *combining, struct step *step,
                                      const struct value *sources, size_t count)
{
    const uint8_t *odd = span_of(combining, &sources[0], combining->folded);
    memset(combining->twice, 0, combining->size);
    for (size_t i = 1; i < count; i++) {
        const uint8_t *next = span_of(combining, &sources[i], combining->padded);
        take_step(combining, pair(step, SET_INTERSECTION, odd, next), combining->shared);
        take_step(combining, pair(step, SET_UNION, combining->twice, combining->shared), combining->twice);
        odd = take_step(combining, pair(step, SET_SYMMETRIC_DIFFERENCE, odd, next), combining->folded);
    }
    return pair(step, SET_DIFFERENCE, odd, combining->twice);
}

/* The union of all the others meets the first. */
static const struct step *others_with_first(struct combining *combining, struct step *step,
                                            enum set_operator operation, const struct value *sources,
                                            size_t count)
{
    if (count > 1)
        take_step(combining, fold(combining, step, SET_UNION, sources + 1, count - 1), combining->folded);
    return pair(step, operation, combining->folded, span_of(combining, &sources[0], combining->padded));
}

static const struct step *last_step(struct combining *combining, struct step *step, enum bitmap_operator how,
                                    const struct value *sources, size_t count)
{
    static const enum set_operator operations[] = {
        [BITMAP_AND] = SET_INTERSECTION,         [BITMAP_OR] = SET_UNION,
        [BITMAP_XOR] = SET_SYMMETRIC_DIFFERENCE, [BITMAP_NOT] = SET_SYMMETRIC_DIFFERENCE,
        [BITMAP_DIFF] = SET_DIFFERENCE,          [BITMAP_DIFF1] = SET_DIFFERENCE,
        [BITMAP_ANDOR] = SET_INTERSECTION,
    };
    if (how == BITMAP_ONE)
        return in_just_one(combining, step, sources, count);
    if (how == BITMAP_NOT || how == BITMAP_DIFF1 || how == BITMAP_ANDOR)
        return others_with_first(combining, step, operations[how], sources, count);
    return fold(combining, step, operations[how], sources, count);
}

size_t bitmap_combined_size(const struct value *sources, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size = MAX(size, string_size(&sources[i]));
    return size;
}

void bitmap_combine(enum bitmap_operator how, const struct value *sources, size_t count, struct value *result,
                    struct job *job)
{
    size_t size = bitmap_combined_size(sources, count);
    struct combining combining;
    combining.kernel = byte_kernel_fastest();
    combining.job = job;
    /* This stands for the others if there are none. */
    if (count == 1)
        memset(combining.folded, how == BITMAP_NOT ? UINT8_MAX : 0, MIN(size, STRING_PAGE_SPAN));
    for (size_t offset = 0; offset < size; offset += STRING_PAGE_SPAN) {
        combining.offset = offset;
        combining.size = MIN(size - offset, STRING_PAGE_SPAN);
        struct step room;
        const struct step *step = last_step(&combining, &room, how, sources, count);
        if (size <= STRING_FLAT_MAX)
            string_write(result, 0, slice_of(take_step(&combining, step, combining.folded), size), job);
        else
            take_step(&combining, step, string_open_span(result, offset, combining.size));
        if (offset + combining.size < size)
            string_settle_span(result, offset);
        job_spend(job, string_work(combining.size));
    }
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
