#include "commands/scan_internal.h"

#include "base/glob.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

enum {
    DEFAULT_COUNT = 10
};

bool scan_parse_cursor(struct scan *scan, struct call *call, size_t cursor_at)
{
    struct slice cursor = call->args[cursor_at];
    char *text = arena_allocate(&call->transaction->arena, cursor.size + 1);
    *slice_copy(text, cursor) = '\0';
    char *end;
    errno = 0;
    *scan = (struct scan){.call = call, .cursor = strtoull(text, &end, 10), .count = DEFAULT_COUNT};
    if (errno == 0 && end == text + cursor.size && !isspace((unsigned char)text[0]))
        return true;
    reply_error(call->reply, "ERR invalid cursor");
    return false;
}

bool scan_parse_options(struct scan *scan, size_t cursor_at)
{
    struct call *call = scan->call;
    for (size_t i = cursor_at + 1; i < call->count; i += 2) {
        bool valid = i + 1 < call->count;
        if (valid && slice_is(call->args[i], "count")) {
            int64_t count;
            if (!call_integer(call, call->args[i + 1], &count))
                return false;
            scan->count = (size_t)count;
            valid = count > 0;
        } else if (valid && slice_is(call->args[i], "match")) {
            scan->pattern = call->args[i + 1];
            scan->has_pattern = true;
            /* A match may take the pattern's size times the name's. */
            call_note_work(call, HEAVY_WORK);
        } else if (valid && cursor_at == 0 && slice_is(call->args[i], "type")) {
            scan->type = call->args[i + 1];
            scan->has_type = true;
        } else {
            valid = false;
        }
        if (!valid)
            return call_syntax_error(call);
    }
    scan->mark = reply_mark(call->reply);
    return true;
}

bool scan_matches(const struct scan *scan, struct slice name)
{
    return !scan->has_pattern || glob_match(scan->pattern, name, false);
}

static void write_head(struct reply *reply, uint64_t cursor, uint64_t elements)
{
    reply_array(reply, 2);
    reply_bulk_integer(reply, (int64_t)cursor);
    reply_array(reply, elements);
}

void scan_reply(struct scan *scan, uint64_t next_cursor)
{
    struct reply *reply = scan->call->reply;
    size_t start = reply_mark(reply);
    write_head(reply, next_cursor, scan->elements);
    reply_move_to(reply, scan->mark, start);
}

void scan_reply_empty(struct call *call)
{
    write_head(call->reply, 0, 0);
}
