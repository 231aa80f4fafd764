/* A model of the keys of one writer, and the seeded writes that change them. */
#pragma once

#include "base/random.h"
#include "tools/harness/remote.h"

enum {
    LEDGER_MEMBERS = 6000
};

/* A member is absent where its entry is 0. */
struct holdings {
    int32_t set[LEDGER_MEMBERS], other[LEDGER_MEMBERS], scores[LEDGER_MEMBERS], fields[LEDGER_MEMBERS];
    int32_t moved[LEDGER_MEMBERS];  /* a second sorted set */
    int32_t queue_start, queue_end; /* the list holds the numbers between */
    int32_t transactions;
};

struct ledger {
    int writer;
    struct random random;
    struct holdings holdings;
};

/* Makes the next write, a command or a transaction, and queues it unless `client` is NULL. Returns the
 * number of replies that it gets. */
int ledger_advance(struct ledger *ledger, struct remote *client);

void ledger_read_back(int writer, struct remote *client, struct holdings *holdings);
