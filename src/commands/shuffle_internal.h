/* Puts the replies for members that come in a fixed order into a random one. They are written aside first, so
 * they take their memory twice. */
#pragma once

#include "commands/call.h"

struct shuffle_item {
    size_t start;
    size_t size;
};

struct shuffle {
    struct call *call;
    struct reply reply; /* for the members. It overflows past the call's limit, or the memory that is left */
    struct buffer bytes;
    struct shuffle_item *items;
    size_t count;
    size_t end; /* of the last item */
};

/* The caller has afforded `capacity` items. The shuffle must not move until it is freed. */
void shuffle_begin(struct shuffle *shuffle, struct call *call, size_t capacity);
/* Makes an item of what was written to `reply` since the last one. */
void shuffle_end_item(struct shuffle *shuffle);
/* Writes `count` of the items to the call's reply, without a header. Every order is equally likely. */
void shuffle_reply(struct shuffle *shuffle, size_t count);
void shuffle_free(struct shuffle *shuffle);
