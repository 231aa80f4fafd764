#include "server/loop.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/require.h"
#include "engine/persistence/store_access.h"
#include "server/clients/clients.h"
#include "server/clients/connection.h"
#include "server/clients/deferred_reply.h"
#include "server/loading.h"
#include "server/replication/replication.h"
#include "server/session/blocking.h"
#include "server/session/client_input.h"
#include "server/session/follow_up.h"
#include "server/session/pause.h"
#include "server/standby_loop.h"
#include "server/stats/stats.h"
#include "server/store_opener.h"
#include "server/sync_policy.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define TICK_NS (100 * NS_PER_MS)
#define SWEEP_NS NS_PER_SECOND
/* In a long turn, records go to the log and replies to their clients this often. Sending in bursts wakes
 * the readers less often than sending after each client would. */
#define EXCHANGE_NS (200 * NS_PER_US)

enum {
    EVENTS_PER_TURN = 256,
    STRAGGLER_ROUNDS = 3,
    /* Until a load has taken this long, connections wait in the backlog rather than hear LOADING. */
    QUIET_LOAD_MS = 1000,
};

struct loop {
    struct server *server;

    int signals;
    struct listeners listeners;
    struct input_reader *input_reader;
    struct input_reader *busy_input_reader; /* the other one holds the overrunning script's request */
    struct standby_loop *standby_loop;

    bool failed;
    bool accepting;
    bool loaded;
    struct sync_policy policy;
    int64_t wake_at_ns; /* for the engine and deferred replies */
    int64_t tick_at_ns;
    int64_t sweep_at_ns;
};

static int take_over_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* the write fails instead */
    sigset_t taken;
    sigemptyset(&taken);
    sigaddset(&taken, SIGTERM);
    sigaddset(&taken, SIGINT);
    sigaddset(&taken, SIGHUP);
    sigprocmask(SIG_BLOCK, &taken, NULL);
    return signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC);
}

static bool turn(void *context);

enum status loop_create(struct server *server, struct loop **created, struct error *error)
{
    struct loop *loop = memory_zeroed(1, sizeof *loop);
    loop->server = server;
    loop->input_reader = input_reader_create();
    loop->busy_input_reader = input_reader_create();
    enum status status = poller_open(&server->poller, error);
    loop->signals = take_over_signals();
    if (status == STATUS_OK)
        status = loop->signals < 0 ? error_system(error, errno, "cannot set up the event loop")
                                   : listeners_open(&loop->listeners, &server->settings, error);
    if (status == STATUS_OK)
        status = standby_loop_create(turn, loop, &loop->standby_loop, error);
    if (status != STATUS_OK) {
        loop_destroy(loop);
        return status;
    }
    server_watch(server, loop->signals, SOURCE_SIGNAL);
    server_watch(server, standby_loop_fd(loop->standby_loop), SOURCE_STANDBY_LOOP);
    for (size_t i = 0; i < loop->listeners.count; i++)
        REQUIRE(poller_add(&server->poller, loop->listeners.sockets[i], EPOLLIN | EPOLLET,
                           (epoll_data_t){.u64 = SOURCE_LISTENER}));
    *created = loop;
    return STATUS_OK;
}

void loop_destroy(struct loop *loop)
{
    /* Called by the standby loop, the process is about to exit, and the loop's own thread must not go on
     * before. */
    if (loop->standby_loop && !loop->server->syncing)
        standby_loop_destroy(loop->standby_loop);
    listeners_close(&loop->listeners, &loop->server->settings);
    poller_close(&loop->server->poller);
    close(loop->signals);
    input_reader_destroy(loop->input_reader);
    input_reader_destroy(loop->busy_input_reader);
    memory_free(loop);
}

static void note_signal(struct loop *loop)
{
    struct signalfd_siginfo received;
    if (read(loop->signals, &received, sizeof received) != sizeof received)
        return;
    /* The line is all that SIGHUP asks for, as writing one lets go of a log file that was moved away. */
    log_notice("Received SIG%s", sigabbrev_np((int)received.ssi_signo));
    if (received.ssi_signo != SIGHUP)
        loop->server->stop = STOP_WITH_SNAPSHOT;
}

