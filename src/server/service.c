#include "server/service.h"

#include "base/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* One datagram, as sd_notify(3) specifies for programs that do not link libsystemd. */
static void notify(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path || !*path || strlen(path) >= sizeof address.sun_path)
        return;
    slice_copy(address.sun_path, slice_of_text(path));
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address, size) < 0)
        log_warning("Cannot notify the service manager: %s", strerror(errno));
    if (fd >= 0)
        close(fd);
}

static bool write_pid(const char *path)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return false;
    bool written = fprintf(file, "%d\n", getpid()) > 0;
    return fclose(file) == 0 && written;
}

void service_announce_ready(const struct settings *settings)
{
    if (settings->pidfile[0] && !write_pid(settings->pidfile))
        log_warning("Cannot write the pid file %s: %s", settings->pidfile, strerror(errno));
    notify("READY=1");
}

void service_announce_stopping(const struct settings *settings)
{
    notify("STOPPING=1");
    if (settings->pidfile[0] && unlink(settings->pidfile) != 0 && errno != ENOENT)
        log_warning("Cannot remove the pid file %s: %s", settings->pidfile, strerror(errno));
}
