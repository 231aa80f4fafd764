/* How the store's threads tell the data thread that there is news, or that the store has failed. */
#pragma once

#include "base/threads/notifier.h"

#include <stdatomic.h>

struct store_signal {
    struct notifier notifier;
    atomic_bool pending; /* saves the system call of a second post, and of a clear with no post */
    atomic_flag claimed;
    _Atomic enum status failure;
    struct error error;
};

MUST_USE enum status store_signal_open(struct store_signal *signal, struct error *error);
void store_signal_close(struct store_signal *signal);
void store_signal_post(struct store_signal *signal);
void store_signal_clear(struct store_signal *signal);

/* Only the first failure is kept. */
void store_signal_fail(struct store_signal *signal, enum status status, const struct error *error);
/* STATUS_OK, or the failure with its message. */
MUST_USE enum status store_signal_failure(const struct store_signal *signal, struct error *error);
