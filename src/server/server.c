#include "server/server.h"

#include "base/log.h"
#include "base/memory.h"
#include "server/clients/clients.h"
#include "server/clients/connection.h"
#include "server/clients/deferred_reply.h"
#include "server/clients/push_queue.h"
#include "server/commands/server_table.h"
#include "server/info/command_description.h"
#include "server/loading.h"
#include "server/loop.h"
#include "server/replication/replication.h"
#include "server/script/script.h"
#include "server/service.h"
#include "server/session/jobs.h"
#include "server/state/pubsub.h"
#include "server/state/waiters.h"
#include "server/stats/stats.h"

#include <stdlib.h>
#include <unistd.h>

/* Returns the exit status. */
static int stop_engine(struct server *server, bool snapshot)
{
    struct error error;
    replication_stop(server->replication);
    if (engine_stop(server->engine, snapshot, &error) != STATUS_OK) {
        log_warning("Could not stop cleanly: %s", error.text);
        return EXIT_FAILURE;
    }
    clients_send(server);
    log_notice("Stopped");
    return EXIT_SUCCESS;
}

/* For when a load, a script or a job is under way and its memory cannot be taken from it. Leaving like
 * this is as safe for the store as a crash is. */
_Noreturn static void abandon(struct server *server, int exit_status)
{
    loop_destroy(server->loop);
    _exit(exit_status);
}

/* If the server is told to stop, the process exits here, and the script's changes are never logged. */
static void serve_while_busy(void *context)
{
    struct server *server = context;
    server->busy = true;
    loop_turn_while_busy(server->loop);
    server->busy = false;
    if (server->stop == STOP_NOT_ASKED)
        return;
    log_warning("Stopping in the middle of a script, whose changes are dropped");
    service_announce_stopping(&server->settings);
    abandon(server, stop_engine(server, false));
}

static struct server *create(const struct settings *settings)
{
    struct server *server = memory_zeroed(1, sizeof *server);
    server->settings = *settings;
    server_read_clock(server);
    server->started_at_ns = server->now_ns;
    server->wall_offset_ns = system_clock.wall_us(&system_clock) * NS_PER_US - server->now_ns;
    memory_guard_open(server);
    server->ordinary_call =
        (struct call){.memory_left = memory_guard_left, .may_become_job = true, .may_block = true};
    server->commands = server_create_command_table();
    server->descriptions = command_descriptions_create(server->commands);
    server->command_counters =
        memory_zeroed(command_table_count(server->commands), sizeof(struct command_counters));
    struct hash_key key;
    random_from_system(&key, sizeof key);
    server->blocking.keys.key = server->watches.key = key;
    server->pubsub.channels.key = server->pubsub.patterns.key = server->pubsub.prefixes.key = key;
    server->replication = replication_create(server, (struct replication_options){0});
    server->stats = stats_create(server);
    server->scripting = scripting_create(server, (struct busy_server){serve_while_busy, server});
    return server;
}

static void destroy(struct server *server)
{
    while (server->clients.first)
        client_close(CONTAINER_OF(server->clients.first, struct client, link));
    while (server->dying.first)
        clients_reap(server);
    if (server->loop)
        loop_destroy(server->loop);
    replication_destroy(server->replication);
    scripting_destroy(server->scripting);
    stats_destroy(server->stats);
    if (server->engine) {
        transaction_destroy(server->transaction);
        engine_destroy(server->engine);
    }
    memory_free(server->jobs.spare_work);
    waiters_free(server);
    subscription_table_free(&server->watches);

    pubsub_free(server);
    deferred_reply_free(server);
    priority_queue_free(&server->held);
    priority_queue_free(&server->push_queue.backlogs);
    push_queue_free(&server->push_queue);
    memory_guard_close(server);
    memory_free(server->command_counters);
    command_descriptions_destroy(server->descriptions);
    command_table_destroy(server->commands);
    memory_free(server);
}

static int serve(struct server *server)
{
    /* The loop has made its standby loop by now, which runs scripts and so keeps a large stack. */
    allowance_economize();
    loading_begin(server);
    if (!loop_run(server->loop)) {
        if (server->engine)
            abandon(server, EXIT_FAILURE);
        return EXIT_FAILURE;
    }
    if (!server->engine) {
        log_notice("Stopped while loading");
        abandon(server, EXIT_SUCCESS);
    }
    service_announce_stopping(&server->settings);
    jobs_finish_all(server);
    return stop_engine(server, server->stop == STOP_WITH_SNAPSHOT);
}

int server_run(const struct settings *settings)
{
    struct server *server = create(settings);
    struct error error;
    int exit_status = EXIT_FAILURE;
    if (loop_create(server, &server->loop, &error) == STATUS_OK)
        exit_status = serve(server);
    else
        log_warning("Cannot start: %s", error.text);
    destroy(server);
    return exit_status;
}
