#include "tests/support/servers.h"

#include "base/memory.h"
#include "tests/support/program.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    EXIT_TIMEOUT_MS = 60000
};

const char *node_log(const struct instance *node)
{
    return (const char *)test_read(node->log).data;
}

static _Noreturn void fail_with_log(struct instance *node, const char *what)
{
    instance_kill(node);
    fputs(node_log(node), stderr);
    FAIL("%s %s (status %d)", node->program, what, node->status);
}

static struct instance *prepare(const char *program, const char *flags)
{
    struct instance *node = instance_create(program, test_directory());
    phrase_split(&node->flags, flags);
    return node;
}

struct instance *venn_prepare(const char *flags)
{
    return prepare(test_built("venn-server"), flags);
}

struct instance *venn_prepare_limited(const char *limit, const char *flags)
{
    const char *script =
        test_format("#!/bin/sh\nulimit %s\nexec %s \"$@\"\n", limit, test_built("venn-server"));
    struct instance *node = prepare(test_file("server", slice_of_text(script)), flags);
    assert_int_equal(chmod(node->program, S_IRWXU), 0);
    return node;
}

struct instance *venn_start_short_of_memory(const char *limit, const char *flags)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip();
#endif
    struct instance *node = venn_prepare_limited(limit, flags);
    node_start(node);
    return node;
}

struct instance *venn_start(const char *flags)
{
    struct instance *node = venn_prepare(flags);
    node_start(node);
    return node;
}

struct instance *venn_prepare_stepping(const char *flags)
{
    return prepare(test_built("tests/server/stepping-server"), flags);
}

struct instance *venn_start_stepping(const char *flags)
{
    struct instance *node = venn_prepare_stepping(flags);
    node_start(node);
    return node;
}

struct instance *redis_start(const char *flags)
{
    /* Redis is one program that picks its role by its name. */
    const char *program = getenv("VENN_ORACLE");
    struct instance *node =
        instance_create(program && *program ? program : "redis-check-rdb", test_directory());
    node->name = "redis-server";
    phrase_split(&node->flags, "--bind 127.0.0.1 --save ''");
    phrase_split(&node->flags, flags);
    node_start(node);
    return node;
}

void node_start(struct instance *node)
{
    instance_launch(node);
    if (!instance_await(node))
        fail_with_log(node, "did not start");
}

const char *node_refuses_to_start(struct instance *node)
{
    instance_launch(node);
    if (instance_await(node) || node->status <= 0 || node->status >= CHILD_NOT_FOUND)
        fail_with_log(node, "should have refused to start");
    program_check_sanitizers(node_log(node));
    return node_log(node);
}

struct remote *node_connect(struct instance *node)
{
    struct remote *client = remote_connect(node->port);
    if (!client)
        fail_with_log(node, "refused a connection");
    return client;
}

int node_wait(struct instance *node)
{
    if (instance_wait(node, EXIT_TIMEOUT_MS) == CHILD_RUNNING)
        fail_with_log(node, "did not exit");
    program_check_sanitizers(node_log(node));
    return node->status;
}

void node_stop(struct instance *node)
{
    assert_true(node->pid > 0);
    kill(node->pid, SIGTERM);
    if (node_wait(node) != 0)
        fail_with_log(node, "did not stop cleanly");
}

void node_crash(struct instance *node)
{
    instance_kill(node);
    if (node_wait(node) != CHILD_SIGNALED + SIGKILL)
        fail_with_log(node, "had ended by itself");
}

void node_freeze(const struct instance *node)
{
    int status;
    assert_int_equal(kill(node->pid, SIGSTOP), 0);
    assert_int_equal(waitpid(node->pid, &status, WUNTRACED), node->pid);
    assert_true(WIFSTOPPED(status));
}

void node_thaw(const struct instance *node)
{
    assert_int_equal(kill(node->pid, SIGCONT), 0);
}

void node_crash_and_restart(struct instance *node, struct remote **client)
{
    node_crash(node);
    remote_close(*client);
    *client = NULL;
    node_start(node);
    *client = node_connect(node);
}

void node_finish(struct instance *node)
{
    if (node->pid)
        node_stop(node);
    instance_destroy(node);
}

struct served served_start(const char *flags)
{
    struct instance *node = venn_start(flags);
    return (struct served){node, node_connect(node)};
}

struct served served_from(const char *directory)
{
    struct instance *node = venn_prepare("");
    assert_int_equal(rename(directory, node->directory), 0);
    node_start(node);
    return (struct served){node, node_connect(node)};
}

void served_finish(struct served served)
{
    remote_close(served.client);
    node_finish(served.node);
}

int served_setup(void **state)
{
    struct served *served = memory_allocate(sizeof *served);
    *served = served_start(*state ? *state : "");
    *state = served;
    return 0;
}

int served_teardown(void **state)
{
    struct served *served = *state;
    if (!served)
        return 0;
    served_finish(*served);
    memory_free(served);
    return 0;
}

struct remote *served_afresh(void **state)
{
    struct served *served = *state;
    struct remote *client = node_connect(served->node);
    remote_close(served->client);
    served->client = client;
    expect(client, "FLUSHALL", "OK");
    return client;
}
