/* Strings: flat while small, then fixed ranges of bytes in pages, so that a change touches only the
 * pages that it reaches and a stretch that was never written takes no memory. */
#pragma once

#include "base/arena.h"
#include "base/work.h"
#include "types/value.h"

#define STRING_MAX_SIZE (512 * MIB)

/* Stored on disk. The table of keys also has packed strings (types/compact.h), which the calls below do not
 * take, but for string_assign. */
enum string_encoding {
    STRING_WHOLE = 0,  /* flat, as it was set */
    STRING_EDITED = 1, /* flat, and changed in place since; only OBJECT ENCODING tells them apart */
    STRING_PAGED = 2,
};

enum {
    STRING_FLAT_MAX = 4096,
    STRING_PAGE_SPAN = 4096
};

/* What a step over so many bytes costs, in job_spend's units: never nothing. */
static inline size_t string_work(size_t size)
{
    return work_of_bytes(size) + 1;
}

size_t string_size(const struct value *string);

/* Borrows at least one of the bytes from `offset` up to `end`: as many as lie together. Past the
 * string's end they are zero. */
struct slice string_piece(const struct value *string, size_t offset, size_t end);

/* Copies bytes out; past the string's end they are zero. */
void string_read(const struct value *string, size_t offset, size_t size, uint8_t *out, struct job *job);

/* All the bytes in one run: borrowed if the string is flat, else a copy in the arena. */
struct slice string_bytes(const struct value *string, struct arena *arena, struct job *job);

/* False unless the string is the canonical spelling of a 64-bit integer. */
MUST_USE bool string_integer(const struct value *string, int64_t *integer);

/* Replaces the contents of a flat string. */
void string_assign(struct value *string, struct slice bytes, struct job *job);

/* Overwrites from `offset`, first padding with zeros up to there. The end is within STRING_MAX_SIZE,
 * and `bytes` do not lie in the string itself. */
void string_write(struct value *string, size_t offset, struct slice bytes, struct job *job);

/* These make a string of more than STRING_FLAT_MAX bytes span by span, with no copy. They take an empty
 * string, or a paged one that is no longer. The first gives room for the span at `offset`, which is the
 * caller's to fill before the next job_spend. The second follows for each span but the last, and frees it if
 * it is all zeros. */
uint8_t *string_open_span(struct value *string, size_t offset, size_t size);
void string_settle_span(struct value *string, size_t offset);

enum string_fact {
    STRING_NO_FACT,
    STRING_ESTIMATE, /* of a HyperLogLog */
    STRING_ONES,     /* the bits that are set. Short writes keep it up to date */
};

/* A paged string can keep one number that was worked out from its bytes, until they change. That is no part
 * of the value: it is not stored or copied, and a reader may set it. For the data thread. */
MUST_USE bool string_recall(const struct value *string, enum string_fact fact, uint64_t *number);
void string_remember(const struct value *string, enum string_fact fact, uint64_t number);

/* Whether a page from disk is safe to read. */
bool string_page_valid(const struct page *page);
