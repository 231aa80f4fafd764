/* Connects to a primary, logs in and asks it for its stream. All of that waits, so it is a background task.
 */
#pragma once

#include "server/replication/introduction.h"

struct dial {
    struct endpoint primary;
    char password[SETTING_TEXT_SIZE];
    struct introduction introduction;
    int64_t timeout_ms; /* for each step */
    int socket;         /* the result: non-blocking, and the caller's. -1 after a failure */
};

/* An background_task_body for a `struct dial`. */
enum status dial_primary(void *context, struct error *error);
