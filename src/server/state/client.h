/* One connection. Each part of the struct belongs to the module that it names. */
#pragma once

#include "base/memory.h"
#include "base/time_units.h"
#include "commands/block.h"
#include "commands/reply.h"
#include "commands/resp.h"
#include "engine/scheduler/scheduler.h"
#include "server/config/settings.h"
#include "server/net/address.h"
#include "server/net/output.h"
#include "server/net/transport.h"
#include "server/state/priority_queue.h"
#include "server/state/request.h"

struct client;
struct server;

/* Input pours in while this much of it arrives within this time, and is not run. */
#define POURING_SIZE (32 * KIB)
#define POURING_NS (100 * NS_PER_MS)

/* While it is not CLIENT_ACTIVE, nothing more of its input is run. */
enum client_state {
    CLIENT_ACTIVE,
    CLIENT_WAITING, /* in the scheduler, or postponed */
    CLIENT_IN_JOB,
    CLIENT_BLOCKED,  /* waiters.h */
    CLIENT_DEFERRED, /* deferred_reply.h */
    CLIENT_PAUSED,   /* pause.h */
    CLIENT_LEAVING,  /* it is closed once its output is sent */
};

enum reply_mode {
    REPLIES_ON,
    REPLIES_OFF,
    REPLIES_SKIP_NEXT,
    REPLIES_SKIP,
};

/* client_input.h */
struct client_input {
    struct buffer bytes;
    size_t start;       /* of what has not been run */
    size_t queued_size; /* of the requests that this turn has copied into a block, until they are dropped */
    struct resp_progress progress;
    bool backlog; /* `bytes` may hold whole requests */

    struct link ready;

    /* read_ahead.h */
    struct buffer ahead; /* it comes after `bytes` */
    size_t ahead_start;
    size_t ahead_when_woken;
    int64_t pouring_until_ns;
    bool woken; /* since it last blocked */
};

/* handover.h */
struct client_handover {
    uint64_t owed_position; /* in the output: the end of the last reply that holds what a command took */
    bool promised;          /* the reply that is being written is one */
    bool passed_limit;      /* that reply is whole, but only by going past the limit or leaving a part out */
    bool passed_budget;     /* it was refused for maxmemory-clients */
    bool lingers;
    bool input_ended; /* while it lingered */
};

/* push_queue.h: publications that wait outside the client's output. It exists only while there are any. */
struct message_backlog {
    struct queue_item item;
    struct link unsettled;
    struct client *client;
    struct buffer bytes;
};

/* multi.h */
struct client_multi {
    bool open;
    bool refused; /* a command was, so EXEC will be */
    bool watch_broken;
    bool needs_fresh_data;
    bool has_read;    /* while it runs: an earlier command was no plain write */
    uint8_t database; /* ... of its first command */
    size_t next;      /* ... the command that is to run */
    struct block block;
    size_t size;
    struct linked_list watches;
};

/* A request that was submitted to the scheduler. The server has one for all that run at once, and a client
 * that is suspended takes it. */
struct client_work {
    struct work work;
    struct client *client;
    const struct request *request;
    bool is_heavy;          /* as its handler has found */
    struct link postponed;  /* in the server's list of that name */
    struct client_job *job; /* or NULL */
};

/* waiters.h */
struct client_blocking {
    struct linked_list keys;
    uint64_t arrival; /* its place among all that have blocked */
    struct queue_item timeout;
};

/* deferred_reply.h: what a reply waits for. */
struct deferral {
    /* If that has come, or `timed_out` is set, it writes one reply to `client->reply` and returns true. */
    bool (*finish)(struct client *client, const struct deferral *deferral, bool timed_out);
    uint64_t variant;
    uint64_t target;
    bool outlasts_engine; /* the client stays when the store is loaded anew */
};

struct client_deferred_reply {
    struct link link;
    struct deferral deferral;
    int64_t timeout_at_ns;
    struct queue_item timeout; /* then, or at once if the client hangs up */
};