static void wait_for_events(struct loop *loop, int timeout_ms)
{
    struct server *server = loop->server;
    struct epoll_event events[EVENTS_PER_TURN];
    size_t count = poller_wait(&server->poller, events, EVENTS_PER_TURN, timeout_ms);
    /* In this order, so that the wall clock is never taken to be later than it is. */
    int64_t wall_ns = system_clock.wall_us(&system_clock) * NS_PER_US;
    server_read_clock(server);
    server->wall_offset_ns = wall_ns - server->now_ns;
    for (size_t i = 0; i < count; i++) {
        uint64_t source = events[i].data.u64;
        if (source >= SOURCE_COUNT)
            client_notice(events[i].data.ptr, events[i].events);
        else if (source == SOURCE_SIGNAL)
            note_signal(loop);
        else if (source == SOURCE_WORKERS)
            engine_clear_worker_fd(server->engine);
        loop->accepting |= source == SOURCE_LISTENER;
        loop->loaded |= source == SOURCE_STORE_OPENER;
        server->replication->stirred |= source == SOURCE_REPLICATION;
    }
    if (loop->accepting)
        loop->accepting = clients_accept(server, &loop->listeners);
}

static int sleep_ms(const struct loop *loop)
{
    const struct server *server = loop->server;
    if (loop->accepting || server->ready.count || server->sending.count || server->dying.count ||
        server->blocking.ready.count || (server->engine && engine_is_busy(server->engine)) ||
        replication_is_busy(server->replication))
        return 0;
    int64_t wake_at_ns = MIN(MIN(loop->wake_at_ns, loop->tick_at_ns),
                             MIN(waiters_next_timer_ns(server), pause_next_timer_ns(server)));
    return (int)((MAX(wake_at_ns - server->now_ns, 0) + NS_PER_MS - 1) / NS_PER_MS);
}

/* Records go to the log, and replies to their clients. */
static void exchange(struct loop *loop)
{
    struct server *server = loop->server;
    if (server->engine && !sync_policy_gathers(&loop->policy, server)) {
        engine_flush_log(server->engine);
        sync_policy_note_flush(&loop->policy, server);
    }
    replication_send(server->replication);
    clients_send(server);
}

static void sync_here(struct loop *loop)
{
    struct engine *engine = loop->server->engine;
    clients_send(loop->server);
    bool is_pipeline = loop->server->held.count > 0 && sync_policy_sees_pipeline(loop->server);
    uint64_t lsn = engine_flush_quietly(engine);
    loop->server->syncing = true;
    loop->wake_at_ns = 0; /* the background work of this turn is still to do */
    struct standby_loop *standby_loop = loop->standby_loop;
    standby_loop_leave(standby_loop);
    engine_write_log(engine, lsn);
    standby_loop_return(standby_loop);
    loop->server->syncing = false;
    server_read_clock(loop->server);
    if (!is_pipeline)
        return;
    wait_for_events(loop, 0);
    if (loop->server->ready.count > 0)
        sync_policy_note_input(&loop->policy, loop->server, true);
}

static void serve_ready_clients(struct loop *loop, struct input_reader *input_reader)
{
    struct server *server = loop->server;
    int64_t exchanged_at_ns = server->now_ns;
    if (server->ready.count > 0)
        sync_policy_note_input(&loop->policy, server, false);
    for (size_t left = server->ready.count; left > 0 && server->ready.first; left--) {
        struct client *client = CONTAINER_OF(linked_list_pop(&server->ready), struct client, input.ready);
        if (client == server->running)
            continue;
        input_reader_serve(input_reader, client);
        sync_policy_note_client(&loop->policy, server, client->held.place);
        if (left > 1 && server->now_ns - exchanged_at_ns > EXCHANGE_NS) {
            if (sync_policy_syncs_here(&loop->policy, server))
                clients_send(server);
            else
                exchange(loop);
            exchanged_at_ns = server->now_ns;
        }
    }
}

/* Writers that have come while the others were served get to share their sync. */
static void serve_stragglers(struct loop *loop)
{
    const struct server *server = loop->server;
    for (int left = STRAGGLER_ROUNDS; left > 0 && server->held.count > 1 && server->ready.count == 0 &&
                                      sync_policy_syncs_here(&loop->policy, server);
         left--) {
        wait_for_events(loop, 0);
        if (server->ready.count == 0)
            return;
        serve_ready_clients(loop, loop->input_reader);
    }
}

