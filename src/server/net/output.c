#include "server/net/output.h"

#include "base/memory.h"
#include "base/require.h"
#include "types/string/string.h"
#include "types/view.h"

#define SEALED_SIZE (64 * KIB)
/* Freeing a hundred megabytes at once takes milliseconds, so a large block's pages go back to the
 * system in steps of this size as it is sent. */
#define RETURN_STEP MIB

/* It has either bytes or a view. */
struct output_block {
    struct link link;
    uint64_t position;
    size_t size;
    struct buffer bytes;
    size_t returned; /* leading bytes whose pages have gone back */
    struct view *view;
    size_t offset; /* in the view's string */
};

static struct output_block *block_of(const struct link *link)
{
    return link ? CONTAINER_OF(link, struct output_block, link) : NULL;
}

void output_hold(struct output *output, uint64_t position, uint64_t lsn)
{
    size_t count = output->gate_count;
    if (output_awaited_lsn(output) >= lsn)
        return;
    if (count == COUNT_OF(output->gates))
        output->gates[count - 1].lsn = lsn;
    else
        output->gates[output->gate_count++] = (struct gate){position, lsn};
}

void output_release(struct output *output, uint64_t durable_lsn)
{
    while (output->gate_count > 0 && output->gates[0].lsn <= durable_lsn) {
        output->gates[0] = output->gates[1];
        output->gate_count--;
    }
}

static void enqueue(struct output *output, struct output_block *block)
{
    block->position = output->tail_position;
    linked_list_append(&output->blocks, &block->link);
    output->tail_position += block->size;
}

static void seal(struct output *output, struct buffer *bytes)
{
    if (bytes->size == 0)
        return;
    struct output_block *block = memory_allocate(sizeof *block);
    *block = (struct output_block){.size = bytes->size, .bytes = *bytes};
    enqueue(output, block);
    *bytes = (struct buffer){0};
}

void output_adopt(struct output *output, struct buffer *bytes)
{
    if (bytes->size < SEALED_SIZE) {
        buffer_append(&output->tail, buffer_slice(bytes));
    } else {
        seal(output, &output->tail);
        seal(output, bytes);
    }
    buffer_free(bytes);
}

void output_lend(struct output *output, const struct value *string, size_t offset, size_t size)
{
    REQUIRE(!output->loan && size > 0);
    output->loan = memory_allocate(sizeof *output->loan);
    *output->loan = (struct output_block){
        .position = output_end(output), .size = size, .view = view_take(string), .offset = offset};
}

static void enqueue_loan(struct output *output)
{
    struct buffer before = output->tail;
    size_t cut = output->loan->position - output->tail_position;
    REQUIRE(cut > 0 && cut <= before.size);
    output->tail = (struct buffer){0};
    buffer_append(&output->tail, slice_of(before.data + cut, before.size - cut));
    before.size = cut;
    seal(output, &before);
    enqueue(output, output->loan);
    output->discount += output->loan->size - output->loan->size / OUTPUT_LENT_PER_WEIGHT;
    output->loan = NULL;
}

static void copy_loan(struct output_block *block)
{
    string_read(view_value(block->view), block->offset, block->size,
                buffer_extend(&block->bytes, block->size), NULL);
    view_release(block->view, NULL);
    block->view = NULL;
}

void output_end_loans(struct output *output)
{
    if (output->loan)
        enqueue_loan(output);
    for (struct output_block *block = block_of(output->blocks.first); block;
         block = block_of(block->link.next))
        if (block->view)
            copy_loan(block);
}

bool output_is_excerpt(const struct value *string, size_t size)
{
    return size < string_size(string) / 2;
}

void output_copy_excerpts(struct output *output, size_t reach)
{
    for (struct output_block *block = block_of(output->blocks.first);
         block && block->position < output->sent_position + reach; block = block_of(block->link.next))
        if (block->view && output_is_excerpt(view_value(block->view), block->size))
            copy_loan(block);
}

uint64_t output_lent_size(const struct output *output)
{
    uint64_t size = 0;
    for (struct output_block *block = block_of(output->blocks.first); block;
         block = block_of(block->link.next))
        size += block->view ? block->size : 0;
    return size;
}

NOT_INLINED static void queue_tail(struct output *output)
{
    if (output->loan) {
        enqueue_loan(output);
        return;
    }
    seal(output, &output->tail);
    /* The next is likely to fill too, and would be copied at each step of growing. */
    buffer_reserve(&output->tail, SEALED_SIZE + SEALED_SIZE / 4);
}

void output_settle(struct output *output)
{
    if (output->loan || output->tail.size >= SEALED_SIZE)
        queue_tail(output);
}

/* From `position` on, and not past `end`. A NULL block is the tail. */
static struct slice piece_at(const struct output *output, const struct output_block *block, uint64_t position,
                             uint64_t end)
{
    if (!block)
        return slice_of(output->tail.data + (position - output->tail_position), end - position);
    size_t from = position - block->position, to = MIN(block->size, end - block->position);
    return block->view ? string_piece(view_value(block->view), block->offset + from, block->offset + to)
                       : slice_of(block->bytes.data + from, to - from);
}

size_t output_peek(const struct output *output, struct slice pieces[OUTPUT_PIECES])
{
    const struct output_block *block = block_of(output->blocks.first);
    uint64_t position = output->sent_position;
    uint64_t end = position + output_sendable(output);
    size_t count = 0, room = OUTPUT_SEND_LIMIT;
    while (position < end && room > 0 && count < OUTPUT_PIECES) {
        if (block && position == block->position + block->size)
            block = block_of(block->link.next);
        bool is_lent = block && block->view;
        struct slice piece = piece_at(output, block, position, is_lent ? end : MIN(end, position + room));
        room -= MIN(room, is_lent ? piece.size / OUTPUT_LENT_PER_WEIGHT : piece.size);
        position += piece.size;
        pieces[count++] = piece;
    }
    return count;
}

static void drop(struct output_block *block)
{
    linked_list_remove(&block->link);
    if (block->view)
        view_release(block->view, NULL);
    buffer_free(&block->bytes);
    memory_free(block);
}

void output_advance(struct output *output, size_t sent)
{
    output->sent_position += sent;
    for (struct output_block *block; (block = block_of(output->blocks.first)); drop(block)) {
        size_t offset = output->sent_position - block->position;
        if (offset >= block->size)
            continue;
        if (!block->view && offset - block->returned >= RETURN_STEP)
            block->returned +=
                memory_give_back(block->bytes.data + block->returned, offset - block->returned);
        return;
    }
    if (output_unsent(output) == 0) {
        output->tail_position = output->sent_position;
        output->tail.size = 0;
    }
}

bool output_discard(struct output *output)
{
    if (output->loan)
        enqueue_loan(output);
    seal(output, &output->tail);
    buffer_free(&output->tail);
    output_advance(output, MIN(output_unsent(output), 2 * RETURN_STEP));
    return output->blocks.count == 0;
}
