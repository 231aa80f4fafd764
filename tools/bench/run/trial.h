/* One contender's server, as a workload sees it. Anything that fails ends the benchmark with a message. */
#pragma once

#include "tools/harness/instance.h"

struct trial {
    struct bench *bench;
    size_t contender;
    bool is_venn;
    struct instance *server;
    struct remote *client;
    struct trial *replica;  /* while a step has one */
    const struct row *rows; /* of the step */
    const void *argument;
    void *pending; /* what a step's `measure` leaves for its `finish` */
    double scale;  /* of the sizes */
    int round;
    uint64_t serial;  /* the last number that a scenario has put in a request */
    size_t queued;    /* requests whose replies are due */
    uint64_t answers; /* a digest, which must be the same for all contenders after each round */
};

PRINTF_LIKE(2) _Noreturn void trial_fail(const struct trial *trial, const char *format, ...);

/* A size at the chosen scale. */
uint64_t trial_scaled(const struct trial *trial, uint64_t size);

/* Adds a sample, unless the row is not wanted. */
void trial_record(struct trial *trial, const char *row, double value);

/* An error reply is a failure. */
PRINTF_LIKE(2) struct response *trial_ask(struct trial *trial, const char *format, ...);
struct response *trial_receive(struct trial *trial);
/* Adds a reply to the answers. The order of its items does not count. */
void trial_note(struct trial *trial, const struct response *response);

/* Requests stay with the client until a drain, so that making them is not part of a timing. */
void trial_queue(struct trial *trial, const struct phrase *request);
PRINTF_LIKE(2) void trial_queue_line(struct trial *trial, const char *format, ...);
/* Sends what is queued, notes the replies, and returns the milliseconds that it took. */
double trial_drain(struct trial *trial);

/* The time of all the server's threads. */
int64_t trial_cpu_ns(const struct trial *trial);

/* Waits until the server has no work in the background. */
void trial_settle(struct trial *trial);
/* FLUSHALL, and settles. */
void trial_empty(struct trial *trial);

/* Starts the server, after SIGKILL if it is running, and returns the milliseconds to its first reply. */
double trial_restart(struct trial *trial);

/* Starts one more server of the same program, empty, with the same flags and these. It lasts until trial_end.
 */
struct trial trial_start_another(const struct trial *trial, const char *flags);
/* Makes a server a replica of the other, and waits until the link is up. */
void trial_follow(struct trial *replica, const struct trial *primary);
/* trial_end, after a clean stop, as the primary of a replica that is killed waits for it. */
void trial_end_replica(struct trial *replica);
/* Kills the server, if there is one, and removes its files. */
void trial_end(struct trial *trial);

/* One more connection to the server, for the caller to close. */
struct remote *trial_connect(const struct trial *trial);

/* 0 if the server has no such field. */
int64_t trial_info(struct trial *trial, const char *field);

double milliseconds_since(int64_t start_ns);
