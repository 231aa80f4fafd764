/* How one thread wakes another that sleeps in poll or epoll. */
#pragma once

#include "base/status.h"

#include <stdbool.h>

struct notifier {
    int fd; /* readable from a post until the next clear */
};

MUST_USE enum status notifier_open(struct notifier *notifier, struct error *error);
/* Also after an open that failed. */
void notifier_close(struct notifier *notifier);

/* Any thread may call these two, and neither waits. */
void notifier_post(const struct notifier *notifier);
/* Returns whether there was a post to clear. */
bool notifier_clear(const struct notifier *notifier);
