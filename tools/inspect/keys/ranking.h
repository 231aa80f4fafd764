/* The first N of any number of keys or prefixes, in memory that grows with N alone. */
#pragma once

#include "tools/inspect/keys/catalog.h"

/* Figures go from the largest, deadlines from the soonest, and names by their bytes. */
enum order_by {
    ORDER_BY_NAME,
    ORDER_BY_BYTES,
    ORDER_BY_MEMBERS,
    ORDER_BY_KEYS,
    ORDER_BY_DEADLINE,
    ORDER_BY_TYPE,
};

struct order {
    enum order_by by;
    bool reversed;
    uint64_t top; /* 0: all */
};

struct ranked {
    struct slice name;
    struct key_stats stats;
    /* Of a key only. */
    const char *encoding;
    int64_t deadline_ms;
    uint8_t database;
    uint8_t type;
};

/* Zeros and an order make an empty one. It owns its items' names. */
struct ranking {
    struct order order;
    struct ranked *items;
    size_t count;
    size_t capacity;
    bool trimmed; /* the first `top` items are sorted, and the last of them is the one to beat */
};

void ranking_offer(struct ranking *ranking, struct ranked item);
/* A catalog_visitor. */
void ranking_offer_key(void *ranking, const struct stored_key *key);

/* Leaves the items in order, and no more than `top`. */
void ranking_settle(struct ranking *ranking);
void ranking_free(struct ranking *ranking);
