#include "server/replication/replication.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/require.h"
#include "engine/persistence/store_access.h"
#include "engine/replica/replication.h"
#include "server/loop.h"
#include "server/replication/primary_link.h"
#include "server/replication/quorum.h"
#include "server/replication/replica_link.h"
#include "server/session/blocking.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static void configure_role(struct replication *replication)
{
    role_configure(&replication->role, &replication->configured);
    replication->server->settings.replicaof = replication->role.primary;
}

struct replication *replication_create(struct server *server)
{
    struct replication *replication = memory_zeroed(1, sizeof *replication);
    replication->server = server;
    replication->directory = memory_copy_text(server->settings.dir);
    replication->configured = server->settings.replicaof;
    /* Sentinel takes `role:master` for a finished promotion, even from a server that is loading. */
    role_peek(replication->directory, &replication->role);
    configure_role(replication);
    struct error error;
    REQUIRE(notifier_open(&replication->wakeup, &error) == STATUS_OK);
    replication->primary_link = primary_link_create(replication);
    return replication;
}

void replication_destroy(struct replication *replication)
{
    replica_links_destroy(replication);
    primary_link_destroy(replication->primary_link);
    notifier_close(&replication->wakeup);
    memory_free(replication->directory);
    memory_free(replication);
}

bool replication_is_replica(const struct replication *replication)
{
    return role_is_replica(&replication->role);
}

bool replication_needs_prompt_sync(const struct replication *replication)
{
    return replication_is_replica(replication) || replication->server->settings.sync_replicas > 0;
}

void replication_apply_settings(struct replication *replication)
{
    const struct settings *settings = &replication->server->settings;
    struct introduction *own = &replication->introduction;
    if (!replication->server->engine)
        return;
    if (!replication_is_replica(replication))
        quorum_update(replication);
    else if (!endpoint_equal(&own->announced, &settings->announced))
        primary_link_restart(replication->primary_link);
    own->announced = settings->announced;
}

const char *replication_write_refusal(const struct replication *replication)
{
    if (replication_is_replica(replication))
        return "READONLY You can't write against a read only replica.";
    int64_t needed = replication->server->settings.sync_replicas;
    if (needed > 0 && quorum_in_step(replication) < (size_t)needed)
        return "NOREPLICAS Not enough good replicas to write.";
    return NULL;
}

/* As a replica is once it has dropped its data for a copy, also after a restart. */
static bool is_emptied(const struct replication *replication)
{
    const struct role *role = &replication->role;
    return role_is_replica(role) && role->replicated && role->timeline_history.count == 0;
}

const char *replication_read_refusal(const struct replication *replication)
{
    if (is_emptied(replication))
        return "MASTERDOWN This replica has dropped its data to make room for a copy of its primary's.";
    if (replication->server->settings.serves_stale_data || !replication_is_replica(replication) ||
        primary_link_is_up(replication->primary_link))
        return NULL;
    return "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.";
}

void replication_describe_store(const struct replication *replication, struct log_identity *log_identity)
{
    struct engine *engine = replication->server->engine;
    struct store_stats stats;
    engine_store_stats(engine, &stats);
    *log_identity =
        (struct log_identity){stats.id, engine_received_lsn(engine), replication->role.timeline_history};
}

void replication_confirm(struct replication *replication, uint64_t lsn, bool strict)
{
    struct engine *engine = replication->server->engine;
    replication->strict = strict;
    replication->confirmed_lsn = MAX(lsn, engine_durable_lsn(engine));
    engine_set_confirmed_lsn(engine, replication->confirmed_lsn);
}

static uint64_t lsn_to_remember(const struct replication *replication)
{
    return replication->strict ? engine_durable_lsn(replication->server->engine) : UINT64_MAX;
}

static void note_role(struct replication *replication)
{
    replication->role.confirmed_lsn = lsn_to_remember(replication);
    engine_set_role(replication->server->engine, &replication->role);
}

enum status replication_save_role(struct replication *replication, struct error *error)
{
    note_role(replication);
    return engine_sync(replication->server->engine, error);
}

void replication_remember(struct replication *replication)
{
    if (replication->role.confirmed_lsn != lsn_to_remember(replication))
        note_role(replication);
}

/* The log must be durable to its end, or a crash could take away the place where the timeline begins. */
static void begin_timeline(struct replication *replication, bool promoted)
{
    uint64_t id;
    random_from_system(&id, sizeof id);
    timeline_history_begin(&replication->role.timeline_history, id,
                           engine_last_lsn(replication->server->engine), promoted);
    replication->role.joined = false;
}

static void announce_primary(const struct replication *replication)
{
    const struct endpoint *primary = &replication->role.primary;
    log_notice("This is a replica of %s port %" PRId64, primary->host, primary->port);
}

