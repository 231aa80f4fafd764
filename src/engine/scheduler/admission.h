/* Admission: whether a write may go ahead. It is decided once, before any change, so a refused write leaves
 * nothing to undo. */
#pragma once

#include "engine/transaction.h"

enum intent {
    INTENT_READ,
    INTENT_MAY_WRITE, /* a script, whose commands are admitted one by one */
    INTENT_REMOVE,    /* it goes on past maxmemory and on a full disk */
    INTENT_FINISH,    /* a script has begun to write, and goes on past maxmemory */
    INTENT_ADD,
};

/* What a request shows by itself. A handler that finds more asks for it before it changes anything. */
struct cost {
    enum intent intent;
    uint64_t work;
    size_t log_size;
    size_t memory_size;
};

struct refusal {
    enum status status; /* STATUS_NO_SPACE or STATUS_TOO_BIG, if there is no text */
    const char *text;   /* the host's error */
};

/* What only the process knows: its role among servers, and its memory. */
struct engine_host {
    void *context;
    /* The error for a write that it must refuse, or NULL. */
    const char *(*refuse_write)(void *context, const struct cost *cost);
};

/* For a write that lacks memory or disk space. If sets have lost strings, it begins to collect them now, and
 * does so for a moment. False if there is nothing to collect. */
bool engine_hurry_collector(struct engine *engine);

/* Without a host, only the disk refuses. */
void engine_set_host(struct engine *engine, struct engine_host host);

/* Asks the host, and reserves the cost in the log. The commit then asserts that the record fits. The
 * scheduler calls it for all work but a script's commands, which cannot wait. */
MUST_USE bool transaction_admit(struct transaction *transaction, const struct cost *cost,
                                struct refusal *refusal);

/* Whether a write should first let the log or a snapshot catch up. If so, ask again once they are no longer
 * behind. */
bool admission_must_wait(struct engine *engine, const struct cost *cost);
bool admission_is_behind(const struct engine *engine);
