/* Connects to another server, logs in and introduces this one. All of that waits, so it is a background task.
 */
#pragma once

#include "server/net/transport.h"
#include "server/replication/stream/introduction.h"

struct handshake {
    struct endpoint target;
    enum introduction_form form;
    char password[SETTING_TEXT_SIZE];
    struct introduction introduction;
    int64_t timeout_ms;         /* for each step */
    struct transport transport; /* the result, which is the caller's. Closed after a failure */
};

/* A background_task_body for a `struct handshake`. */
enum status handshake_run(void *context, struct error *error);
