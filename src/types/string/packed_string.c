#include "types/string/packed_string_internal.h"

#include "types/string/string.h"

enum {
    SHORTEST_PACKED = 6,
    /* Unpacking takes about a nanosecond a byte, which past this is a good part of a GET. */
    LONGEST_PACKED = 100,
};

/* One that was changed in place is likely to be so again. */
static bool compact(const struct value *string, uint32_t key_hash, struct compact_form *form)
{
    (void)key_hash;
    struct slice text = string->flat;
    if (string->encoding != STRING_WHOLE || text.size < SHORTEST_PACKED || text.size > LONGEST_PACKED)
        return false;
    form->head = SLICE("");
    return text_pack_if_it_pays(text, &form->tail_room, &form->tail);
}

static struct slice expand(const struct value *string, struct flat_room *room)
{
    return text_unpack(string->flat, &room->text);
}

static bool valid(const struct value *string)
{
    return string->flat.size <= PACKED_MAX_SIZE;
}

static size_t stored_size(const struct value *string)
{
    struct compact_form form;
    return compact(string, 0, &form) ? form.tail.size : string->flat.size;
}

const struct compact_class packed_string_class = {
    .compact = compact,
    .expand = expand,
    .valid = valid,
    .stored_size = stored_size,
};
