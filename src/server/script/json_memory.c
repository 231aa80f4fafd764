#include "server/script/json_memory_internal.h"

#include "server/script/json_encode_internal.h"

/* What Lua 5.1 allocates. */
enum {
    TABLE_SIZE = 64,
    ELEMENT_SIZE = 16,
    FIELD_SIZE = 40,
    STRING_SIZE = 25 + 3 * 8, /* with its share of the table of strings, while that doubles */
};

enum {
    RECENT_STRINGS = 64
};

struct open_table {
    uint32_t count;
    uint32_t slot_size;
};

struct estimate {
    size_t size;
    size_t largest_copy; /* an object's old slots last until the new ones are filled */
    struct slice recent[RECENT_STRINGS];
};

/* Lua keeps equal strings once, which matters for the keys of many like objects. Returns the closing quote.
 */
static const char *pass_string(struct estimate *estimate, const char *start)
{
    const char *end = start;
    size_t mix = 0;
    for (; *end && *end != '"'; end++) {
        end += *end == '\\' && end[1];
        mix = 31 * mix + (uint8_t)*end;
    }
    struct slice string = slice_of(start, (size_t)(end - start));
    struct slice *recent = &estimate->recent[mix % RECENT_STRINGS];
    if (!slice_equal(*recent, string))
        estimate->size += STRING_SIZE + string.size;
    *recent = string;
    return end;
}

/* A table doubles when it is full. */
static void add_entry(struct estimate *estimate, struct open_table *table)
{
    if ((table->count & (table->count - 1)) == 0) {
        size_t growth = (size_t)table->count * table->slot_size;
        estimate->size += growth;
        if (table->slot_size == FIELD_SIZE)
            estimate->largest_copy = MAX(estimate->largest_copy, growth);
    }
    table->count++;
}

/* The decoder stops at a NUL and past its depth, and so does this. */
size_t json_decoding_memory(struct slice text)
{
    struct estimate estimate = {.size = text.size}; /* for the decoder's own buffer */
    struct open_table tables[JSON_DEPTH_LIMIT + 1];
    size_t depth = 0;
    for (const char *at = (const char *)text.data; *at && depth < COUNT_OF(tables); at += *at != '\0') {
        if (*at == '"') {
            at = pass_string(&estimate, at + 1);
        } else if (*at == '[' || *at == '{') {
            tables[depth] = (struct open_table){1, *at == '[' ? ELEMENT_SIZE : FIELD_SIZE};
            estimate.size += TABLE_SIZE + tables[depth++].slot_size;
        } else if (depth > 0 && *at == ',') {
            add_entry(&estimate, &tables[depth - 1]);
        } else if (depth > 0 && (*at == ']' || *at == '}')) {
            depth--;
        }
    }
    return estimate.size + estimate.largest_copy;
}
