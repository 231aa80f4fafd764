/* What the server adds to a command's row and to a request. */
#pragma once

#include "commands/request.h"

/* The server's own flags for a command's row. */
enum server_command_flag {
    WHILE_LOADING = COMMAND_FLAG_SERVER << 0, /* may run then, with a NULL transaction */
    WHILE_BUSY = COMMAND_FLAG_SERVER << 1,    /* may run beside an overrunning script, likewise */
    BEFORE_LOGIN = COMMAND_FLAG_SERVER << 2,
    WHILE_SUBSCRIBED = COMMAND_FLAG_SERVER << 3,
    NOT_QUEUED = COMMAND_FLAG_SERVER << 4, /* runs at once inside MULTI */
    PUSHES = COMMAND_FLAG_SERVER << 5,     /* CLIENT REPLY OFF does not silence it */
    RUNS_QUEUE = COMMAND_FLAG_SERVER << 6, /* EXEC */

    WHILE_STALE = COMMAND_FLAG_SERVER << 7,  /* see runs_while_stale */
    UNSUBSCRIBES = COMMAND_FLAG_SERVER << 8, /* no earlier message may follow its reply */
    PUBLISHES = COMMAND_FLAG_SERVER << 9,
    WHILE_PAUSED = COMMAND_FLAG_SERVER << 10, /* servers send it to each other, so no pause holds it */
};

/* Whether it may run on a replica that must not serve stale data. A script is judged by its own flags. */
static inline bool runs_while_stale(unsigned flags)
{
    return flags & (WHILE_STALE | WHILE_LOADING | RUNS_SCRIPT);
}

/* The word at `index` as SLOWLOG and MONITOR show it: a password is "(redacted)". */
struct slice request_shown_word(const struct request *request, size_t index);
