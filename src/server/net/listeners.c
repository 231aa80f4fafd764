#include "server/net/listeners.h"

#include "base/log.h"
#include "base/time_units.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC,

    KEEPALIVE_PROBES = 3,
    LONGEST_KEEPALIVE_S = 32767, /* the kernel's limit */
};

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

/* Returns 0 or an errno. */
static int listen_on_address(struct listeners *listeners, const struct addrinfo *address, int backlog)
{
    int listener = socket(address->ai_family, SOCKET_TYPE, 0);
    if (listener < 0)
        return errno;
    set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(listener, IPPROTO_TCP, TCP_NODELAY, 1); /* connections inherit it */
    if (address->ai_family == AF_INET6)
        set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (bind(listener, address->ai_addr, address->ai_addrlen) != 0 || listen(listener, backlog) != 0) {
        int code = errno;
        close(listener);
        return code;
    }
    listeners->sockets[listeners->count++] = listener;
    return 0;
}

static enum status listen_on_host(struct listeners *listeners, const char *name,
                                  const struct settings *settings, struct error *error)
{
    if (listeners->count == LISTENER_LIMIT - 1)
        return error_set(error, STATUS_INVALID, "bind names more than %d addresses", LISTENER_LIMIT - 1);
    bool optional = name[0] == '-';
    name += optional;
    const char *host = strcmp(name, "*") == 0 ? "0.0.0.0" : strcmp(name, "::*") == 0 ? "::" : name;
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", (uint16_t)settings->port);
    const struct addrinfo wanted = {.ai_family = strchr(host, ':') ? AF_INET6 : AF_INET,
                                    .ai_socktype = SOCK_STREAM};
    struct addrinfo *address;
    int code = getaddrinfo(host, port, &wanted, &address);
    if (code != 0)
        return error_set(error, STATUS_INVALID, "cannot listen on %s: %s", name, gai_strerror(code));
    code = listen_on_address(listeners, address, (int)settings->tcp_backlog);
    freeaddrinfo(address);
    if (code == 0 || (optional && (code == EADDRNOTAVAIL || code == EAFNOSUPPORT)))
        return STATUS_OK;
    return error_system(error, code, "cannot listen on %s port %s", name, port);
}

/* Only a socket that nobody listens on any more may be replaced. */
static void remove_if_stale(const struct sockaddr_un *address)
{
    struct stat file;
    if (lstat(address->sun_path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return;
    int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 && errno == ECONNREFUSED)
        unlink(address->sun_path);
    close(probe);
}

static enum status listen_on_path(struct listeners *listeners, const struct settings *settings,
                                  struct error *error)
{
    const char *path = settings->unixsocket;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return error_system(error, ENAMETOOLONG, "cannot listen on %s", path);
    slice_copy(address.sun_path, slice_of_text(path));
    remove_if_stale(&address);
    int listener = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof address) != 0) {
        int code = errno;
        close(listener);
        return error_system(error, code, "cannot listen on %s", path);
    }
    listeners->sockets[listeners->count++] = listener;
    listeners->last_is_unix = true;
    if ((settings->unixsocket_mode && chmod(path, (mode_t)settings->unixsocket_mode) != 0) ||
        listen(listener, (int)settings->tcp_backlog) != 0)
        return error_system(error, errno, "cannot listen on %s", path);
    return STATUS_OK;
}

static size_t raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

enum status listeners_open(struct listeners *listeners, const struct settings *settings, struct error *error)
{
    *listeners = (struct listeners){0};
    size_t descriptors = raise_descriptor_limit();
    char names[sizeof settings->bind];
    memcpy(names, settings->bind, sizeof names);
    enum status status = STATUS_OK;
    char *rest = names;
    for (const char *name; settings->port && status == STATUS_OK && (name = strtok_r(rest, " ", &rest));)
        status = listen_on_host(listeners, name, settings, error);
    if (status == STATUS_OK && settings->unixsocket[0])
        status = listen_on_path(listeners, settings, error);
    if (status != STATUS_OK)
        return status;
    if (listeners->count == 0)
        return error_set(error, STATUS_INVALID, "nothing to listen on: set bind and port, or unixsocket");
    if (descriptors <= RESERVED_DESCRIPTORS + listeners->count)
        return error_set(error, STATUS_INVALID,
                         "a limit of %zu open files leaves none for clients: raise ulimit -n", descriptors);
    listeners->descriptor_room = descriptors - RESERVED_DESCRIPTORS - listeners->count;
    if (listeners->descriptor_room < (size_t)settings->max_clients)
        log_warning("The limit of %zu open files allows %zu clients, fewer than maxclients: raise ulimit -n",
                    descriptors, listeners->descriptor_room);
    return STATUS_OK;
}

void listeners_close(struct listeners *listeners, const struct settings *settings)
{
    if (listeners->last_is_unix)
        unlink(settings->unixsocket);
    for (size_t i = 0; i < listeners->count; i++)
        close(listeners->sockets[i]);
    *listeners = (struct listeners){0};
}

static void keep_alive(int socket, int64_t interval_ms)
{
    int idle_s = (int)MIN(MAX(interval_ms / MS_PER_SECOND, 1), LONGEST_KEEPALIVE_S);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, idle_s);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, MAX(idle_s / KEEPALIVE_PROBES, 1));
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
}

enum status listeners_accept(struct listeners *listeners, size_t index, int64_t keepalive_ms,
                             struct transport *accepted, struct sockaddr_storage *peer)
{
    socklen_t size = sizeof *peer;
    int socket =
        accept4(listeners->sockets[index], (struct sockaddr *)peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    bool starved = socket < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM);
    if (socket < 0 && !starved && errno != EAGAIN)
        return STATUS_IO;
    if (starved && !listeners->starved)
        log_warning("Cannot accept connections for now: %s", strerror(errno));
    listeners->starved = starved;
    if (socket < 0)
        return STATUS_NOT_FOUND;
    if (peer->ss_family != AF_UNIX && keepalive_ms)
        keep_alive(socket, keepalive_ms);
    *accepted = transport_plain(socket);
    return STATUS_OK;
}
