#include "server/net/poller.h"

#include <errno.h>
#include <unistd.h>

enum status poller_open(struct poller *poller, struct error *error)
{
    poller->epoll = epoll_create1(EPOLL_CLOEXEC);
    return poller->epoll < 0 ? error_system(error, errno, "cannot set up the event loop") : STATUS_OK;
}

void poller_close(struct poller *poller)
{
    close(poller->epoll);
}

bool poller_add(const struct poller *poller, int fd, uint32_t events, epoll_data_t tag)
{
    return epoll_ctl(poller->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, tag}) == 0;
}

bool poller_change(const struct poller *poller, int fd, uint32_t events, epoll_data_t tag)
{
    return epoll_ctl(poller->epoll, EPOLL_CTL_MOD, fd, &(struct epoll_event){events, tag}) == 0;
}

void poller_remove(const struct poller *poller, int fd)
{
    epoll_ctl(poller->epoll, EPOLL_CTL_DEL, fd, NULL);
}

size_t poller_wait(const struct poller *poller, struct epoll_event *events, int limit, int timeout_ms)
{
    int count = epoll_wait(poller->epoll, events, limit, timeout_ms);
    return count > 0 ? (size_t)count : 0;
}