struct client {
    struct server *server;
    struct transport transport;
    enum client_state state;
    bool closed; /* it is freed at the end of a turn, once it has no job */
    bool authenticated;
    bool spared;              /* by maxmemory-clients: CLIENT NO-EVICT */
    bool wants_whole_replies; /* it has left a long one unread while it had more to run */
    unsigned pins;            /* messages for it that jobs have yet to deliver */
    unsigned database;
    enum reply_mode reply_mode;
    bool unix_socket;
    struct reply reply; /* into output.tail */
    struct output output;
    struct client_input input;
    struct request *suspended; /* what it waits, runs a job or is blocked for */
    const struct command_entry *last_command;
    int64_t active_at_ns;

    struct link sending;    /* in the server's `sending` or `dying` */
    struct link buffering;  /* in the server's `buffering` */
    struct queue_item held; /* in the server's `held` */

    int64_t past_soft_limit_ns; /* since when, or 0 */

    struct client_handover handover;
    struct client_multi multi;
    struct client_work *work; /* or NULL */
    struct client_blocking blocking;
    struct client_deferred_reply deferred_reply;
    struct link paused;          /* pause.h */
    struct linked_list channels; /* pubsub.h */
    struct linked_list patterns;
    struct message_backlog *backlog; /* NULL if there is none */
    struct link monitoring;          /* in the server's `monitors` */

    struct link link; /* in the server's `clients` */
    uint64_t id;
    struct client *next_by_id;
    int64_t created_at_ns;
    char *name; /* these three may be NULL */
    char *library_name;
    char *library_version;
    char *address;       /* "127.0.0.1:50312", "[::1]:50312", "/run/venn.sock:0" */
    char *local_address; /* likewise; NULL until client_local_address is asked */
};

static inline size_t client_ahead_size(const struct client *client)
{
    return client->input.ahead.size - client->input.ahead_start;
}

/* Whether more may follow `input.bytes`. */
static inline bool client_has_unread_input(const struct client *client)
{
    return client->transport.readable || client_ahead_size(client) > 0;
}

/* The input that has been read and not run. */
static inline size_t client_unrun_size(const struct client *client)
{
    return client->input.bytes.size - client->input.start + client_ahead_size(client);
}

static inline bool client_is_subscribed(const struct client *client)
{
    return client->channels.count > 0 || client->patterns.count > 0;
}

/* Whether a reply that holds the only copy of what a command took is unsent. */
static inline bool client_is_owed(const struct client *client)
{
    return client->output.sent_position < client->handover.owed_position;
}

static inline size_t client_backlog_size(const struct client *client)
{
    return client->backlog ? client->backlog->bytes.size : 0;
}

static inline bool client_only_listens(const struct client *client)
{
    return client_is_subscribed(client) || client->monitoring.linked_list;
}

/* What counts toward maxmemory-clients. */
static inline uint64_t client_buffered_size(const struct client *client)
{
    size_t counted_twice = MIN(MIN(client->input.queued_size, client->input.bytes.size), client->multi.size);
    return client->input.bytes.size + client->input.ahead.size + client->multi.size - counted_twice +
           client_backlog_size(client) + output_unsent(&client->output);
}

/* Whether its request is to be submitted again. A blocked client's can be too. */
static inline bool client_is_waiting(const struct client *client)
{
    return client->work && !client->work->job;
}

static inline bool client_has_job(const struct client *client)
{
    return client->work && client->work->job;
}

static inline bool client_job_stands_by(const struct client *client)
{
    return client->work && scheduler_is_standing_by(&client->work->work);
}

static inline void client_job_go_on(struct client *client)
{
    if (client->work)
        scheduler_go_on(&client->work->work);
}

/* For a request that is done with, or is given up. One whose job is running goes on. */
static inline void client_forget_work(struct client *client)
{
    if (!client_is_waiting(client))
        return;
    linked_list_remove(&client->work->postponed);
    scheduler_forget(&client->work->work);
    memory_free(client->work);
    client->work = NULL;
}
