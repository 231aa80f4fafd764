#include "server/net/output.h"

#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#define SEALED_SIZE (64 * KIB)
/* Freeing a hundred megabytes at once takes milliseconds, so a large block's pages go back to the
 * system in steps of this size as it is sent. */
#define RETURN_STEP MIB

struct block {
    struct link link;
    struct buffer bytes;
    uint64_t position;
    size_t returned; /* leading bytes whose pages have gone back */
};

static struct block *first_block(const struct output *output)
{
    return output->blocks.first ? CONTAINER_OF(output->blocks.first, struct block, link) : NULL;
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

static void seal(struct output *output, struct buffer *bytes)
{
    if (bytes->size == 0)
        return;
    struct block *block = memory_zeroed(1, sizeof *block);
    block->bytes = *bytes;
    block->position = output->tail_position;
    linked_list_append(&output->blocks, &block->link);
    output->tail_position += bytes->size;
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

void output_settle(struct output *output)
{
    if (output->tail.size >= SEALED_SIZE)
        seal(output, &output->tail);
}

static struct slice next_bytes(const struct output *output, size_t limit)
{
    const struct block *block = first_block(output);
    const struct buffer *bytes = block ? &block->bytes : &output->tail;
    size_t offset = output->sent_position - (block ? block->position : output->tail_position);
    size_t size = MIN(bytes->size - offset, limit);
    return slice_of(size ? bytes->data + offset : NULL, size);
}

struct slice output_peek(const struct output *output)
{
    uint64_t open = output->gate_count ? output->gates[0].position - output->sent_position : UINT64_MAX;
    return next_bytes(output, MIN(open, OUTPUT_SEND_LIMIT));
}

static void return_pages(struct block *block, size_t sent)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *start = block->bytes.data + block->returned;
    start += -(uintptr_t)start % page_size;
    size_t size = (size_t)(block->bytes.data + sent - start) / page_size * page_size;
    madvise(start, size, MADV_DONTNEED);
    block->returned = (size_t)(start + size - block->bytes.data);
}

void output_advance(struct output *output, size_t sent)
{
    output->sent_position += sent;
    struct block *block = first_block(output);
    if (!block) {
        if (output_unsent(output) == 0) {
            output->tail_position = output->sent_position;
            output->tail.size = 0;
        }
        return;
    }
    size_t offset = output->sent_position - block->position;
    if (offset == block->bytes.size) {
        linked_list_remove(&block->link);
        buffer_free(&block->bytes);
        memory_free(block);
    } else if (offset - block->returned >= RETURN_STEP) {
        return_pages(block, offset);
    }
}

bool output_discard(struct output *output)
{
    seal(output, &output->tail);
    buffer_free(&output->tail);
    for (size_t budget = 2 * RETURN_STEP; budget > 0 && output->blocks.count > 0;) {
        size_t size = next_bytes(output, budget).size;
        output_advance(output, size);
        budget -= size;
    }
    return output->blocks.count == 0;
}
