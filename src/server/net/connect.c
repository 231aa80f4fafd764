#include "server/net/connect.h"

#include "base/time_units.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

static enum status connect_to_address(const struct addrinfo *address, int64_t timeout_ms,
                                      struct transport *connected, struct error *error)
{
    struct timeval timeout = {timeout_ms / MS_PER_SECOND, timeout_ms % MS_PER_SECOND * US_PER_MS};
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
        connect(fd, address->ai_addr, address->ai_addrlen) == 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0) {
        *connected = transport_plain(fd);
        return STATUS_OK;
    }
    enum status status = error_system(error, errno == EINPROGRESS ? ETIMEDOUT : errno, "cannot connect");
    if (fd >= 0)
        close(fd);
    return status;
}

enum status connect_to_host(const char *host, uint16_t port, int64_t timeout_ms, struct transport *connected,
                            struct error *error)
{
    char service[sizeof "65535"];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo *addresses;
    int code = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (code != 0)
        return error_set(error, STATUS_IO, "cannot resolve the name: %s", gai_strerror(code));
    enum status status = STATUS_IO;
    for (const struct addrinfo *address = addresses; address && status != STATUS_OK;
         address = address->ai_next)
        status = connect_to_address(address, timeout_ms, connected, error);
    freeaddrinfo(addresses);
    return status;
}
