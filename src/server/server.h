/* The server: one thread that owns the engine and every connection. Each part of the struct belongs to
 * the module that it names. */
#pragma once

#include "base/time_units.h"
#include "server/memory_guard.h"
#include "server/session/client.h"
#include "server/session/push_queue.h"
#include "server/session/subscription_table.h"

#include <stdatomic.h>

/* The Redis whose replies these are, as HELLO and INFO tell clients. */
#define REDIS_VERSION "7.2.0"

struct command_counters {
    uint64_t calls;
    uint64_t duration_ns;
    uint64_t rejected; /* refused before the handler */
    uint64_t failed;   /* the handler replied with an error */
};

/* Totals for INFO. They may be zeroed at any time. */
struct counters {
    uint64_t connections;
    uint64_t rejected_connections;
    uint64_t commands;
    uint64_t error_replies;
    uint64_t input_bytes;
    uint64_t output_bytes;
    uint64_t reads;
    uint64_t writes;
    uint64_t input_limit_disconnections;
    uint64_t output_limit_disconnections;
    uint64_t evicted_clients;
    uint64_t keyspace_hits;
    uint64_t keyspace_misses;
    uint64_t jobs;
};

/* Written by the thread that opens the store. */
struct load_progress {
    _Atomic uint64_t done;
    _Atomic uint64_t total;
};

/* blocking.h */
struct blocking {
    struct subscription_table keys;
    struct linked_list ready; /* topics whose key has changed */
    struct client **timers;
    size_t timer_count;
    size_t timer_capacity;
    size_t client_count;
};

/* jobs.h */
struct jobs {
    struct linked_list running;
    struct linked_list waiting; /* clients, in order of arrival */
    int64_t retry_at_ns;        /* for those whose input was pouring in, or 0 */
    bool waiting_for_log;
    bool replaying; /* a replica applies a heavy record, which holds keys as they do */
    bool paused;    /* none may start, as a record waits for those that run */
};

enum stop {
    STOP_NOT_ASKED,
    STOP_WITH_SNAPSHOT,
    STOP_WITHOUT_SNAPSHOT,
};

struct server {
    struct engine *engine;           /* NULL while the store is loading */
    struct transaction *transaction; /* for every command that is no job */
    /* How a client's call starts. Copying it is much faster than the instruction with which gcc would clear
     * one. */
    struct call ordinary_call;
    struct command_table *commands;
    struct command_counters *command_counters; /* by the entry's index */
    struct counters counters;
    struct load_progress load_progress;

    int64_t now_ns;         /* the steady clock, at the start of the turn or the end of the last command */
    int64_t wall_offset_ns; /* added to that, the wall clock */
    int64_t started_at_ns;
    enum stop stop; /* set it to stop the server at the end of the turn */
    bool busy;      /* inside server_serve_while_busy */

    struct loop *loop;
    struct store_opener *store_opener; /* NULL once the store is open */
    struct linked_list clients;
    struct linked_list ready;   /* clients with input to read or run */
    struct linked_list sending; /* with output to send */
    struct linked_list held;    /* with output that waits for the log */
    uint64_t released_lsn;      /* none of that output waits for this or less */
    struct linked_list dying;
    struct linked_list monitors;
    struct client *running; /* whose command is in its handler */
    uint64_t last_client_id;
    uint64_t buffered_since_check; /* client_budget.h */

    struct memory_guard memory;
    struct jobs jobs;
    struct blocking blocking;
    struct linked_list parked;
    struct subscription_table watches;
    struct subscription_table channels;
    struct subscription_table patterns;
    struct push_queue push_queue;

    struct replication *replication;
    struct admin *admin;
    struct scripting *scripting;
    struct settings settings;
};

/* Serves until told to stop. Returns the exit status, having logged the reason for a failure. */
int server_run(const struct settings *settings);

/* Every command that the server has. */
struct command_table *server_create_command_table(void);

/* Call after changing `settings`. */
void server_apply_settings(struct server *server);

/* For the loop, once the store opener has ended: takes the engine into service. False, with the reason
 * logged, if the store could not be opened. */
MUST_USE bool server_take_engine(struct server *server);

/* What the store opener does to the data directory between closing one store and opening another. */
struct replacement {
    struct engine *old_engine; /* NULL at the start */
    void (*put_in_force)(void *context);
    void *context;
};

/* Between turns' transactions: gives up the engine, and answers LOADING until the store opener has another.
 * Clients whose replies wait for the old one are disconnected. */
void server_replace_store(struct server *server, struct replacement replacement);

/* Call often from a script that has overrun: one turn that does not sleep, in which other clients get
 * BUSY for all but the WHILE_BUSY commands. If it is told to stop, the process exits here, and the
 * script's changes are never logged. */
void server_serve_while_busy(struct server *server);

/* Replies that wait for this LSN or less may be sent. */
uint64_t server_releasable_lsn(const struct server *server);

static inline void server_read_clock(struct server *server)
{
    server->now_ns = clock_steady_ns();
}

/* The steady clock's time in `delay_ms`, or INT64_MAX if that is out of its range. */
static inline int64_t server_time_after(const struct server *server, int64_t delay_ms)
{
    bool fits = delay_ms < (INT64_MAX - server->now_ns) / NS_PER_MS;
    return fits ? server->now_ns + delay_ms * NS_PER_MS : INT64_MAX;
}

static inline int64_t server_wall_ms(const struct server *server)
{
    return (server->now_ns + server->wall_offset_ns) / NS_PER_MS;
}
