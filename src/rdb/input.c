#include "rdb/input_internal.h"

#include "base/bytes.h"
#include "base/number.h"
#include "rdb/format_internal.h"
#include "rdb/packed_internal.h"
#include "types/string/string.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <lzf.h>
#include <stdarg.h>

enum {
    WINDOW_SIZE = 64 * 1024,
    LZF_MAX_RATIO = 88, /* three bytes copy at most 264 */
    ID_SIZE = 16,
};

void rdb_input_free(struct rdb_input *input)
{
    buffer_free(&input->window);
    buffer_free(&input->compressed);
    buffer_free(&input->first);
    buffer_free(&input->second);
    buffer_free(&input->elements);
}

void rdb_input_fail(struct rdb_input *input, enum status status, const char *format, ...)
{
    if (!rdb_input_ok(input))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(input->error.text, sizeof input->error.text, format, arguments);
    va_end(arguments);
    input->status = error_wrap(&input->error, status, "at offset %" PRIu64, input->offset);
}

uint64_t rdb_input_checksum(const struct rdb_input *input)
{
    return rdb_checksum(input->checksum, slice_of(input->window.data, input->window.size - input->rest.size));
}

static void refill(struct rdb_input *input)
{
    if (input->file) {
        input->checksum = rdb_input_checksum(input);
        input->window.size = 0;
        input->window.size = fread(buffer_reserve(&input->window, WINDOW_SIZE), 1, WINDOW_SIZE, input->file);
        input->rest = buffer_slice(&input->window);
        if (ferror(input->file))
            input->status =
                error_system(&input->error, errno, "cannot read at offset %" PRIu64, input->offset);
    }
    if (input->rest.size == 0)
        rdb_input_fail(input, STATUS_DAMAGED, "the data ends too soon");
}

static bool is_at_hand(const struct rdb_input *input, size_t size)
{
    return size <= input->rest.size && rdb_input_ok(input);
}

static const uint8_t *pass(struct rdb_input *input, size_t size)
{
    const uint8_t *start = input->rest.data;
    input->rest = slice_of(start + size, input->rest.size - size);
    input->offset += size;
    return start;
}

/* Up to `size` bytes, which last until the next read. None after a failure. */
static struct slice take(struct rdb_input *input, size_t size)
{
    if (input->rest.size == 0 && rdb_input_ok(input))
        refill(input);
    if (!rdb_input_ok(input))
        return SLICE("");
    size = MIN(MIN(size, input->rest.size), WINDOW_SIZE);
    job_spend(input->job, string_work(size));
    return slice_of(pass(input, size), size);
}

void rdb_input_bytes(struct rdb_input *input, void *out, size_t size)
{
    while (size > 0 && rdb_input_ok(input)) {
        struct slice taken = take(input, size);
        if (out)
            out = slice_copy(out, taken);
        size -= taken.size;
    }
    if (out && size > 0)
        memset(out, 0, size);
}

uint64_t rdb_input_fixed(struct rdb_input *input, size_t size)
{
    if (is_at_hand(input, sizeof(uint64_t)))
        return load_u64(pass(input, size)) & UINT64_MAX >> (64 - 8 * size);
    uint64_t number = 0;
    rdb_input_bytes(input, &number, size);
    return number;
}

static uint64_t finish_length(struct rdb_input *input, uint64_t first)
{
    if (first < RDB_LENGTH_14_BITS)
        return first;
    if (first < RDB_LENGTH_32_BITS)
        return (first - RDB_LENGTH_14_BITS) << 8 | rdb_input_fixed(input, 1);
    if (first == RDB_LENGTH_32_BITS)
        return be32toh((uint32_t)rdb_input_fixed(input, sizeof(uint32_t)));
    if (first == RDB_LENGTH_64_BITS)
        return be64toh(rdb_input_fixed(input, sizeof(uint64_t)));
    rdb_input_fail(input, STATUS_DAMAGED, "no length starts with byte %" PRIu64, first);
    return 0;
}

uint64_t rdb_input_length(struct rdb_input *input)
{
    return finish_length(input, rdb_input_fixed(input, 1));
}

static void allow(struct rdb_input *input, uint64_t size)
{
    if (size > STRING_MAX_SIZE)
        rdb_input_fail(input, STATUS_DAMAGED, "a string claims %" PRIu64 " bytes, past the limit of 512 MB",
                       size);
    else if (size > input->allowance)
        rdb_input_fail(input, STATUS_TOO_BIG, "the value is too large");
    else
        input->allowance -= size;
}

static void fill(struct rdb_input *input, struct buffer *room, uint64_t size)
{
    room->size = 0;
    while (room->size < size && rdb_input_ok(input))
        buffer_append(room, take(input, size - room->size));
}

static void read_compressed(struct rdb_input *input, struct buffer *room)
{
    uint64_t stored = rdb_input_length(input);
    uint64_t size = rdb_input_length(input);
    allow(input, MAX(stored, size));
    fill(input, &input->compressed, stored);
    if (!rdb_input_ok(input))
        return;
    if (size == 0 || size > stored * LZF_MAX_RATIO ||
        lzf_decompress(input->compressed.data, (unsigned)stored, buffer_extend(room, size), (unsigned)size) !=
            size)
        rdb_input_fail(input, STATUS_DAMAGED, "a compressed string does not expand to its length");
    job_spend(input->job, size / 4);
}

struct slice rdb_input_string(struct rdb_input *input, struct buffer *room)
{
    room->size = 0;
    uint64_t first = rdb_input_fixed(input, 1);
    if (first == RDB_STRING_LZF) {
        read_compressed(input, room);
    } else if (first >= RDB_STRING_INT8 && first <= RDB_STRING_INT32) {
        unsigned size = 1U << (first - RDB_STRING_INT8);
        int64_t number = rdb_extend_sign(rdb_input_fixed(input, size), size * 8);
        room->size = integer_format(number, buffer_reserve(room, INTEGER_TEXT_SIZE)).size;
    } else {
        uint64_t size = finish_length(input, first);
        allow(input, size);
        if (!input->file && is_at_hand(input, size))
            return slice_of(pass(input, size), size);
        fill(input, room, size);
    }
    return rdb_input_ok(input) ? buffer_slice(room) : SLICE("");
}

static void skip_string(struct rdb_input *input)
{
    struct buffer unused = {0};
    rdb_input_string(input, &unused);
    buffer_free(&unused);
}

void rdb_input_skip(struct rdb_input *input, const char *shape)
{
    for (; *shape; shape++)
        if (*shape == 'l')
            rdb_input_length(input);
        else if (*shape == 's')
            skip_string(input);
        else
            rdb_input_bytes(input, NULL, *shape == 't' ? sizeof(int64_t) : ID_SIZE);
}

void rdb_input_skip_counted(struct rdb_input *input, const char *shape)
{
    for (uint64_t left = rdb_input_length(input); left > 0 && rdb_input_ok(input); left--)
        rdb_input_skip(input, shape);
}
