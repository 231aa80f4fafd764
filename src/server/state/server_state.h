/* What the parts of the server share. One thread owns it, with the engine and every connection. Each part of
 * the struct belongs to the module that it names. */
#pragma once

#include "base/require.h"
#include "base/time_units.h"
#include "server/state/client.h"
#include "server/state/memory_guard.h"
#include "server/state/subscription_table.h"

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
    uint64_t client_visits; /* looks at clients, or at what they wait for, that had sent nothing for it */
};

/* Written by the thread that opens the store. */
struct load_progress {
    _Atomic uint64_t done;
    _Atomic uint64_t total;
};

/* waiters.h */
struct blocking {
    struct subscription_table keys;
    struct linked_list ready;       /* keys that have changed */
    struct priority_queue timeouts; /* clients, by the steady clock */
    struct priority_queue retries;  /* queues of waiters, by the wall clock in milliseconds */
    uint64_t arrivals;
};

/* deferred_reply.h */
struct deferred_replies {
    struct linked_list queues;
    struct priority_queue timeouts;
    size_t count;
};

enum {
    PATTERN_PREFIX_LIMIT = 32,
    ID_BUCKETS = 4096,
};

/* pubsub.h */
struct pubsub {
    struct subscription_table channels;
    struct subscription_table patterns;
    struct subscription_table prefixes; /* each lists the patterns that start with it */
    size_t patterns_by_prefix_size[PATTERN_PREFIX_LIMIT + 1];
    size_t client_count;
};

/* jobs.h */
struct jobs {
    struct client_work *spare_work; /* or NULL */
    size_t count;
    struct linked_list postponed;      /* clients that wait for their input to end, or for a new engine */
    int64_t retry_at_ns;               /* for those, or 0 */
    bool is_heavy_shape[BLOCK_SHAPES]; /* as the last such block has turned out */
};

/* pause.h. Each mode holds more than the one before. */
enum pause_mode {
    PAUSE_NONE,
    PAUSE_WRITES,
    PAUSE_ALL,
};

struct pause {
    bool is_on;           /* of either kind */
    bool is_servers_own;  /* replication's `pauses_writes`, as it was last seen */
    enum pause_mode mode; /* of CLIENT PAUSE */
    int64_t ends_at_ns;
    struct linked_list held; /* clients, in order of arrival */
    struct linked_list released;
};

/* push_queue.h */
struct messages {
    struct buffer bytes;
    size_t message_start;
    struct delivery *deliveries;
    size_t count;
    size_t capacity;
    size_t pinned; /* the first so many keep their clients from being freed */
};

struct push_queue {
    struct messages messages;       /* of the command that is running */
    struct priority_queue backlogs; /* by the next LSN whose release concerns them */
    struct linked_list unsettled; /* backlogs that have grown, or have a message whose write is not on disk */
    bool has_grown;               /* a message was added to one since the last release */
    uint64_t lsn_on_disk;         /* at that release */
};

/* The tag of an event is one of these or, above them, a client's address. */
enum event_source {
    SOURCE_LISTENER,
    SOURCE_SIGNAL,
    SOURCE_STORE_OPENER,
    SOURCE_ENGINE,
    SOURCE_WORKERS,
    SOURCE_STANDBY_LOOP,
    SOURCE_REPLICATION,
    SOURCE_COUNT,
};

/* What is done to the data directory between closing one store and opening another. */
struct replacement {
    void (*put_in_force)(void *context);
    void *context;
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
    struct command_descriptions *descriptions;
    struct command_counters *command_counters; /* by the entry's index */
    struct counters counters;
    struct load_progress load_progress;

    int64_t now_ns;         /* the steady clock, at the start of the turn or the end of the last command */
    int64_t wall_offset_ns; /* added to that, the wall clock */
    int64_t started_at_ns;
    enum stop stop; /* set it to stop the server at the end of the turn */
    bool busy;      /* a script has overrun, and this turn of the loop is inside it */
    bool syncing;   /* the loop's own thread is in a sync, so the engine must stay */

    struct pause pause;

    struct loop *loop;
    struct poller poller;
    struct store_opener *store_opener; /* NULL once the store is open */
    struct linked_list clients;
    struct client *clients_by_id[ID_BUCKETS]; /* chains, by the id modulo their number */
    struct linked_list buffering;             /* clients that may have buffers, as no idle one does */
    struct linked_list ready;                 /* clients with input to read or run */
    struct linked_list sending;               /* with output to send */
    struct priority_queue held; /* with output that waits for the log, by the first LSN that it waits for */
    uint64_t released_lsn;      /* none of that output waits for this or less */
    struct linked_list dying;
    struct linked_list monitors;
    struct client *running; /* whose command is in its handler */
    uint64_t last_client_id;
    uint64_t buffered_since_check; /* client_budget.h */

    struct memory_guard memory;
    struct jobs jobs;
    struct blocking blocking;
    struct deferred_replies deferred;
    struct subscription_table watches;
    struct pubsub pubsub;
    struct push_queue push_queue;

    struct replication *replication;
    struct server_stats *stats;
    struct scripting *scripting;
    struct settings settings;
};

/* For a descriptor of the server's own, which reports for as long as it is readable. */
static inline void server_watch(struct server *server, int fd, enum event_source source)
{
    REQUIRE(poller_add(&server->poller, fd, EPOLLIN, (epoll_data_t){.u64 = source}));
}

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
