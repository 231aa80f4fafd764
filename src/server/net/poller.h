/* Waits for descriptors to become ready. Events are epoll's, and each comes with its descriptor's tag. */
#pragma once

#include "base/status.h"

#include <stdbool.h>
#include <sys/epoll.h>

struct poller {
    int epoll;
};

MUST_USE enum status poller_open(struct poller *poller, struct error *error);
/* Also after an open that failed. */
void poller_close(struct poller *poller);

/* Both return false if the kernel has no room. */
MUST_USE bool poller_add(const struct poller *poller, int fd, uint32_t events, epoll_data_t tag);
MUST_USE bool poller_change(const struct poller *poller, int fd, uint32_t events, epoll_data_t tag);
/* For a descriptor that stays open. */
void poller_remove(const struct poller *poller, int fd);

/* Returns how many events there are. */
size_t poller_wait(const struct poller *poller, struct epoll_event *events, int limit, int timeout_ms);
