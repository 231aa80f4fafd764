#include "commands/string/lcs_commands_internal.h"

#include "types/string/string.h"

enum {
    CELL_LIMIT = 1 << 27, /* what fits in Redis's table of 512 MB */
    CELLS_PER_WORK = 4,
    MATCH_WORK = 20
};

struct options {
    bool length_only;
    bool indexes;
    bool with_match_length;
    int64_t least_match_length;
};

/* The way back needs one bit for each pair of positions: whether it drops a byte of `a` or one of `b`. */
struct alignment {
    struct slice a, b;
    uint8_t *drops_a;
    size_t length;
};

/* A run that both strings have. */
struct match {
    size_t a_start, b_start, size;
};

static bool parse_options(struct call *call, struct options *options)
{
    for (size_t i = 2; i < call->count; i++) {
        if (slice_is(call->args[i], "idx")) {
            options->indexes = true;
        } else if (slice_is(call->args[i], "len")) {
            options->length_only = true;
        } else if (slice_is(call->args[i], "withmatchlen")) {
            options->with_match_length = true;
        } else if (slice_is(call->args[i], "minmatchlen") && i + 1 < call->count) {
            if (!call_integer(call, call->args[++i], &options->least_match_length))
                return false;
        } else {
            return call_syntax_error(call);
        }
    }
    if (options->indexes && options->length_only)
        return call_refuse(call, "If you want both the length and indexes, please just use IDX.");
    return true;
}

static void align(struct alignment *alignment, struct arena *arena, struct job *job)
{
    struct slice a = alignment->a, b = alignment->b;
    if (a.size == 0 || b.size == 0)
        return;
    /* Under the limit of cells the shorter string, and so any length, fits 16 bits. */
    uint16_t *row = arena_allocate(arena, b.size * sizeof *row);
    alignment->drops_a = arena_allocate(arena, a.size * b.size / 8 + 1);
    unsigned bits = 0;
    for (size_t i = 0, cell = 0; i < a.size; i++) {
        unsigned left = 0, diagonal = 0;
        for (size_t j = 0; j < b.size; j++, cell++) {
            unsigned above = i ? row[j] : 0;
            bits = (cell % 8 ? bits : 0) | (unsigned)(above > left) << cell % 8;
            alignment->drops_a[cell / 8] = (uint8_t)bits;
            left = a.data[i] == b.data[j] ? diagonal + 1 : MAX(above, left);
            row[j] = (uint16_t)left;
            diagonal = above;
            if (cell % KIB == 0)
                job_spend(job, KIB / CELLS_PER_WORK);
        }
        alignment->length = left;
    }
}

/* Moves `match` to the run before it. False when there is none. */
static bool previous_match(const struct alignment *alignment, struct match *match, struct job *job)
{
    size_t i = match->a_start, j = match->b_start, size = 0;
    while (i > 0 && j > 0 && alignment->a.data[i - 1] != alignment->b.data[j - 1]) {
        size_t cell = (i - 1) * alignment->b.size + j - 1;
        if (alignment->drops_a[cell / 8] >> cell % 8 & 1)
            i--;
        else
            j--;
        job_spend(job, 1);
    }
    for (; i > 0 && j > 0 && alignment->a.data[i - 1] == alignment->b.data[j - 1]; i--, j--)
        size++;
    *match = (struct match){i, j, size};
    job_spend(job, MATCH_WORK);
    return size > 0;
}

static void reply_subsequence(struct call *call, const struct alignment *alignment)
{
    uint8_t *bytes = arena_allocate(&call->transaction->arena, alignment->length);
    size_t at = alignment->length;
    for (struct match match = {alignment->a.size, alignment->b.size, 0};
         previous_match(alignment, &match, call->job);) {
        at -= match.size;
        memcpy(bytes + at, alignment->a.data + match.a_start, match.size);
    }
    reply_bulk(call->reply, slice_of(bytes, alignment->length));
}

static void reply_span(struct reply *reply, size_t start, size_t size)
{
    reply_array(reply, 2);
    reply_count(reply, start);
    reply_count(reply, start + size - 1);
}

static void reply_indexes(struct call *call, const struct alignment *alignment, const struct options *options)
{
    struct reply *reply = call->reply;
    reply_map(reply, 2);
    reply_bulk_text(reply, "matches");
    size_t mark = reply_mark(reply), count = 0;
    for (struct match match = {alignment->a.size, alignment->b.size, 0};
         previous_match(alignment, &match, call->job);) {
        if ((int64_t)match.size < options->least_match_length)
            continue;
        reply_array(reply, options->with_match_length ? 3 : 2);
        reply_span(reply, match.a_start, match.size);
        reply_span(reply, match.b_start, match.size);
        if (options->with_match_length)
            reply_count(reply, match.size);
        count++;
    }
    reply_array_at(reply, mark, count);
    reply_bulk_text(reply, "len");
    reply_count(reply, alignment->length);
}

void lcs_command(struct call *call)
{
    struct value a, b;
    if (transaction_read(call->transaction, call->args[0], VALUE_STRING, &a) == STATUS_WRONG_TYPE ||
        transaction_read(call->transaction, call->args[1], VALUE_STRING, &b) == STATUS_WRONG_TYPE) {
        call_refuse(call, "The specified keys must contain string values");
        return;
    }
    struct options options = {0};
    if (!parse_options(call, &options))
        return;
    uint64_t cells = (string_size(&a) + 1) * (string_size(&b) + 1);
    if (cells > CELL_LIMIT) {
        call_refuse(call, "Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len");
        return;
    }
    /* A bit for each cell, both strings, and a row of lengths. */
    uint64_t scratch = cells / 8 + (string_size(&a) + string_size(&b)) * (1 + sizeof(uint32_t));
    if (call_defer(call, cells / CELLS_PER_WORK) || !call_afford(call, 0, scratch))
        return;

    struct arena *arena = &call->transaction->arena;
    struct alignment alignment = {.a = string_bytes(&a, arena, call->job)};
    alignment.b = string_bytes(&b, arena, call->job);
    align(&alignment, arena, call->job);
    if (options.length_only)
        reply_count(call->reply, alignment.length);
    else if (options.indexes)
        reply_indexes(call, &alignment, &options);
    else
        reply_subsequence(call, &alignment);
}
