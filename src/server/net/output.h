/* A client's unsent bytes, and which of them must wait for the log.
 *
 * Replies are written to `tail`. A tail that has grown large is sealed into a queue of blocks, so
 * nothing is ever moved to make room. All zeros is an empty output. */
#pragma once

#include "base/buffer.h"
#include "base/linked_list.h"

/* What one client is sent in one turn: a fifth of a millisecond of copying, or so. */
#define OUTPUT_SEND_LIMIT (256 * KIB)

/* The bytes from `position` on wait until `lsn` is durable. */
struct gate {
    uint64_t position;
    uint64_t lsn;
};

/* Positions count bytes from the start of the connection. */
struct output {
    struct buffer tail;
    struct linked_list blocks;
    uint64_t tail_position;
    uint64_t sent_position;
    /* The first stays as it is and the second takes in all later ones, so the first is sure to open. */
    struct gate gates[2];
    size_t gate_count;
};

static inline uint64_t output_end(const struct output *output)
{
    return output->tail_position + output->tail.size;
}

static inline uint64_t output_unsent(const struct output *output)
{
    return output_end(output) - output->sent_position;
}

/* What the last byte waits for, or 0. */
static inline uint64_t output_awaited_lsn(const struct output *output)
{
    return output->gate_count ? output->gates[output->gate_count - 1].lsn : 0;
}

/* Holds back everything from `position`, which is no earlier than in the last call. */
void output_hold(struct output *output, uint64_t position, uint64_t lsn);
/* Lets go of what waited for `durable_lsn` or less.  */
void output_release(struct output *output, uint64_t durable_lsn);

/* Adds `bytes` at the end without copying them, and leaves that buffer empty. */
void output_adopt(struct output *output, struct buffer *bytes);
/* Call between replies: seals the tail if it is large. */
void output_settle(struct output *output);

/* The next bytes that may be sent: at most OUTPUT_SEND_LIMIT, and empty if there are none. */
struct slice output_peek(const struct output *output);
void output_advance(struct output *output, size_t sent);

/* Throws some of the output away, in bounded time. Returns true once it holds no memory. */
bool output_discard(struct output *output);
