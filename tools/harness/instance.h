/* A server (Venn, Redis or Valkey) run as a child, on a loopback port and in a directory of its own.
 * It keeps both across restarts. */
#pragma once

#include "tools/harness/child.h"
#include "tools/harness/remote.h"

struct instance {
    char *program;
    char *root;      /* holds the two below */
    char *directory; /* the server's --dir */
    char *log;       /* all that its latest run has printed */
    int port;
    int reservation;
    pid_t pid;  /* 0 while it is not running */
    int status; /* how its latest run ended, as child_wait tells it */
    /* These may be changed between runs. */
    const char *name;               /* what the program sees as its name; NULL for its path */
    const char *file;               /* a settings file; may be NULL */
    const char *const *environment; /* as in child_options */
    struct phrase flags;            /* after --port and --dir */
};

/* Returns a socket that keeps others from being given `*port`, yet lets a server listen on it. */
int port_reserve(int *port);

/* Makes a new directory under `parent`, and starts nothing. */
struct instance *instance_create(const char *program, const char *parent);

void instance_launch(struct instance *instance);

/* Waits until the server has loaded its data. False if it exits, or is still not there after minutes. */
MUST_USE bool instance_await(struct instance *instance);

/* Returns the exit status, or CHILD_RUNNING after the time. */
int instance_wait(struct instance *instance, int timeout_ms);

/* SIGKILL, if it is running. */
void instance_kill(struct instance *instance);

/* Kills the server and removes its files. */
void instance_destroy(struct instance *instance);
