/* Real servers for tests: this build variant's venn-server, and Redis as an oracle. Whatever goes
 * wrong fails the test and prints the server's log. `flags` is a line for phrase_split. */
#pragma once

#include "tests/support/expect.h"
#include "tools/harness/instance.h"

/* A server that is not running yet, so that its fields and files can be arranged. */
struct instance *venn_prepare(const char *flags);
/* The same under a shell's `ulimit` with these options. */
struct instance *venn_prepare_limited(const char *limit, const char *flags);
struct instance *venn_start(const char *flags);
/* Under a `ulimit` on memory. It skips the test in a build with a sanitizer, as those map terabytes. */
struct instance *venn_start_short_of_memory(const char *limit, const char *flags);
/* One whose jobs are sure to outlast the turn that starts them; see tests/server/stepping_server.c. */
struct instance *venn_prepare_stepping(const char *flags);
struct instance *venn_start_stepping(const char *flags);

/* The program in VENN_ORACLE, or else the Redis 7.0 inside Debian's redis-tools. It saves only on request. */
struct instance *redis_start(const char *flags);

/* Starts a server that is not running, and waits until it serves. */
void node_start(struct instance *node);
/* For a start that must be refused with a non-zero status, not a signal. Returns the log. */
const char *node_refuses_to_start(struct instance *node);

struct remote *node_connect(struct instance *node);

void node_stop(struct instance *node);  /* SIGTERM; it must exit with 0 */
void node_crash(struct instance *node); /* SIGKILL; it must have been running */
/* Waits for an exit that is under way, and returns the status. */
int node_wait(struct instance *node);

/* What is posted between these two reaches the server in one turn, client by client in the order posted. */
void node_freeze(const struct instance *node);
void node_thaw(const struct instance *node);

/* Crashes the server, starts it again and replaces `*client` with a new connection. */
void node_crash_and_restart(struct instance *node, struct remote **client);

/* What the latest run has printed. */
const char *node_log(const struct instance *node);

/* Stops the server if it is running, removes its files and frees it. */
void node_finish(struct instance *node);

/* One server and a connection to it. */
struct served {
    struct instance *node;
    struct remote *client;
};

struct served served_start(const char *flags);
/* Takes over a data directory. */
struct served served_from(const char *directory);
void served_finish(struct served served);

/* The same as a cmocka fixture of a test or a group. The initial state, if there is one, is the flags. */
int served_setup(void **state);
int served_teardown(void **state);
#define served_test(function) cmocka_unit_test_setup_teardown(function, served_setup, served_teardown)

/* For the tests of a group that shares one server: empties it and returns a new connection, which
 * replaces `client`. */
struct remote *served_afresh(void **state);
