#include "storage/io/store_signal.h"

enum status store_signal_open(struct store_signal *signal, struct error *error)
{
    *signal = (struct store_signal){.claimed = ATOMIC_FLAG_INIT};
    return notifier_open(&signal->notifier, error);
}

void store_signal_close(struct store_signal *signal)
{
    notifier_close(&signal->notifier);
}

void store_signal_post(struct store_signal *signal)
{
    if (!atomic_exchange(&signal->pending, true))
        notifier_post(&signal->notifier);
}

void store_signal_clear(struct store_signal *signal)
{
    /* If the post has not arrived yet the flag stays, or nobody would ever clear it. */
    if (signal->pending && notifier_clear(&signal->notifier))
        signal->pending = false;
}

void store_signal_fail(struct store_signal *signal, enum status status, const struct error *error)
{
    if (atomic_flag_test_and_set(&signal->claimed))
        return;
    signal->error = *error;
    signal->failure = status;
    store_signal_post(signal);
}

enum status store_signal_failure(const struct store_signal *signal, struct error *error)
{
    enum status status = signal->failure;
    if (status != STATUS_OK)
        *error = signal->error;
    return status;
}
