/* A primary and its replicas of the same program, all on this machine. */
#include "base/clock.h"
#include "base/time_units.h"
#include "tools/bench/data/shapes.h"
#include "tools/bench/rows/writers.h"
#include "tools/bench/run/workload.h"

#include <inttypes.h>
#include <signal.h>

enum {
    WRITERS = 50,
    WRITE_COUNT = 40000,
    GROUP_REPLICAS = 2,
};

static void measure_copy(struct trial *trial)
{
    struct trial replica = trial_start_another(trial, "");
    int64_t start_ns = clock_steady_ns();
    trial_follow(&replica, trial);
    trial_record(trial, trial->rows[0].name, milliseconds_since(start_ns));
    shapes_note(&replica);
    trial->answers = replica.answers;
    trial_end_replica(&replica);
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
    /* Venn's reply alone says that both disks have the write. A peer is asked in the same round trip. */
    struct writers writers = {WRITERS, count, trial->is_venn ? NULL : "WAITAOF 1 1 0"};
    trial_record(trial, trial->rows[0].name, writers_run(trial, writers));
    if (trial_ask(&replica, "SCARD set")->integer != (int64_t)count)
        trial_fail(trial, "its replica lacks writes");
    trial_end_replica(&replica);
}

/* Each measurement has servers of its own, as the old ones would stay in the group. */
static void start_group(const struct trial *trial, struct trial members[1 + GROUP_REPLICAS])
{
    for (size_t i = 0; i <= GROUP_REPLICAS; i++) {
        members[i] = trial_start_another(trial, "");
        if (i > 0)
            trial_follow(&members[i], &members[0]);
        trial_settle(&members[i]);
    }
}

static void end_group(struct trial members[1 + GROUP_REPLICAS])
{
    for (size_t i = 0; i <= GROUP_REPLICAS; i++)
        trial_end(&members[i]);
}

static void measure_frozen_replica(struct trial *trial)
{
    struct trial members[1 + GROUP_REPLICAS];
    start_group(trial, members);
    struct writers writers = {WRITERS, MAX(trial_scaled(trial, WRITE_COUNT), WRITERS)};
    double usual = writers_run(members, writers);
    trial_empty(members);
    kill(members[1].server->pid, SIGSTOP);
    trial_record(trial, trial->rows[0].name, writers_run(members, writers) / usual);
    end_group(members);
}

/* The old primary has a pipeline of short-lived keys in hand, and the keys before them are expiring. The time
 * is from the command until the new primary has acknowledged a write. */
static void measure_switch(struct trial *trial)
{
    struct trial members[1 + GROUP_REPLICAS], *old = &members[0], *new = &members[1];
    start_group(trial, members);
    struct remote *load = trial_connect(old);
    for (uint64_t i = 0; i < trial_scaled(trial, WRITE_COUNT); i++)
        trial_queue_line(old, "SET brief:%" PRIu64 " value PX %" PRIu64, i, 1 + i % MS_PER_SECOND);
    trial_drain(old);
    for (uint64_t i = 0; i < WRITERS * WRITERS; i++)
        remote_queue_line(load, "SADDEX set PX 1 MEMBERS 1 member");
    remote_flush(load);
    int64_t start_ns = clock_steady_ns();
    if (trial->argument)
        trial_ask(new, "%s", (const char *)trial->argument);
    else
        trial_ask(old, "FAILOVER TO 127.0.0.1 %d", new->server->port);
    for (const struct response *reply;
         (reply = remote_call_line(new->client, "SET first write")) && reply->kind == RESPONSE_ERROR;)
        sleep_ms(1);
    trial_record(trial, trial->rows[0].name, milliseconds_since(start_ns));
    if (trial_ask(new, "EXISTS first")->integer != 1 || trial_info(new, "sync_full") > 0)
        trial_fail(trial, "the switch lost a write, or took a full copy");
    remote_close(load);
    end_group(members);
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

const struct workload group_workload = {
    GROUPS,
    NO_PEERS,
    .steps =
        {{measure_frozen_replica,
          {{"groups/frozen", "SADD with one replica frozen, over the same with none", RATIO, 0.9, AT_LEAST}}},
         {measure_switch,
          {{"groups/failover", "the writers' pause in a FAILOVER under load", MILLISECONDS, 250, AT_MOST}}},
         {measure_switch,
          {{"groups/promotion", "the same in a REPLICAOF NO ONE", MILLISECONDS, 250, AT_MOST}},
          .argument = "REPLICAOF NO ONE"}},
};
