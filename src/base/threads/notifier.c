#include "base/threads/notifier.h"

#include "base/require.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum status notifier_open(struct notifier *notifier, struct error *error)
{
    notifier->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return notifier->fd < 0 ? error_system(error, errno, "cannot create an eventfd") : STATUS_OK;
}

void notifier_close(struct notifier *notifier)
{
    if (notifier->fd >= 0)
        close(notifier->fd);
}

void notifier_post(const struct notifier *notifier)
{
    REQUIRE(eventfd_write(notifier->fd, 1) == 0);
}

bool notifier_clear(const struct notifier *notifier)
{
    eventfd_t count;
    return eventfd_read(notifier->fd, &count) == 0;
}
