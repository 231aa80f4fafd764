/* Takes the tables and values of format 1 apart. Each call releases the pages that it reads. */
#pragma once

#include "engine/format1/old_pages_internal.h"

struct old_value {
    uint8_t type; /* enum value_type, whose numbers have not changed */
    uint8_t encoding;
    bool is_paged;
    uint32_t owner;    /* if it is paged */
    struct slice flat; /* if not */
};

/* The encodings of strings and sets that do not go with one form. In the other types, 0 is flat. */
enum {
    OLD_STRING_EDITED = 1,
    OLD_INTSET = 0,
};

/* `offset` is where a string's piece begins. Returns false if the element does not fit what came before. */
typedef bool old_element_visitor(void *context, const struct element *element, size_t offset);

/* Whether the type and the encoding exist, and go with the value's form. */
bool old_value_is_known(const struct old_value *value);
/* Visits all that can be read of a known value. Lists, strings and flat hashes come in their order. Returns
 * false if anything is malformed, missing or refused. */
MUST_USE bool old_value_visit(struct old_pages *pages, const struct old_value *value,
                              old_element_visitor *visit, void *context);

/* `value` is NULL if its overflow page is missing. Returns false as an old_element_visitor does. */
typedef bool old_cell_visitor(void *context, struct slice key, const struct slice *value);

/* Visits all that can be read of a hashtable, and returns as old_value_visit does. */
MUST_USE bool old_table_visit(struct old_pages *pages, uint32_t owner, bool has_values,
                              old_cell_visitor *visit, void *context);
