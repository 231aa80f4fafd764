/* A parsed request and the command that it names. */
#pragma once

#include "commands/table.h"

/* The server's own flags for a command's row. */
enum server_command_flag {
    WHILE_LOADING = COMMAND_FLAG_SERVER << 0, /* may run then, with a NULL transaction */
    WHILE_BUSY = COMMAND_FLAG_SERVER << 1,    /* may run beside an overrunning script, likewise */
    BEFORE_LOGIN = COMMAND_FLAG_SERVER << 2,
    WHILE_SUBSCRIBED = COMMAND_FLAG_SERVER << 3,
    NOT_QUEUED = COMMAND_FLAG_SERVER << 4, /* runs at once inside MULTI */
    MAY_WRITE = COMMAND_FLAG_SERVER << 5,  /* a script that is not read-only */
    PUSHES = COMMAND_FLAG_SERVER << 6,     /* CLIENT REPLY OFF does not silence it */
    RUNS_QUEUE = COMMAND_FLAG_SERVER << 7, /* EXEC */
    RUNS_SCRIPT = COMMAND_FLAG_SERVER << 8,
    WHILE_STALE = COMMAND_FLAG_SERVER << 9,   /* see runs_while_stale */
    UNSUBSCRIBES = COMMAND_FLAG_SERVER << 10, /* no earlier message may follow its reply */
    SELECTS = COMMAND_FLAG_SERVER << 11,      /* its argument is the database of the commands after it */
    PUBLISHES = COMMAND_FLAG_SERVER << 12,
};

/* Whether it may run on a replica that must not serve stale data. A script is judged by its own flags. */
static inline bool runs_while_stale(unsigned flags)
{
    return flags & (WHILE_STALE | WHILE_LOADING | RUNS_SCRIPT);
}

struct request {
    const struct command_entry *entry; /* NULL if there is no such command */
    const struct slice *words;         /* the name first */
    size_t count;                      /* at least 1 */
    size_t size;                       /* no less than the sum of the words' sizes */
};

/* The arguments after the name, or after the subcommand's name. */
static inline const struct slice *request_args(const struct request *request)
{
    return request->words + request->entry->name_words;
}

static inline size_t request_arg_count(const struct request *request)
{
    return request->count - request->entry->name_words;
}

/* One allocation, for memory_free. Without `with_bytes` its words still point where the original's do. */
struct request *request_copy(const struct request *request, bool with_bytes);

/* The most that a request's own arguments can add to the log. */
size_t request_log_size(const struct request *request);

/* About what they can add to the data. */
size_t request_memory_size(const struct request *request);

/* The word at `index` as SLOWLOG and MONITOR show it: a password is "(redacted)". */
struct slice request_shown_word(const struct request *request, size_t index);
