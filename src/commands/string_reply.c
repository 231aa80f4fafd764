#include "commands/string_reply_internal.h"

#include "types/string/string.h"

enum {
    FRESH_MEMORY_FACTOR = 4,              /* a long reply is written to memory that has to be faulted in */
    SHORTEST_LOAN = 2 * STRING_PAGE_SPAN, /* less is quicker to copy */
};

/* The reply of a write, or of a command in a block, may yet be taken back. */
bool reply_lend_string(struct call *call, const struct value *string, size_t offset, size_t size)
{
    return size >= SHORTEST_LOAN && call->reply->lend && !call->is_nested && !call->job &&
           !(call->command->flags & WRITES) && call->reply->lend(call->reply, string, offset, size);
}

void reply_string_range(struct call *call, const struct value *string, size_t offset, size_t size)
{
    reply_bulk_begin(call->reply, size);
    for (size_t end = offset + size; offset < end && !call->reply->overflowed;) {
        struct slice piece = string_piece(string, offset, end);
        reply_raw(call->reply, piece);
        offset += piece.size;
        job_spend(call->job, FRESH_MEMORY_FACTOR * string_work(piece.size));
    }
    reply_bulk_end(call->reply);
}

void reply_string(struct call *call, const struct value *string)
{
    if (string->object)
        reply_string_range(call, string, 0, string_size(string));
    else
        reply_bulk(call->reply, string->flat);
}
