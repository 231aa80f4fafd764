#include "server/replication/replication.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/require.h"
#include "engine/persistence/store_access.h"
#include "engine/replica/replication.h"
#include "server/replication/own_log_internal.h"
#include "server/replication/primary_link.h"
#include "server/replication/quorum.h"
#include "server/replication/replica_link.h"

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
    role_peek(NULL, replication->directory, &replication->role);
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

void replication_apply_settings(struct replication *replication)
{
    const struct settings *settings = &replication->server->settings;
    struct introduction *own = &replication->introduction;
    if (!replication->server->engine)
        return;
    struct engine_settings engine = settings->engine;
    engine.sync_every_second &= !replication_is_replica(replication) && settings->sync_replicas <= 0;
    engine_configure(replication->server->engine, &engine);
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
    /* It is never cleared, as each post is an edge. */
    REQUIRE(poller_add(&server->poller, replication->wakeup.fd, EPOLLIN | EPOLLET,
                       (epoll_data_t){.u64 = SOURCE_REPLICATION}));
    if (role_is_replica(role)) {
        announce_primary(replication);
    } else {
        begin_timeline(replication, false);
        quorum_update(replication);
    }
    return own_log_save_role(replication, error);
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
    replication_apply_settings(replication);
    if (status != STATUS_OK || own_log_save_role(replication, &error) != STATUS_OK) {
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
            own_log_remember(replication);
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
    if (!replication->server->engine || !wire_is_open(&replication->primary_link->wire))
        return 0;
    primary_link_restart(replication->primary_link);
    return 1;
}

void replication_stop(struct replication *replication)
{
    own_log_remember(replication);
}
