/* The compact form of a flat value, which only the table of keys holds: a short string is packed, and a small
 * hash names its fields by the number of a list that it shares with others.
 *
 * Values are made and changed in their ordinary encodings, and are compacted as they are stored. A compact
 * one may rely on something that its key's entry holds for it, so it lasts no longer than that entry.
 * Whatever keeps a value for longer, as a view or a copy does, expands it first. All this is for the data
 * thread. */
#pragma once

#include "types/value.h"

enum {
    COMPACT_ENCODING = 3, /* of a type that has a compact form; stored on disk */
    COMPACT_HEAD_LIMIT = 2,
};

/* The compact bytes are `head` followed by `tail`, which lie in the rooms or in the value. */
struct compact_form {
    struct slice head;
    struct slice tail;
    uint8_t head_room[COMPACT_HEAD_LIMIT];
    struct text_room tail_room;
};

/* For the ordinary bytes of any compact value. */
struct flat_room {
    union {
        uint8_t bytes[17 * KIB];
        struct text_room text;
    };
};

struct compact_class {
    /* Whether the type's own calls take a compact value. If not, it is expanded for every reader. */
    bool is_readable;
    /* For an ordinary flat value that is being stored under a key with that hash. False if it gains nothing.
     * Otherwise the form must be held next. */
    bool (*compact)(const struct value *value, uint32_t key_hash, struct compact_form *form);
    /* Gives the bytes of encoding 0. */
    struct slice (*expand)(const struct value *value, struct flat_room *room);
    /* Whether compact bytes from disk are safe to use. */
    bool (*valid)(const struct value *value);
    /* The bytes that a flat value of either form takes once stored, with its share of what it shares. */
    size_t (*stored_size)(const struct value *value);
    /* Optional. An entry begins or ceases to hold the compact bytes that begin with `head`. */
    void (*hold)(struct value_space *space, const uint8_t *head);
    void (*release)(struct value_space *space, const uint8_t *head);
};

/* NULL unless the value is compact. */
static inline const struct compact_class *compact_class_of(const struct value *value)
{
    return value->encoding == COMPACT_ENCODING && !value->object ? value_class_of(value->type)->compact
                                                                 : NULL;
}

/* For a value of any form, which begins or ceases to be stored. */
static inline void compact_hold(const struct value *value)
{
    const struct compact_class *class = compact_class_of(value);
    if (class && class->hold)
        class->hold(value->space, value->flat.data);
}

static inline void compact_release(const struct value *value)
{
    const struct compact_class *class = compact_class_of(value);
    if (class && class->release)
        class->release(value->space, value->flat.data);
}

/* The value in an ordinary encoding, which borrows from it or from `room`. */
static inline struct value value_expand(const struct value *value, struct flat_room *room)
{
    const struct compact_class *class = compact_class_of(value);
    if (!class)
        return *value;
    struct value expanded = value_empty(value->space, value->type);
    expanded.flat = class->expand(value, room);
    return expanded;
}

/* The same, but only if the type's calls would not take it as it is. */
static inline struct value value_readable(const struct value *value, struct flat_room *room)
{
    const struct compact_class *class = compact_class_of(value);
    return class && !class->is_readable ? value_expand(value, room) : *value;
}
