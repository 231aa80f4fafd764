#include "commands/string_reply_internal.h"

#include "types/string/string.h"

enum {
    FRESH_MEMORY_FACTOR = 4 /* a long reply is written to memory that has to be faulted in */
};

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
