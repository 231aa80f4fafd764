/* Child processes, which die with the thread that started them. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A list of strings that ends with NULL. */
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    CHILD_NOT_FOUND = 127,
    CHILD_SIGNALED = 128, /* plus the signal, as in a shell */
    CHILD_RUNNING = -1,
};

struct child_options {
    const char *const *arguments;   /* the first is the name that the program sees */
    const char *program;            /* NULL: the first argument, found in PATH */
    const char *const *environment; /* NAME=value, on top of ours; may be NULL */
    /* Paths. Output is appended. NULL: no input, and our own output. */
    const char *input, *output, *errors;
};

pid_t child_start(const struct child_options *options);

/* Returns the exit status, after which the id is no longer ours, or CHILD_RUNNING after the time. */
int child_wait(pid_t child, int timeout_ms);

/* Sends SIGKILL, waits, and returns the exit status. */
int child_kill(pid_t child);

void sleep_ms(int64_t duration_ms);