static bool has_failed(enum status status, const struct error *error)
{
    if (status != STATUS_OK)
        log_warning("Stopping at once, as the store has failed: %s", error->text);
    return status != STATUS_OK;
}

/* Takes what has come from the primary or the replicas, and what that leaves for the loop. */
static bool replicate(struct loop *loop)
{
    struct server *server = loop->server;
    struct replication *replication = server->replication;
    struct error error;
    if (has_failed(replication_receive(replication, &error), &error))
        return false;
    if (replication->replacement.put_in_force) {
        loading_begin_again(server, replication->replacement);
        replication->replacement = (struct replacement){0};
        loop->loaded = false;
        loop->wake_at_ns = INT64_MAX;
    } else {
        follow_up(server);
    }
    return true;
}

static bool work_in_background(struct loop *loop, int64_t served_ns)
{
    struct server *server = loop->server;
    blocking_expire(server);
    int64_t engine_sleep_ms;
    struct error error;
    if (has_failed(engine_work(server->engine, served_ns, &engine_sleep_ms, &error), &error))
        return false;
    server_read_clock(server);
    follow_up(server);
    follow_up_postponed(server);
    int64_t deferred_until_ns = deferred_reply_poll(server);
    loop->wake_at_ns = MIN(server_time_after(server, engine_sleep_ms), deferred_until_ns);
    if (server->jobs.retry_at_ns)
        loop->wake_at_ns = MIN(loop->wake_at_ns, server->jobs.retry_at_ns);
    exchange(loop);
    return true;
}

static void tick(struct loop *loop)
{
    struct server *server = loop->server;
    loop->tick_at_ns = server->now_ns + TICK_NS;
    loop->accepting |= loop->listeners.starved;
    stats_tick(server->stats);
    if (server->now_ns >= loop->sweep_at_ns) {
        loop->sweep_at_ns = server->now_ns + SWEEP_NS;
        memory_guard_update(server);
        clients_sweep(server);
    }
}

static bool take_turn(struct loop *loop)
{
    struct server *server = loop->server;
    wait_for_events(loop, sleep_ms(loop));
    if ((loop->loaded && !server->engine && !loading_finish(server)) || !replicate(loop))
        return false;
    uint64_t writes_before = server->counters.writes;
    int64_t started_ns = clock_steady_ns();
    serve_ready_clients(loop, loop->input_reader);
    serve_stragglers(loop);
    int64_t served_ns = MAX(server->now_ns - started_ns, 0);
    if (server->ready.count == 0 && sync_policy_syncs_here(&loop->policy, server))
        sync_here(loop);
    if (loop->failed)
        return false;
    exchange(loop);
    /* The kernel tends to wake a reader on the writer's core, where it would wait behind the next slices. */
    if (server->jobs.count > 0 && server->counters.writes != writes_before)
        sched_yield();
    if (server->engine && !work_in_background(loop, served_ns))
        return false;
    if (server->now_ns >= loop->tick_at_ns)
        tick(loop);
    clients_reap(server);
    return true;
}

/* For either thread. Returns whether the server goes on. */
static bool turn(void *context)
{
    struct loop *loop = context;
    if (loop->failed ||
        (loop->server->stop != STOP_NOT_ASKED && replication_may_stop(loop->server->replication)))
        return false;
    loop->failed = !take_turn(loop);
    return true;
}

bool loop_run(struct loop *loop)
{
    struct server *server = loop->server;
    struct pollfd awaited[] = {{store_opener_fd(server->store_opener), POLLIN, 0},
                               {loop->signals, POLLIN, 0}};
    poll(awaited, COUNT_OF(awaited), QUIET_LOAD_MS);

    loop->loaded = awaited[0].revents;
    loop->wake_at_ns = INT64_MAX;
    while (turn(loop))
        continue;
    return !loop->failed;
}

void loop_turn_while_busy(struct loop *loop)
{
    wait_for_events(loop, 0);
    serve_ready_clients(loop, loop->busy_input_reader);
    exchange(loop);
}
