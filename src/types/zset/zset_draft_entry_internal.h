/* A member with its score and hash, as sorted-set algebra passes it around. The member stays packed, so a
 * result is stored without packing it again, and most members lie in the entry itself. */
#pragma once

#include "base/prefetch.h"
#include "structures/skiplist/ziplist.h"

enum {
    DRAFT_INLINE_ITEM = 19,
    /* As sizes, for members that lie elsewhere. */
    DRAFT_OUTSIDE_ITEM = 0xfe,
    DRAFT_LONG_TEXT = 0xff, /* it is longer than ZIPLIST_MAX_INLINE, and not packed */
};

struct draft_entry {
    uint8_t bytes[DRAFT_INLINE_ITEM]; /* the item and then zeros, or else the slice of what lies elsewhere */
    uint8_t size;
    uint32_t
        hash; /* member_hash, or an item hash (zset_algebra_internal.h). Both end with the member's tag */
    double score;
};

static inline bool draft_is_outside(const struct draft_entry *entry)
{
    return entry->size > DRAFT_INLINE_ITEM;
}

static inline bool draft_is_long(const struct draft_entry *entry)
{
    return entry->size == DRAFT_LONG_TEXT;
}

/* The item, or the text of a long member. */
static inline struct slice draft_bytes(const struct draft_entry *entry)
{
    struct slice bytes = {entry->bytes, entry->size};
    if (draft_is_outside(entry))
        memcpy(&bytes, entry->bytes, sizeof bytes);
    return bytes;
}

static inline void draft_point_at(struct draft_entry *entry, uint8_t size, struct slice bytes)
{
    entry->size = size;
    memcpy(entry->bytes, &bytes, sizeof bytes);
}

/* An item that does not fit the entry is borrowed. */
static inline void draft_set_item(struct draft_entry *entry, struct slice item)
{
    if (item.size > DRAFT_INLINE_ITEM) {
        draft_point_at(entry, DRAFT_OUTSIDE_ITEM, item);
        return;
    }
    entry->size = (uint8_t)item.size;
    memset(entry->bytes, 0, sizeof entry->bytes);
    short_copy(entry->bytes, item);
}

/* The entry may borrow the text, or its item in `room`. */
static inline void draft_set_text(struct draft_entry *entry, struct slice text, struct text_room *room)
{
    if (text.size > ZIPLIST_MAX_INLINE)
        draft_point_at(entry, DRAFT_LONG_TEXT, text);
    else
        draft_set_item(entry, quick_pack(text, room));
}

/* The result lies in the entry, where that points, or in `room`. */
static inline struct slice draft_text(const struct draft_entry *entry, struct text_room *room)
{
    return draft_is_long(entry) ? draft_bytes(entry) : quick_unpack(draft_bytes(entry), room);
}

/* Whether what it points at may have been borrowed from a room. Anything longer lies in an overflow page. */
static inline bool draft_needs_copy(const struct draft_entry *entry)
{
    return draft_is_outside(entry) && draft_bytes(entry).size <= TEXT_MAX_SIZE;
}

static inline bool draft_same_member(const struct draft_entry *a, const struct draft_entry *b)
{
    if (!draft_is_outside(a))
        return memcmp(a, b, offsetof(struct draft_entry, hash)) == 0;
    return a->hash == b->hash && a->size == b->size && slice_equal(draft_bytes(a), draft_bytes(b));
}

static inline void draft_prefetch_member(const struct draft_entry *entry)
{
    if (draft_is_outside(entry)) {
        struct slice bytes = draft_bytes(entry);
        prefetch_line(bytes.data);
        prefetch_line(bytes.data + MIN(bytes.size, CACHE_LINE));
    }
}
