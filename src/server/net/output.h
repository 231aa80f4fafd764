/* A client's unsent bytes, and which of them must wait for the log.
 *
 * Replies are written to `tail`. A tail that has grown large is sealed into a queue of blocks, so
 * nothing is ever moved to make room. A long string is not copied at all: a *loan* takes its place in the
 * queue, and it is sent from a view of its pages. All zeros is an empty output. */
#pragma once

#include "base/buffer.h"
#include "base/linked_list.h"

struct value;

/* What one client is sent in one turn: a fifth of a millisecond of copying, or so. */
#define OUTPUT_SEND_LIMIT (256 * KIB)

enum {
    /* Lent bytes need no making and take no memory, so this many of them weigh as one against that limit. */
    OUTPUT_LENT_PER_WEIGHT = 8,
    OUTPUT_PIECES = 1024, /* enough for a turn of those */
};

/* The bytes from `position` on wait until `lsn` is durable. */
struct gate {
    uint64_t position;
    uint64_t lsn;
};

/* Positions count bytes from the start of the connection. */
struct output {
    struct buffer tail;
    struct linked_list blocks;
    struct output_block *loan; /* one that is not yet in the queue */
    uint64_t discount;         /* what all loans so far weigh less than their size */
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

/* Of all that was ever added. */
static inline uint64_t output_weight(const struct output *output)
{
    return output_end(output) - output->discount;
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
/* Adds a range of a string, as it is now, after what the tail has so far. A reply may have one loan. It
 * counts as output from output_settle on, and until then the tail may only grow. */
void output_lend(struct output *output, const struct value *string, size_t offset, size_t size);
/* Turns every loan into a copy. Call before their heap is destroyed. */
void output_end_loans(struct output *output);
/* The memory that this would take. */
uint64_t output_lent_size(const struct output *output);
/* A loan keeps its whole string alive, and an *excerpt* is one that counts for much less than that. */
bool output_is_excerpt(const struct value *string, size_t size);
/* Turns the excerpts that begin within the next `reach` bytes into copies. */
void output_copy_excerpts(struct output *output, size_t reach);
/* Call between replies: queues the loan, and seals the tail if it is large. */
void output_settle(struct output *output);

/* How many bytes may be sent now. */
static inline uint64_t output_sendable(const struct output *output)
{
    return (output->gate_count ? output->gates[0].position : output_end(output)) - output->sent_position;
}

/* Borrows the first of those, up to a weight of OUTPUT_SEND_LIMIT, and returns the number of pieces. */
size_t output_peek(const struct output *output, struct slice pieces[OUTPUT_PIECES]);
void output_advance(struct output *output, size_t sent);

/* Throws some of the output away, in bounded time. Returns true once it holds no memory. */
bool output_discard(struct output *output);
