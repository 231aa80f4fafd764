#include "server/server.h"

#include "base/log.h"
#include "base/memory.h"
#include "server/info/admin.h"
#include "server/info/service.h"
#include "server/loop.h"
#include "server/replication/replication.h"
#include "server/script/script.h"
#include "server/session/blocking.h"
#include "server/session/client_commands.h"
#include "server/session/connection_commands.h"
#include "server/session/jobs.h"
#include "server/session/multi.h"
#include "server/session/pubsub.h"
#include "server/store_opener.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static const struct command_family *const server_families[] = {
    &connection_commands,  &client_commands, &transaction_commands,   &pubsub_commands,
    &config_commands,      &info_commands,   &introspection_commands, &diagnostic_commands,
    &persistence_commands, &script_commands, &replication_commands,
};

struct command_table *server_create_command_table(void)
{
    return command_table_create(server_families, COUNT_OF(server_families));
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
    server->command_counters =
        memory_zeroed(command_table_count(server->commands), sizeof(struct command_counters));
    struct hash_key key;
    random_from_system(&key, sizeof key);
    server->blocking.keys.key = server->watches.key = server->channels.key = server->patterns.key = key;
    server->replication = replication_create(server);
    server->admin = admin_create(server);
    server->scripting = scripting_create(server);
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
    admin_destroy(server->admin);
    if (server->engine) {
        transaction_destroy(server->transaction);
        engine_destroy(server->engine);
    }
    blocking_free(server);
    subscription_table_free(&server->watches);
    subscription_table_free(&server->channels);
    subscription_table_free(&server->patterns);
    push_queue_free(&server->push_queue);
    memory_guard_close(server);
    memory_free(server->command_counters);
    command_table_destroy(server->commands);
    memory_free(server);
}

static void key_changed(void *context, unsigned database, struct slice key, bool expired)
{
    struct server *server = context;
    if (server->watches.topics.count > 0)
        multi_key_changed(server, database, key, expired);
    if (server->blocking.client_count > 0)
        blocking_key_changed(server, database, key);
}

static void database_changing(void *context, unsigned database)
{
    multi_database_changing(context, database);
    blocking_database_changed(context, database);
}

static void log_ready(const struct server *server)
{
    const struct settings *settings = &server->settings;
    struct buffer places = {0};
    if (settings->port)
        buffer_printf(&places, "%s port %" PRId64, settings->bind, settings->port);
    if (settings->unixsocket[0])
        buffer_printf(&places, "%s%s", settings->port ? " and " : "", settings->unixsocket);
    log_notice("Venn " VENN_VERSION " opened %s in %" PRId64 " ms. Ready to accept connections on %s",
               settings->dir, (server->now_ns - server->started_at_ns) / NS_PER_MS,
               (const char *)places.data);
    buffer_free(&places);
}

bool server_take_engine(struct server *server)
{
    struct error error;
    enum status status = store_opener_finish(server->store_opener, &server->engine, &error);
    server->store_opener = NULL;
    bool is_first = !server->replication->started;
    if (status == STATUS_OK) {
        server->transaction = transaction_create(server->engine);
        status = replication_take_engine(server->replication, &error);
    }
    if (status != STATUS_OK) {
        log_warning("Cannot start: %s", error.text);
        return false;
    }
    engine_listen(server->engine, (struct engine_listener){server, key_changed, database_changing});
    server_apply_settings(server);
    if (is_first) {
        memory_guard_announce(server);
        log_ready(server);
        service_announce_ready(&server->settings);
    }
    jobs_retry_waiting(server);
    return true;
}

void server_replace_store(struct server *server, struct replacement replacement)
{
    jobs_finish_all(server);
    server->jobs.replaying = server->jobs.paused = false;
    clients_send(server);
    for (struct link *link = server->clients.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct client, link);
        if (client->output.gate_count > 0 || client->backlog || client->state == CLIENT_PARKED)
            client_close(client);
    }
    for (unsigned database = 0; database < DATABASE_COUNT; database++)
        multi_database_changing(server, database);
    transaction_destroy(server->transaction);
    engine_listen(server->engine, (struct engine_listener){0});
    replacement.old_engine = server->engine;
    server->transaction = NULL;
    server->engine = NULL;
    server->released_lsn = 0;
    server->admin->at_reset = (struct engine_stats){0};
    loop_load(server->loop, replacement);
}

void server_apply_settings(struct server *server)
{
    struct engine_settings settings = server->settings.engine;
    settings.sync_every_second &= !replication_needs_prompt_sync(server->replication);
    if (server->engine)
        engine_configure(server->engine, &settings);
    memory_guard_update(server);
    replication_apply_settings(server->replication);
}

uint64_t server_releasable_lsn(const struct server *server)
{
    return server->engine ? engine_durable_lsn(server->engine) : 0;
}

/* Returns the exit status. */
static int stop_engine(struct server *server, bool snapshot)
{
    struct error error;
    replication_remember(server->replication);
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

void server_serve_while_busy(struct server *server)
{
    server->busy = true;
    loop_turn_while_busy(server->loop);
    server->busy = false;
    if (server->stop == STOP_NOT_ASKED)
        return;
    log_warning("Stopping in the middle of a script, whose changes are dropped");
    service_announce_stopping(&server->settings);
    abandon(server, stop_engine(server, false));
}

static int serve(struct server *server)
{
    /* The loop has made its standby loop by now, which runs scripts and so keeps a large stack. */
    allowance_economize();
    server->store_opener =
        store_opener_start(&server->settings, &server->load_progress, (struct replacement){0});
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
