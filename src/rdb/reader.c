/* Building a value takes the heap, and so one thread. Another parses the next lot of items meanwhile. */
#include "rdb/rdb.h"

#include "base/memory.h"
#include "base/prefetch.h"
#include "base/threads/side_task.h"
#include "rdb/parser_internal.h"

#include <inttypes.h>

#define LOT_SIZE (2 * MIB)

enum {
    LOT_ITEMS = 4096
};

struct lot {
    struct rdb_parsed_item *items;
    size_t count;
    size_t capacity;
    struct buffer bytes;
    bool is_last; /* it ends with RDB_END, or a failure follows it */
};

struct rdb_reader {
    struct value_space *space;
    struct lot in_hand;
    size_t taken; /* of its items */

    /* The task's, while it runs. */
    _Alignas(CACHE_LINE) struct rdb_parser parser;
    struct lot next;
    struct side_task task;
};

struct rdb_reader *rdb_reader_create(FILE *file, struct value_space *space)
{
    struct rdb_reader *reader = memory_aligned(_Alignof(struct rdb_reader), sizeof *reader);
    *reader = (struct rdb_reader){space, .parser.input = {.file = file, .allowance = UINT64_MAX}};
    return reader;
}

static void *parse_lot(void *context)
{
    struct rdb_reader *reader = context;
    struct lot *lot = &reader->next;
    struct buffer *bytes = &reader->parser.input.elements;
    *bytes = lot->bytes;
    buffer_reset(bytes, 8 * LOT_SIZE);
    buffer_reserve(bytes, 0);
    for (lot->count = 0; !lot->is_last && lot->count < LOT_ITEMS && bytes->size < LOT_SIZE;) {
        lot->items = memory_grow(lot->items, &lot->capacity, lot->count + 1, sizeof *lot->items);
        lot->is_last = !rdb_parser_next(&reader->parser, &lot->items[lot->count]) ||
                       lot->items[lot->count++].item.kind == RDB_END;
    }
    lot->bytes = *bytes;
    *bytes = (struct buffer){0};
    return NULL;
}

static void take_next_lot(struct rdb_reader *reader)
{
    side_task_await(&reader->task);
    if (reader->parser.version == 0)
        parse_lot(reader);
    struct lot spent = reader->in_hand;
    reader->in_hand = reader->next;
    reader->next = spent;
    reader->taken = 0;
    if (!reader->in_hand.is_last)
        side_task_start(&reader->task, parse_lot, reader);
}

enum status rdb_reader_next(struct rdb_reader *reader, struct rdb_item *item, struct error *error)
{
    const struct lot *lot = &reader->in_hand;
    if (reader->taken == lot->count && !lot->is_last)
        take_next_lot(reader);
    if (reader->taken == lot->count) {
        *error = reader->parser.input.error;
        return reader->parser.input.status;
    }
    const struct rdb_parsed_item *parsed = &lot->items[reader->taken++];
    *item = parsed->item;
    item->key.data = lot->bytes.data + parsed->start;
    if (item->kind != RDB_KEY ||
        rdb_build(parsed->parts, item->key.data + item->key.size, reader->space, &item->contents, NULL))
        return STATUS_OK;
    enum status status = error_set(
        error, STATUS_DAMAGED, "at offset %" PRIu64 ": a member or field comes twice", parsed->end_offset);
    return rdb_blame_key(item->key, status, error);
}

struct rdb_end rdb_reader_end(struct rdb_reader *reader)
{
    side_task_await(&reader->task);
    const struct rdb_parser *parser = &reader->parser;
    return (struct rdb_end){parser->role, parser->input.offset, parser->input.rest};
}

static void lot_free(struct lot *lot)
{
    memory_free(lot->items);
    buffer_free(&lot->bytes);
}

void rdb_reader_destroy(struct rdb_reader *reader)
{
    side_task_await(&reader->task);
    rdb_parser_free(&reader->parser);
    lot_free(&reader->in_hand);
    lot_free(&reader->next);
    memory_free(reader);
}
