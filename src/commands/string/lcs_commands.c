#include "commands/string/lcs_commands_internal.h"

#include "types/string/string.h"

enum {
    CELL_LIMIT = 1 << 27, /* what fits in Redis's table of 512 MB */
    WORD_BITS = 64,
    ROWS_PER_WORK = 4,
    ROWS_AT_ONCE = 1024,
    MATCH_WORK = 20
};

struct options {
    bool length_only;
    bool indexes;
    bool with_match_length;
    int64_t least_match_length;
};

/* In the table of lengths, a row stands for a byte of `a` and a column for one of `b`. Along a row the length
 * rises by one or stays level, so a bit says which. Where the two bytes differ, the way back drops the one of
 * `b` if the row is level there, as Redis does, and else the one of `a`. */
struct alignment {
    struct slice a, b;
    uint64_t *level; /* for each 64 columns, a word for each row */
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

/* One addition takes 64 columns from a row to the next (Allison and Dix's method, in Hyyro's form). Each
 * row's carry waits for the next 64 columns. Returns the last row. */
static uint64_t align_columns(struct slice a, const uint64_t *columns_with, uint8_t *carries, uint64_t *level,
                              struct job *job)
{
    uint64_t row = UINT64_MAX;
    for (size_t start = 0; start < a.size; start += ROWS_AT_ONCE) {
        size_t end = MIN(start + ROWS_AT_ONCE, a.size);
        for (size_t i = start; i < end; i++) {
            uint64_t matches = row & columns_with[a.data[i]], sum, carried;
            bool carries_on = __builtin_add_overflow(row, carries[i], &carried);
            carries[i] = carries_on | __builtin_add_overflow(carried, matches, &sum);
            row = sum | (row ^ matches);
            if (level)
                level[i] = row;
        }
        job_spend(job, (end - start + WORD_BITS) / ROWS_PER_WORK);
    }
    return row;
}

/* Returns the length. `table` gets the alignment's `level`, unless it is NULL. */
static size_t align(struct slice a, struct slice b, uint64_t *table, struct arena *arena, struct job *job)
{
    if (a.size == 0 || b.size == 0)
        return 0;
    size_t length = 0;
    uint8_t *carries = arena_allocate(arena, a.size);
    job_zero(job, carries, a.size);
    uint64_t columns_with[UINT8_MAX + 1] = {0};
    for (size_t first = 0; first < b.size; first += WORD_BITS) {
        size_t width = MIN(b.size - first, WORD_BITS);
        for (size_t j = 0; j < width; j++)
            columns_with[b.data[first + j]] |= (uint64_t)1 << j;
        uint64_t *level = table ? table + first / WORD_BITS * a.size : NULL;
        length += (size_t)__builtin_popcountll(~align_columns(a, columns_with, carries, level, job));
        for (size_t j = 0; j < width; j++)
            columns_with[b.data[first + j]] = 0;
    }
    return length;
}

/* Moves `match` to the run before it. False when there is none. */
static bool previous_match(const struct alignment *alignment, struct match *match, struct job *job)
{
    size_t i = match->a_start, j = match->b_start, size = 0;
    while (i > 0 && j > 0 && alignment->a.data[i - 1] != alignment->b.data[j - 1]) {
        size_t is_level =
            alignment->level[(j - 1) / WORD_BITS * alignment->a.size + i - 1] >> (j - 1) % WORD_BITS & 1;
        j -= is_level;
        i -= 1 - is_level;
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
    uint64_t words = string_size(&a) * howmany(string_size(&b), WORD_BITS);
    uint64_t table_size = options.length_only ? 0 : words * sizeof(uint64_t);
    /* Both strings, and the carries. */
    uint64_t other_size = 2 * string_size(&a) + string_size(&b);
    if (call_defer(call, (words + other_size) / ROWS_PER_WORK) ||
        !call_afford(call, 0, table_size + other_size))
        return;

    struct arena *arena = &call->transaction->arena;
    struct alignment alignment = {.a = string_bytes(&a, arena, call->job)};
    alignment.b = string_bytes(&b, arena, call->job);
    if (options.length_only) {
        reply_count(call->reply, align(alignment.a, alignment.b, NULL, arena, call->job));
        return;
    }
    alignment.level = arena_allocate(arena, table_size);
    alignment.length = align(alignment.a, alignment.b, alignment.level, arena, call->job);
    if (options.indexes)
        reply_indexes(call, &alignment, &options);
    else
        reply_subsequence(call, &alignment);
}
