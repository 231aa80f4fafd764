#include "server/loading.h"

#include "base/log.h"
#include "server/clients/clients.h"
#include "server/clients/connection.h"
#include "server/replication/replication.h"
#include "server/service.h"
#include "server/session/follow_up.h"
#include "server/session/jobs.h"
#include "server/session/pause.h"
#include "server/state/multi.h"
#include "server/state/waiters.h"
#include "server/stats/stats.h"
#include "server/store_opener.h"

#include "server/session/execute.h"
#include <inttypes.h>

static void start_opener(struct server *server, struct engine *old_engine, struct replacement replacement)
{
    server->store_opener =
        store_opener_start(&server->settings, &server->load_progress, old_engine, replacement);
    server_watch(server, store_opener_fd(server->store_opener), SOURCE_STORE_OPENER);
}

void loading_begin(struct server *server)
{
    start_opener(server, NULL, (struct replacement){0});
}

static void take_events(void *context, struct slice events, uint64_t lsn)
{
    struct server *server = context;
    (void)lsn;
    if (server->watches.names.count == 0 && server->blocking.keys.client_count == 0)
        return;
    for (struct event event; events_next(&events, &event);) {
        if (event_is_on_database(&event)) {
            multi_database_changed(server, event.database);
            if (event.op != OP_FLUSHDB) /* which leaves nothing to take */
                waiters_database_changed(server, event.database);
        } else {
            multi_key_changed(server, event.database, event.key, event_is_expiry(&event));
            waiters_key_changed(server, event.database, event.key);
        }
    }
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

bool loading_finish(struct server *server)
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
    engine_listen(server->engine, (struct engine_listener){server, take_events});
    engine_set_host(server->engine, (struct engine_host){server, execute_refuse_write});
    server_watch(server, engine_worker_fd(server->engine), SOURCE_WORKERS);
    server_watch(server, engine_wakeup_fd(server->engine), SOURCE_ENGINE);
    memory_guard_update(server);
    replication_apply_settings(server->replication);
    if (is_first) {
        memory_guard_announce(server);
        log_ready(server);
        service_announce_ready(&server->settings);
    }
    pause_update(server);
    pause_take_engine(server);
    follow_up_postponed(server);
    return true;
}

void loading_begin_again(struct server *server, struct replacement replacement)
{
    jobs_finish_all(server);

    clients_send(server);
    for (struct link *link = server->clients.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct client, link);
        bool awaits_engine =
            client->state == CLIENT_DEFERRED && !client->deferred_reply.deferral.outlasts_engine;
        if (client->output.gate_count > 0 || client->backlog || awaits_engine)
            client_close(client);
    }
    clients_end_loans(server);
    for (unsigned database = 0; database < DATABASE_COUNT; database++)
        multi_database_changed(server, database);
    transaction_destroy(server->transaction);
    engine_listen(server->engine, (struct engine_listener){0});
    poller_remove(&server->poller, engine_wakeup_fd(server->engine));
    poller_remove(&server->poller, engine_worker_fd(server->engine));
    start_opener(server, server->engine, replacement);
    server->transaction = NULL;
    server->engine = NULL;
    server->released_lsn = 0;
    server->stats->at_reset = (struct engine_stats){0};
}
