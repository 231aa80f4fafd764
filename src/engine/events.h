/* What a transaction has changed. It collects its events as it goes, and hands them over when it commits. */
#pragma once

#include "base/buffer.h"
#include "base/macros.h"
#include "engine/changes/op.h"
#include "structures/short_bytes.h"

struct event {
    struct slice key; /* empty if the op replaced all the keys of the database */
    uint32_t hash;
    uint8_t database;
    uint8_t op;
    bool existed; /* before the change */
};

static inline bool event_is_on_database(const struct event *event)
{
    return event->op == OP_FLUSHDB || event->op == OP_SWAPDB;
}

static inline bool event_is_expiry(const struct event *event)
{
    return event->op == OP_EXPIRED || event->op == OP_EXPIRED_MEMBERS || event->op == OP_EXPIRED_UNTIL;
}

/* In a run of events, each is followed by the bytes of its key. */
static inline void events_append(struct buffer *events, const struct event *event)
{
    uint8_t *at = buffer_extend(events, sizeof *event + event->key.size);
    memcpy(at, event, sizeof *event);
    short_copy(at + sizeof *event, event->key);
}

/* Takes the first event off a run. */
MUST_USE static inline bool events_next(struct slice *events, struct event *event)
{
    if (events->size == 0)
        return false;
    memcpy(event, events->data, sizeof *event);
    event->key.data = events->data + sizeof *event;
    *events = slice_of(event->key.data + event->key.size, events->size - sizeof *event - event->key.size);
    return true;
}

struct engine_listener {
    void *context;
    /* It only takes notes, and must not call the engine. The events last for the call. Nobody may be told of
     * them before `lsn` is durable; it is 0 if they needed no record. */
    void (*committed)(void *context, struct slice events, uint64_t lsn);
};
