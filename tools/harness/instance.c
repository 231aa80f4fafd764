#include "tools/harness/instance.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/require.h"
#include "base/time_units.h"
#include "tools/harness/files.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static const int64_t START_TIMEOUT_NS = 300 * NS_PER_SECOND;

int port_reserve(int *port)
{
    /* Linux lets sockets that all set SO_REUSEADDR share a port while at most one listens. */
    int reservation = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    REQUIRE(setsockopt(reservation, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    REQUIRE(bind(reservation, (struct sockaddr *)&address, size) == 0);
    REQUIRE(getsockname(reservation, (struct sockaddr *)&address, &size) == 0);
    *port = ntohs(address.sin_port);
    return reservation;
}

struct instance *instance_create(const char *program, const char *parent)
{
    struct instance *instance = memory_zeroed(1, sizeof *instance);
    instance->program = memory_copy_text(program);
    instance->root = text_format("%s/server-XXXXXX", parent);
    REQUIRE(mkdtemp(instance->root));
    instance->directory = text_format("%s/data", instance->root);
    instance->log = text_format("%s/log", instance->root);
    REQUIRE(mkdir(instance->directory, S_IRWXU) == 0);
    instance->reservation = port_reserve(&instance->port);
    return instance;
}

void instance_launch(struct instance *instance)
{
    REQUIRE(instance->pid == 0);
    struct phrase line = {0};
    phrase_add(&line, slice_of_text(instance->name ? instance->name : instance->program));
    if (instance->file)
        phrase_add(&line, slice_of_text(instance->file));
    phrase_add(&line, SLICE("--port"));
    phrase_add_integer(&line, instance->port);
    phrase_add(&line, SLICE("--dir"));
    phrase_add(&line, slice_of_text(instance->directory));
    for (size_t i = 0; i < instance->flags.count; i++)
        phrase_add(&line, instance->flags.items[i]);

    const char **arguments = memory_zeroed(line.count + 1, sizeof *arguments);
    for (size_t i = 0; i < line.count; i++) {
        char *argument = arena_allocate(&line.arena, line.items[i].size + 1);
        *slice_copy(argument, line.items[i]) = '\0';
        arguments[i] = argument;
    }
    REQUIRE(files_write(instance->log, SLICE("")));
    instance->pid = child_start(&(struct child_options){.arguments = arguments,
                                                        .program = instance->program,
                                                        .environment = instance->environment,
                                                        .output = instance->log,
                                                        .errors = instance->log});
    memory_free(arguments);
    phrase_free(&line);
}

bool instance_await(struct instance *instance)
{
    struct remote *remote = NULL;
    bool ready = false;
    int64_t deadline_ns = clock_steady_ns() + START_TIMEOUT_NS;
    while (!ready && instance_wait(instance, 1) == CHILD_RUNNING && clock_steady_ns() < deadline_ns) {
        if (!remote && !(remote = remote_connect(instance->port)))
            continue;
        const struct response *answer = remote_call_line(remote, "DBSIZE");
        ready = answer && !strstr(response_text(answer), "LOADING");
        if (!answer) {
            remote_close(remote);
            remote = NULL;
        }
    }
    remote_close(remote);
    return ready;
}

int instance_wait(struct instance *instance, int timeout_ms)
{
    if (instance->pid)
        instance->status = child_wait(instance->pid, timeout_ms);
    if (instance->status != CHILD_RUNNING)
        instance->pid = 0;
    return instance->status;
}

void instance_kill(struct instance *instance)
{
    if (instance->pid)
        instance->status = child_kill(instance->pid);
    instance->pid = 0;
}

void instance_destroy(struct instance *instance)
{
    instance_kill(instance);
    files_remove_tree(instance->root);
    close(instance->reservation);
    phrase_free(&instance->flags);
    memory_free(instance->program);
    memory_free(instance->root);
    memory_free(instance->directory);
    memory_free(instance->log);
    memory_free(instance);
}
