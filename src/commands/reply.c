#include "commands/reply.h"

#include "base/number.h"
#include "base/require.h"
#include "base/score.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    HEADER_SIZE = 1 + INTEGER_TEXT_SIZE + 2,
    SCORE_REPLY_SIZE = sizeof "$99\r\n\r\n" + SCORE_TEXT_SIZE,
    SPELT_SCORES = 32, /* at a time */
    ERROR_SIZE = 4096
};

/* Room for up to `size` bytes at the end of the output, or NULL past the limit. */
static inline uint8_t *room_for(struct reply *reply, size_t size)
{
    reply->overflowed |= reply->out->size + size > reply->limit;
    return reply->overflowed ? NULL : buffer_reserve(reply->out, size);
}

static inline void end_at(struct reply *reply, const uint8_t *end)
{
    reply->out->size = (size_t)(end - reply->out->data);
}

static inline uint8_t *put_line_end(uint8_t *at)
{
    return slice_copy(at, SLICE("\r\n"));
}

static inline uint8_t *put_header(uint8_t *at, char type, int64_t number)
{
    *at++ = (uint8_t)type;
    if (number < 0 || number > 99)
        return put_line_end(at + integer_format(number, at).size);
    if (number > 9)
        *at++ = (uint8_t)('0' + number / 10);
    *at = (uint8_t)('0' + number % 10);
    return put_line_end(at + 1);
}

