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

/* In a run, an event is the size of its key, one word with its other fields, and the bytes of its key. */
enum {
    EVENT_HEAD_SIZE = 2 * sizeof(uint64_t)
};

static inline void events_append(struct buffer *events, const struct event *event)
{
    uint8_t *at = buffer_extend(events, EVENT_HEAD_SIZE + event->key.size);
    uint64_t kind = (uint64_t)event->database | (uint64_t)event->op << 8 | (uint64_t)event->existed << 16;
    store_u64(at, event->key.size);
    store_u64(at + sizeof(uint64_t), event->hash | kind << 32);
    short_copy(at + EVENT_HEAD_SIZE, event->key);
}

/* Takes the first event off a run. */
MUST_USE static inline bool events_next(struct slice *events, struct event *event)
{
    if (events->size == 0)
        return false;
    struct slice key = slice_of(events->data + EVENT_HEAD_SIZE, load_u64(events->data));
    uint64_t word = load_u64(events->data + sizeof(uint64_t)), kind = word >> 32;
    *event = (struct event){key, (uint32_t)word, (uint8_t)kind, (uint8_t)(kind >> 8), kind >> 16};
    *events = slice_of(key.data + key.size, events->size - EVENT_HEAD_SIZE - key.size);
    return true;
}

struct engine_listener {
    void *context;
    /* It only takes notes, and must not call the engine. The events last for the call. Nobody may be told of
     * them before `lsn` is durable; it is 0 if they needed no record. */
    void (*committed)(void *context, struct slice events, uint64_t lsn);
};