static enum status start(struct replication *replication, struct error *error)
{
    struct server *server = replication->server;
    struct role *role = &replication->role;
    configure_role(replication);
    if (replication->configured.host[0] && !endpoint_equal(&replication->configured, &role->primary))
        log_warning(
            "The replicaof setting is ignored: REPLICAOF has changed this server's role since it was given");
    replication->introduction =
        (struct introduction){.port = server->settings.port, .announced = server->settings.announced};
    introduction_choose_ids(&replication->introduction, replication->directory);
    replication->started = true;
    loop_watch_replication(server->loop, replication->wakeup.fd);
    if (role_is_replica(role)) {
        announce_primary(replication);
    } else {
        begin_timeline(replication, false);
        quorum_update(replication);
    }
    return replication_save_role(replication, error);
}

enum status replication_take_engine(struct replication *replication, struct error *error)
{
    struct engine *engine = replication->server->engine;
    struct role *role = &replication->role;
    enum status status = engine_first_role(engine, role, error);
    if (status != STATUS_OK)
        return error_wrap(error, status, "%s", replication->directory);
    replication->confirmed_lsn = role->confirmed_lsn;
    replication->strict = role->confirmed_lsn != UINT64_MAX;
    engine_set_confirmed_lsn(engine, role->confirmed_lsn);
    if (replication->started)
        primary_link_take_engine(replication->primary_link);
    else
        status = start(replication, error);
    return status == STATUS_OK ? engine_set_following(engine, role_is_replica(role), error) : status;
}

static enum status promote(struct replication *replication, struct error *error)
{
    struct engine *engine = replication->server->engine;
    /* This finishes the jobs that began on a replica, and their writes must still be refused. */
    enum status status = engine_set_following(engine, false, error);
    replication->role.primary = (struct endpoint){0};
    if (status == STATUS_OK)
        status = engine_sync(engine, error);
    if (status != STATUS_OK)
        return status;
    begin_timeline(replication, true);
    log_notice("This is now a primary, on timeline %" PRIu32 " after LSN %" PRIu64,
               timeline_history_number(&replication->role.timeline_history), engine_last_lsn(engine));
    return STATUS_OK;
}

/* Replies that wait for replicas go on waiting: the new primary tells whether their writes have survived. */
static enum status demote(struct replication *replication, struct error *error)
{
    struct server *server = replication->server;
    replica_links_close_all(replication, "this server has become a replica");
    for (struct link *link = server->clients.first, *next; link; link = next) {
        next = link->next;
        struct client *client = CONTAINER_OF(link, struct client, link);
        if (client->state == CLIENT_BLOCKED)
            blocking_cancel(client, UNBLOCKED_BY_DEMOTION);
    }
    return engine_set_following(server->engine, true, error);
}

void replication_change_role(struct replication *replication)
{
    struct server *server = replication->server;
    bool was_replica = replication_is_replica(replication);
    replication->role_is_due = false;
    primary_link_restart(replication->primary_link);
    struct error error;
    enum status status = STATUS_OK;
    if (server->settings.replicaof.host[0]) {
        replication->role.primary = server->settings.replicaof;
        status = was_replica ? STATUS_OK : demote(replication, &error);
        announce_primary(replication);
    } else if (was_replica) {
        status = promote(replication, &error);
    }
    server_apply_settings(server);
    if (status != STATUS_OK || replication_save_role(replication, &error) != STATUS_OK) {
        log_warning("Stopping at once, as the store has failed: %s", error.text);
        _exit(EXIT_FAILURE);
    }
}

enum status replication_receive(struct replication *replication, struct error *error)
{
    struct server *server = replication->server;
    if (!replication->started)
        return STATUS_OK;
    bool pulse = server->now_ns >= replication->pulse_at_ns;
    bool stirred = replication->stirred || pulse;
    replication->stirred = false;
    if (pulse) {
        replication->pulse_at_ns = server->now_ns + PULSE_NS;
        if (server->engine)
            replication_remember(replication);
    }
    enum status status = replica_links_receive(replication, stirred, pulse, error);
    if (!replication_is_replica(replication))
        quorum_update(replication);
    return status == STATUS_OK ? primary_link_receive(replication->primary_link, stirred, pulse, error)
                               : status;
}

void replication_send(struct replication *replication)
{
    replica_links_send(replication);
    primary_link_send(replication->primary_link);
}

bool replication_is_busy(const struct replication *replication)
{
    return replication->stirred || replica_links_are_busy(replication) ||
           primary_link_is_busy(replication->primary_link);
}

size_t replication_hang_up(struct replication *replication, bool on_primary)
{
    if (!on_primary)
        return replica_links_close_all(replication, "CLIENT KILL closed its connection");
    if (!replication->server->engine || replication->primary_link->wire.socket < 0)
        return 0;
    primary_link_restart(replication->primary_link);
    return 1;
}