#define BULK_HEADER(n) "$" #n "\r\n"
#define TEN_HEADERS(t)                                                                                       \
    BULK_HEADER(t##0), BULK_HEADER(t##1), BULK_HEADER(t##2), BULK_HEADER(t##3), BULK_HEADER(t##4),           \
        BULK_HEADER(t##5), BULK_HEADER(t##6), BULK_HEADER(t##7), BULK_HEADER(t##8), BULK_HEADER(t##9)

static const char bulk_headers[][8] = {TEN_HEADERS(),  TEN_HEADERS(1), TEN_HEADERS(2), TEN_HEADERS(3),
                                       TEN_HEADERS(4), TEN_HEADERS(5), TEN_HEADERS(6)};

/* Without a branch on the digits of a short size. It writes eight bytes or more. */
static inline uint8_t *put_bulk_header(uint8_t *at, size_t size)
{
    if (size >= COUNT_OF(bulk_headers))
        return put_header(at, '$', (int64_t)size);
    memcpy(at, bulk_headers[size], sizeof *bulk_headers);
    return at + strlen("$0\r\n") + (size > 9);
}

static void header(struct reply *reply, char type, int64_t number)
{
    uint8_t *at = room_for(reply, HEADER_SIZE);
    if (at)
        end_at(reply, put_header(at, type, number));
}

static void line(struct reply *reply, char type, struct slice text)
{
    uint8_t *at = room_for(reply, 1 + text.size + 2);
    if (!at)
        return;
    *at = (uint8_t)type;
    end_at(reply, put_line_end(slice_copy(at + 1, text)));
}

void reply_raw(struct reply *reply, struct slice bytes)
{
    uint8_t *at = room_for(reply, bytes.size);
    if (at)
        end_at(reply, slice_copy(at, bytes));
}

void reply_ok(struct reply *reply)
{
    line(reply, '+', SLICE("OK"));
}

void reply_simple(struct reply *reply, const char *text)
{
    line(reply, '+', slice_of_text(text));
}

void reply_error(struct reply *reply, const char *format, ...)
{
    char text[ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *at = text; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    line(reply, '-', slice_of_text(text));
}

void reply_integer(struct reply *reply, int64_t value)
{
    header(reply, ':', value);
}

void reply_count(struct reply *reply, uint64_t count)
{
    header(reply, ':', (int64_t)count);
}

void reply_bulk(struct reply *reply, struct slice bytes)
{
    uint8_t *at = room_for(reply, HEADER_SIZE + bytes.size + 2);
    if (at)
        end_at(reply, put_line_end(short_copy(put_header(at, '$', (int64_t)bytes.size), bytes)));
}

size_t reply_bulks(struct reply *reply, const struct slice *texts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += texts[i].size;
    uint8_t *at = room_for(reply, size + count * (HEADER_SIZE + 2));
    if (!at)
        return size;
    for (size_t i = 0; i < count; i++) {
        struct slice text = texts[i];
        at = put_line_end(short_copy(put_bulk_header(at, text.size), text));
    }
    end_at(reply, at);
    return size;
}

void reply_padded_bulks(struct reply *reply, const struct slice *texts, size_t count, size_t size)
{
    const size_t half = REPLY_PADDED_SIZE / 2;
    uint8_t *at = count ? room_for(reply, size + count * sizeof *bulk_headers + REPLY_PADDED_SIZE) : NULL;
    if (!at)
        return;
    /* It loads a text ahead, as some processors hold a load back until earlier stores know their addresses.
     */
    struct slice next = texts[0];
    for (size_t i = 1; i <= count; i++) {
        struct slice text = next;
        next = texts[i - (i == count)];
        at = put_bulk_header(at, text.size);
        memcpy(at, text.data, half);
        if (text.size > half)
            memcpy(at + half, text.data + half, half);
        at = put_line_end(at + text.size);
    }
    end_at(reply, at);
}

void reply_bulk_text(struct reply *reply, const char *text)
{
    reply_bulk(reply, slice_of_text(text));
}

void reply_bulk_integer(struct reply *reply, int64_t value)
{
    uint8_t room[INTEGER_TEXT_SIZE];
    reply_bulk(reply, integer_format(value, room));
}

void reply_bulk_begin(struct reply *reply, size_t size)
{
    header(reply, '$', (int64_t)size);
    /* Growing piece by piece would copy it again. A longer one may be sent before it is whole. */
    if (!reply->overflowed && reply->out->size + size <= reply->limit)
        buffer_reserve(reply->out, MIN(size + 2, MIB));
}

void reply_bulk_end(struct reply *reply)
{
    reply_raw(reply, SLICE("\r\n"));
}

/* The score is spelt in place, after the header that a number of its size most likely needs. */
ALWAYS_INLINED static inline uint8_t *put_score(uint8_t *at, double score, bool resp3)
{
    const size_t short_header = sizeof "$9\r\n" - 1;
    uint8_t *start = at + (resp3 ? 1 : short_header + (fabs(score) >= 1e9));
    struct slice text = score_format(score, start);
    if (resp3) {
        *at = ',';
        return put_line_end(start + text.size);
    }
    uint8_t *wanted = at + short_header + (text.size > 9);
    if (wanted != start)
        memmove(wanted, start, text.size);
    return put_line_end(put_header(at, '$', (int64_t)text.size) + text.size);
}

void reply_double(struct reply *reply, double value)
{
    uint8_t *at = room_for(reply, SCORE_REPLY_SIZE);
    if (at)
        end_at(reply, put_score(at, value, reply->resp3));
}

size_t reply_scored_bulks(struct reply *reply, const struct slice *texts, const double *scores, size_t count,
                          bool in_pairs)
{
    const struct slice pair = SLICE("*2\r\n");
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += texts[i].size;
    uint8_t *at = room_for(reply, size + count * (pair.size + HEADER_SIZE + 2 + SCORE_REPLY_SIZE));
    if (!at)
        return size;
    bool resp3 = reply->resp3;
    struct slice spelt[SPELT_SCORES];
    struct score_room rooms[SPELT_SCORES];
    for (size_t i = 0; i < count; i++) {
        if (i % SPELT_SCORES == 0)
            scores_format(scores + i, MIN(count - i, SPELT_SCORES), spelt, rooms);
        struct slice text = texts[i], score = spelt[i % SPELT_SCORES];
        at = in_pairs ? slice_copy(at, pair) : at;
        at = put_line_end(short_copy(put_bulk_header(at, text.size), text));
        at = resp3 ? slice_copy(at, SLICE(",")) : put_bulk_header(at, score.size);
        at = put_line_end(short_copy(at, score));
    }
    end_at(reply, at);
    return size;
}

void reply_verbatim(struct reply *reply, struct slice text)
{
    struct slice format = reply->resp3 ? SLICE("txt:") : SLICE("");
    header(reply, reply->resp3 ? '=' : '$', (int64_t)(format.size + text.size));
    reply_raw(reply, format);
    reply_raw(reply, text);
    reply_bulk_end(reply);
}

void reply_null(struct reply *reply)
{
    reply_raw(reply, reply->resp3 ? SLICE("_\r\n") : SLICE("$-1\r\n"));
}

void reply_null_array(struct reply *reply)
{
    reply_raw(reply, reply->resp3 ? SLICE("_\r\n") : SLICE("*-1\r\n"));
}

void reply_array(struct reply *reply, uint64_t count)
{
    header(reply, '*', (int64_t)count);
}

void reply_set(struct reply *reply, uint64_t count)
{
    header(reply, reply->resp3 ? '~' : '*', (int64_t)count);
}

void reply_map(struct reply *reply, uint64_t count)
{
    header(reply, reply->resp3 ? '%' : '*', (int64_t)(reply->resp3 ? count : 2 * count));
}

void reply_push(struct reply *reply, uint64_t count)
{
    header(reply, reply->resp3 ? '>' : '*', (int64_t)count);
}

size_t reply_mark(struct reply *reply)
{
    reply->is_marked = true;
    return reply->out->size;
}

void reply_move_to(struct reply *reply, size_t mark, size_t start)
{
    uint8_t moved[REPLY_MOVE_LIMIT];
    size_t size = reply->out->size - start;
    if (reply->overflowed)
        return;
    REQUIRE(size <= sizeof moved);
    uint8_t *bytes = reply->out->data;
    memcpy(moved, bytes + start, size);
    memmove(bytes + mark + size, bytes + mark, start - mark);
    memcpy(bytes + mark, moved, size);
}

void reply_array_at(struct reply *reply, size_t mark, uint64_t count)
{
    size_t start = reply_mark(reply);
    reply_array(reply, count);
    reply_move_to(reply, mark, start);
}

void reply_set_at(struct reply *reply, size_t mark, uint64_t count)
{
    size_t start = reply_mark(reply);
    reply_set(reply, count);
    reply_move_to(reply, mark, start);
}

void reply_bulk_at(struct reply *reply, size_t mark)
{
    size_t start = reply_mark(reply);
    header(reply, '$', (int64_t)(start - mark));
    reply_move_to(reply, mark, start);
    reply_bulk_end(reply);
}
