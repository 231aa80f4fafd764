/* A primary and one replica of the same program, both on this machine. */
#include "base/clock.h"
#include "tools/bench/shapes.h"
#include "tools/bench/workload.h"

#include <inttypes.h>
#include <poll.h>

enum {
    WRITERS = 50,
    WRITE_COUNT = 40000,
};

static void measure_copy(struct trial *trial)
{
    struct trial replica = trial_start_another(trial, "");
    int64_t start_ns = clock_steady_ns();
    trial_follow(&replica, trial);
    trial_record(trial, trial->rows[0].name, milliseconds_since(start_ns));
    shapes_note(&replica);
    trial->answers = replica.answers;
    trial_end(&replica);
}

/* Venn's reply alone says that both disks have the write. A peer is asked in the same round trip. */
static void send_write(const struct trial *trial, struct remote *writer, uint64_t number)
{
    struct phrase request = {0};
    phrase_split(&request, "SADD set");
    phrase_add_format(&request, "user:%012" PRIu64, number * 7919);
    remote_queue(writer, request.items, request.count);
    phrase_free(&request);
    if (!trial->is_venn)
        remote_queue_line(writer, "WAITAOF 1 1 0");
    remote_flush(writer);
}

/* Takes the replies that have come, and returns whether the write's last was among them. */
static bool receive_write(const struct trial *trial, struct remote *writer)
{
    do {
        const struct response *response = remote_receive(writer);
        if (!response || response->kind == RESPONSE_ERROR)
            trial_fail(trial, "a replicated write failed: %s",
                       response ? response_text(response) : "no answer");
        if (trial->is_venn || response->kind == RESPONSE_ARRAY)
            return true;
    } while (writer->parsed < writer->input.size);
    return false;
}

static void write_from_many(struct trial *trial, uint64_t count)
{
    struct remote *writers[WRITERS];
    struct pollfd sockets[WRITERS];
    uint64_t sent = 0;
    for (size_t i = 0; i < WRITERS; i++) {
        writers[i] = trial_connect(trial);
        sockets[i] = (struct pollfd){writers[i]->socket, POLLIN};
        send_write(trial, writers[i], sent++);
    }
    for (uint64_t done = 0; done < count;) {
        poll(sockets, WRITERS, -1);
        for (size_t i = 0; i < WRITERS; i++) {
            if (!sockets[i].revents || !receive_write(trial, writers[i]))
                continue;
            done++;
            if (sent < count)
                send_write(trial, writers[i], sent++);
        }
    }
    for (size_t i = 0; i < WRITERS; i++)
        remote_close(writers[i]);
}

static void measure_writes(struct trial *trial)
{
    /* Before Redis 7.2 there is no way to ask. */
    if (trial_ask(trial, "COMMAND INFO waitaof")->items[0].kind == RESPONSE_NIL)
        return;
    trial_empty(trial);
    struct trial replica = trial_start_another(trial, "");
    trial_follow(&replica, trial);
    trial_settle(&replica);
    /* A peer may begin to stream a second after its link is up. */
    trial_ask(trial, "SET ready 1");
    trial_ask(trial, "WAIT 1 0");
    uint64_t count = MAX(trial_scaled(trial, WRITE_COUNT), WRITERS);
    int64_t start_ns = clock_steady_ns();
    write_from_many(trial, count);
    trial_record(trial, trial->rows[0].name, (double)count * 1000 / milliseconds_since(start_ns));
    if (trial_ask(&replica, "SCARD set")->integer != (int64_t)count)
        trial_fail(trial, "its replica lacks writes");
    trial_end(&replica);
}

/* By default a peer waits five seconds for more replicas before it begins a copy. */
#define PEER_FLAGS "--repl-diskless-sync-delay 0"

const struct workload replica_copy_workload = {
    REPLICAS,
    NO_PERSISTENCE,
    .peer_flags = PEER_FLAGS,
    .load = shapes_load_all,
    .steps = {{measure_copy, {{"replicas/copy", "a new replica of 15M members is ready", MILLISECONDS, 5}}}},
};

const struct workload replica_write_workload = {
    REPLICAS,
    SYNC_ALWAYS,
    .peer_flags = PEER_FLAGS,
    .steps = {{measure_writes, {{"replicas/writes", "SADD on both disks, 50 clients", PER_SECOND, 1}}}},
};
