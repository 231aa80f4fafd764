/* Writes replies in RESP2 or RESP3. A handler says what it means; the protocol's differences are here. */
#pragma once

#include "base/buffer.h"

struct value;

struct reply {
    struct buffer *out;
    size_t limit;    /* of `out`. Past it, output is dropped and `overflowed` is set */
    bool overflowed; /* a loop whose length the request chose should stop on it */
    bool resp3;
    bool is_marked; /* so what was written may yet change, and cannot be sent in pieces */

    /* For call_hand_over. The function is optional, and says whether the reply is now sure to be passed on.
     */
    bool (*accept)(struct reply *reply);
    /* Optional. Makes a range of a string the whole reply without copying it, or else returns false. */
    bool (*lend)(struct reply *reply, const struct value *string, size_t offset, size_t size);
    void *context;
};

void reply_ok(struct reply *reply);
void reply_simple(struct reply *reply, const char *text);
/* The text starts with its code: "ERR syntax error". Line breaks in it become spaces. */
PRINTF_LIKE(2) void reply_error(struct reply *reply, const char *format, ...);
void reply_integer(struct reply *reply, int64_t value);
void reply_count(struct reply *reply, uint64_t count);
void reply_bulk(struct reply *reply, struct slice bytes);
/* Each as a bulk string. Returns their bytes. */
size_t reply_bulks(struct reply *reply, const struct slice *texts, size_t count);
enum {
    REPLY_PADDED_SIZE = 64
};
/* The same, and faster, for texts of `size` bytes in all. Each is shorter than REPLY_PADDED_SIZE, and that
 * many bytes can be read where it begins. */
void reply_padded_bulks(struct reply *reply, const struct slice *texts, size_t count, size_t size);
void reply_bulk_text(struct reply *reply, const char *text);
void reply_bulk_integer(struct reply *reply, int64_t value);
/* A bulk string in pieces: the size, exactly that many bytes through reply_raw, then the end. */
void reply_bulk_begin(struct reply *reply, size_t size);
void reply_bulk_end(struct reply *reply);
void reply_raw(struct reply *reply, struct slice bytes);
void reply_double(struct reply *reply, double value);
/* Each text as a bulk string and then its score, the two in an array if `in_pairs`. Returns the texts' bytes.
 */
size_t reply_scored_bulks(struct reply *reply, const struct slice *texts, const double *scores, size_t count,
                          bool in_pairs);
void reply_verbatim(struct reply *reply, struct slice text);
void reply_null(struct reply *reply);
void reply_null_array(struct reply *reply);

/* Each is followed by its elements; a map's count is of pairs. */
void reply_array(struct reply *reply, uint64_t count);
void reply_set(struct reply *reply, uint64_t count);
void reply_map(struct reply *reply, uint64_t count);
void reply_push(struct reply *reply, uint64_t count);

/* For a count that is known only afterwards: mark, write the elements, then put the header before
 * them. That moves the elements, so a long reply should know its count. */
size_t reply_mark(struct reply *reply);
void reply_array_at(struct reply *reply, size_t mark, uint64_t count);
void reply_set_at(struct reply *reply, size_t mark, uint64_t count);
/* The same for the bytes of a bulk string, which it also ends. */
void reply_bulk_at(struct reply *reply, size_t mark);

enum {
    REPLY_MOVE_LIMIT = 128
};

/* Moves the few bytes written since the mark `start` to the earlier `mark`. */
void reply_move_to(struct reply *reply, size_t mark, size_t start);
