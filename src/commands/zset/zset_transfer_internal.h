/* What moves and leases share: they reply with some members of a sorted set, and then put those into one by
 * name, with a score. So the log gets bytes that the request did not have. */
#pragma once

#include "commands/zset/zset_reply_internal.h"

/* The entries are in the transaction's arena, and borrow nothing from a sorted set. */
struct transfer {
    struct zset_entry *entries;
    size_t count;
    uint64_t text_size; /* of all the members */
};

/* Whether the members take memory and disk space where they are put, or only change their scores. */
enum transfer_kind {
    TRANSFER_ADDS,
    TRANSFER_RESCORES,
};

/* Each returns false, having replied with an error, if there is no room. */

/* Copies the entries of a range that exists, in that direction, if there is memory to transfer them. */
MUST_USE bool transfer_copy_range(struct transfer *transfer, struct call *call, const struct value *zset,
                                  struct rank_range range, enum zset_direction direction,
                                  enum transfer_kind kind);
/* Reserves the log for putting them in, and for `more` bytes. */
MUST_USE bool transfer_reserve(const struct transfer *transfer, struct call *call, enum transfer_kind kind,
                               uint64_t more);

/* Writes the entries, with their header, and returns what call_hand_over does. */
MUST_USE bool transfer_hand_over(const struct transfer *transfer, struct call *call, enum entry_shape shape);
