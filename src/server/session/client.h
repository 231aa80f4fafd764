/* One connection. Each part of the struct belongs to the module that it names. */
#pragma once

#include "base/time_units.h"
#include "commands/reply.h"
#include "commands/resp.h"
#include "server/config/settings.h"
#include "server/net/address.h"
#include "server/net/output.h"
#include "server/session/handover.h"
#include "server/session/request.h"

struct client;
struct server;

/* Input pours in while this much of it arrives within this time, and is not run. */
#define POURING_SIZE (32 * KIB)
#define POURING_NS (100 * NS_PER_MS)

/* While it is not CLIENT_ACTIVE, nothing more of its input is run. */
enum client_state {
    CLIENT_ACTIVE,
    CLIENT_WAITING, /* jobs.h: for a hold, a free job or the log */
    CLIENT_IN_JOB,
    CLIENT_BLOCKED, /* blocking.h */
    CLIENT_PARKED,  /* deferred_reply.h */
    CLIENT_LEAVING, /* it is closed once its output is sent */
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
    size_t start; /* of what has not been run */
    struct resp_progress progress;
    bool backlog;  /* `bytes` may hold whole requests */
    bool readable; /* the socket may have more */
    bool hung_up;  /* the peer will send nothing after that */
    struct link ready;

    /* read_ahead.h */
    struct buffer ahead; /* it comes after `bytes` */
    size_t ahead_start;
    size_t ahead_when_woken;
    int64_t pouring_until_ns;
    bool woken; /* since it last blocked */
};

/* multi.h */
struct client_multi {
    bool open;
    bool refused; /* a command was, so EXEC will be */
    bool watch_broken;
    unsigned flags; /* of all the queued commands */
    bool grows;     /* one of them may add data */
    bool needs_fresh_data;
    struct request **queue;
    size_t count;
    size_t capacity;
    size_t size;
    size_t log_size;    /* what their writes reserve */
    size_t memory_size; /* that the commands may add */
    struct linked_list watches;
};

/* jobs.h */
struct client_waiting {
    struct link link;
    uint64_t reads; /* a bit for each key, by its hash */
    uint64_t writes;
};

/* blocking.h */
struct client_blocking {
    struct linked_list keys;
    enum value_type type;
    int64_t timeout_at_ns; /* on the steady clock; INT64_MAX for never */
    int64_t wake_at_ns;    /* the timeout, or an earlier retry */
    size_t timer;          /* its place among the timers, from 1; 0 for none */
};

/* deferred_reply.h */
struct client_deferred_reply {
    struct link link;
    bool (*finish)(struct client *client, uint64_t token, bool timed_out);
    uint64_t token;
    int64_t timeout_at_ns;
};

struct client {
    struct server *server;
    int socket;
    enum client_state state;
    bool closed; /* it is freed at the end of a turn, once it has no job */
    bool authenticated;
    bool spared; /* by maxmemory-clients: CLIENT NO-EVICT */
    unsigned database;
    enum reply_mode reply_mode;
    struct reply reply; /* into output.tail */
    struct output output;
    struct client_input input;
    struct request *suspended; /* what it waits, runs a job or is blocked for */
    const struct command_entry *last_command;
    int64_t active_at_ns;

    struct link sending;        /* in the server's `sending` or `dying` */
    struct link held;           /* in the server's `held` */
    bool socket_full;           /* until epoll says otherwise */
    bool watches_writability;   /* epoll was asked to */
    int64_t past_soft_limit_ns; /* since when, or 0 */

    struct client_handover handover;
    struct client_multi multi;
    struct client_waiting waiting;
    struct client_blocking blocking;
    struct client_deferred_reply deferred_reply;
    struct linked_list channels; /* pubsub.h */
    struct linked_list patterns;
    struct message_backlog *backlog; /* push_queue.h; NULL if there is none */
    struct link monitoring;          /* in the server's `monitors` */

    struct link link; /* in the server's `clients` */
    uint64_t id;
    int64_t created_at_ns;
    bool unix_socket;
    char *name; /* these three may be NULL */
    char *library_name;
    char *library_version;
    char address[ADDRESS_SIZE]; /* "127.0.0.1:50312", "[::1]:50312", "/run/venn.sock:0" */
};

/* Takes over a non-blocking socket. */
struct client *client_create(struct server *server, int socket, bool unix_socket);
/* Drops the connection and its unsent output. The struct stays valid for the rest of the turn. */
void client_close(struct client *client);
/* Like client_close, but the connection stays open and is the caller's. */
int client_surrender(struct client *client);
/* Runs nothing more, and closes once the output is sent. */
void client_leave(struct client *client);
/* Frees closed clients. Only between turns. */
void clients_reap(struct server *server);
/* Applies the idle timeout and the soft output limits, and takes spare memory from idle clients. */
void clients_sweep(struct server *server);

/* Keeps a copy of the request that the client cannot go on from yet. */
void client_suspend(struct client *client, const struct request *request, enum client_state state);
/* Lets it go on with its input. */
void client_resume(struct client *client);

/* Brackets whatever is written to `client->reply` outside a handler. The bytes written since `begin`,
 * and all later ones, wait until `lsn` is durable. A client past its output limit is closed. */
uint64_t client_reply_begin(struct client *client);
void client_reply_end(struct client *client, uint64_t position, uint64_t lsn);

/* Whether it is open and may have `size` more bytes of output. One that may not is closed. */
MUST_USE bool client_can_hold(struct client *client, size_t size);

/* Like client_reply_end, for the reply that ends a command: CLIENT REPLY may silence it, and the command's
 * messages follow it. */
void client_answer(struct client *client, uint64_t position, uint64_t lsn);

/* Lets go of the output whose writes have become durable, and sends each client a bounded part of it. */
void clients_send(struct server *server);

/* Reads from the socket once, and returns how much. At the end of the input it sets `hung_up`, and
 * `readable` stays set. May close the client. */
size_t client_receive(struct client *client, uint8_t *target, size_t room);

bool client_needs_login(const struct client *client);

static inline size_t client_ahead_size(const struct client *client)
{
    return client->input.ahead.size - client->input.ahead_start;
}

/* Whether more may follow `input.bytes`. */
static inline bool client_has_unread_input(const struct client *client)
{
    return client->input.readable || client_ahead_size(client) > 0;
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
