#include "server/replication/replication.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/require.h"
#include "engine/persistence/store_access.h"
#include "engine/replica/replication.h"
#include "server/replication/primary/quorum.h"
#include "server/replication/primary/replica_link.h"
#include "server/replication/replica/primary_link.h"
#include "server/replication/state/own_log.h"

#include "server/replication/failover/fencing.h"
#include "server/replication/failover/peers.h"
#include "server/replication/failover/promotion.h"
#include "server/replication/failover/role_change.h"
#include "server/replication/failover/switchover.h"
#include "server/replication/failover/write_gate.h"
#include "server/replication/primary/membership.h"

#define LEAVING_NS (2 * NS_PER_SECOND)
/* Sentinel's own default for how long it waits to see a promotion. */
#define PROMOTION_TIMEOUT_MS (3 * MS_PER_MINUTE)

static void configure_role(struct replication *replication)
{
    role_configure(&replication->role, &replication->configured);
    replication->server->settings.replicaof = replication->role.primary;
}

struct replication *replication_create(struct server *server, struct replication_options options)
{
    struct replication *replication = memory_zeroed(1, sizeof *replication);
    replication->server = server;
    replication->directory = memory_copy_text(server->settings.dir);
    replication->disk = options.disk;
    if (options.seed)
        replication->random = random_seeded(options.seed);
    else
        random_from_system(&replication->random, sizeof replication->random);
    replication->introduction.id = options.directory_id;
    replication->configured = server->settings.replicaof;
    replication->setting_digest = role_setting_digest(&replication->configured);
    /* Sentinel takes `role:master` for a finished promotion, even from a server that is loading. */
    role_peek(replication->disk, replication->directory, &replication->role);
    configure_role(replication);
    struct error error;
    REQUIRE(notifier_open(&replication->wakeup, &error) == STATUS_OK);
    replication->primary_link = primary_link_create(replication);
    write_gate_update(replication);
    return replication;
}

void replication_destroy(struct replication *replication)
{
    replica_links_destroy(replication);
    primary_link_destroy(replication->primary_link);
    peers_destroy(replication);
    dials_collect(replication, true);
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
    own_log_configure(replication);
    if (replication->serves) {
        membership_work(replication);
        quorum_update(replication);
    } else if (!endpoint_equal(&own->announced, &settings->announced)) {
        primary_link_restart(replication->primary_link);
    }
    own->announced = settings->announced;
    write_gate_update(replication);
}

/* It is stored with the next change of the role. Until then the file and the role agree. */
void replication_note_rewrite(struct replication *replication)
{
    const struct settings *settings = &replication->server->settings;
    if (!settings->has_replicaof_flag)
        replication->setting_digest = role_setting_digest(&settings->replicaof);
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

static void introduce_self(struct replication *replication)
{
    const struct settings *settings = &replication->server->settings;
    struct introduction *own = &replication->introduction;
    own->port = settings->port;
    own->id = own->id ? own->id : introduction_directory_id(replication->directory);
    own->run_id = (int64_t)replication_new_id(replication);
    own->announced = settings->announced;
}

static void start(struct replication *replication)
{
    configure_role(replication);
    if (replication->configured.host[0] &&
        !endpoint_equal(&replication->configured, &replication->role.primary))
        log_warning("The replicaof setting is ignored, as this server's role has changed since it was given");
    replication->started = true;
    /* It is never cleared, as each post is an edge. */
    REQUIRE(poller_add(&replication->server->poller, replication->wakeup.fd, EPOLLIN | EPOLLET,
                       (epoll_data_t){.u64 = SOURCE_REPLICATION}));
    role_change_start(replication);
}

enum status replication_take_engine(struct replication *replication, struct error *error)
{
    struct engine *engine = replication->server->engine;
    struct role *role = &replication->role;
    enum status status = engine_first_role(engine, role, error);
    if (status != STATUS_OK)
        return error_wrap(error, status, "%s", replication->directory);
    if (!replication->started)
        introduce_self(replication);
    /* A copy of a member's files is another member. */
    if (role->directory_id != (uint64_t)replication->introduction.id) {
        role->directory_id = (uint64_t)replication->introduction.id;
        role->member_id = replication_new_id(replication);
    }
    own_log_find_set_aside(replication);
    replication->confirmed_lsn = role->confirmed_lsn;
    replication->strict = role->confirmed_lsn != UINT64_MAX;
    engine_set_confirmed_lsn(engine, role->confirmed_lsn);
    if (replication->started)
        primary_link_take_engine(replication->primary_link);
    else
        start(replication);
    return engine_set_following(engine, !replication->serves, error);
}

void replication_ask_to_follow(struct replication *replication, const struct endpoint *primary)
{
    replication->server->settings.replicaof = *primary;
    replication->forced = false;
    replication->role_is_due = true;
}

void replication_ask_for_promotion(struct replication *replication, bool is_forced)
{
    replication_ask_to_follow(replication, &(struct endpoint){0});
    replication->promotion_is_due = true;
    replication->due_promotion = (struct promotion_request){is_forced, PROMOTION_TIMEOUT_MS};
}

size_t replication_ask_to_forget(struct replication *replication)
{
    const struct group *group = &replication->role.group;
    bool lacks_group = write_gate_lacks_group(replication);
    size_t count = 0;
    for (size_t i = 0; i < group->count; i++)
        count += !membership_is_present(replication, &group->members[i], lacks_group);
    replication->role_is_due = replication->forgetting_is_due = true;
    return count;
}

/* With no majority to agree, it leaves the whole group behind. The replicas that it still has join anew. */
static void go_on_alone(struct replication *replication, const char *why)
{
    log_warning("Going on without the group, as %s", why);
    promotion_cancel(replication, why);
    role_change_promote(replication, 0, false);
}

void replication_change_role(struct replication *replication)
{
    struct endpoint primary = replication->server->settings.replicaof;
    bool lacks_group = write_gate_lacks_group(replication);
    if (primary.host[0]) {
        promotion_cancel(replication, "this server was told to follow another");
        role_change_follow(replication, &primary);
    } else if (replication->forgetting_is_due && lacks_group) {
        go_on_alone(replication, "GROUP FORGET asks");
    } else if (replication->promotion_is_due &&
               (!replication->serves || (lacks_group && replication->due_promotion.is_forced))) {
        promotion_begin(replication, replication->due_promotion);
    } else if (replication->forgetting_is_due) {
        replication->membership.forgets = true;
    }
    replication->role_is_due = replication->promotion_is_due = replication->forgetting_is_due = false;
    replication_apply_settings(replication);
}

const char *replication_admit(struct replication *replication, const struct introduction *introduction,
                              bool is_peer)
{
    if (is_peer)
        return peers_have_room(replication) ? NULL : "this server has too many peers";
    return replica_links_make_room(replication, introduction)
               ? NULL
               : "this primary has all the replicas that it may";
}

void replication_accept(struct replication *replication, struct transport transport,
                        const struct introduction *introduction, bool is_peer)
{
    if (is_peer) {
        peers_accept(replication, transport, introduction);
        return;
    }
    if (replication->serves)
        membership_found(replication);
    replica_link_start(replication, transport, introduction);
}

/* A server that has lost its primary or its majority may have missed a promotion. */
static bool is_cut_off(const struct replication *replication)
{
    const struct role *role = &replication->role;
    if (!role->group.id || replication->is_held)
        return false;
    if (role_is_replica(role))
        return replication->server->now_ns - replication->primary_link->greeted_at_ns >= PULSE_NS;
    return role->group.primary_id == role->member_id && write_gate_lacks_group(replication);
}

static void work_on_role(struct replication *replication)
{
    if (!replication->serves && !replication_is_replica(replication) && !replication->is_held &&
        replication->server->settings.sync_replicas != SYNC_REPLICAS_MAJORITY)
        go_on_alone(replication, "sync-replicas is not majority");
    if (is_cut_off(replication))
        peers_dial(replication);
    promotion_work(replication);
    if (replication->serves) {
        quorum_update(replication);
        membership_work(replication);
    }
    switchover_work(replication);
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
    dials_collect(replication, false);
    peers_receive(replication, stirred, pulse);
    replica_links_receive(replication, stirred, pulse);
    if (server->engine)
        fencing_work(replication);
    enum status status = primary_link_receive(replication->primary_link, stirred, pulse, error);
    if (replication->replacement.put_in_force)
        replica_links_close_all(replication, "this server loads its store anew");
    else if (server->engine && status == STATUS_OK)
        work_on_role(replication);
    write_gate_update(replication);
    return status;
}

void replication_send(struct replication *replication)
{
    replica_links_send(replication);
    primary_link_send(replication->primary_link);
    peers_send(replication);
}

bool replication_is_busy(const struct replication *replication)
{
    return replication->stirred || replica_links_are_busy(replication) ||
           primary_link_is_busy(replication->primary_link) || peers_are_busy(replication);
}

bool replication_may_stop(struct replication *replication)
{
    const struct role *role = &replication->role;
    int64_t now_ns = replication->server->now_ns;
    if (!replication->stop_at_ns)
        replication->stop_at_ns = now_ns + LEAVING_NS;
    return now_ns >= replication->stop_at_ns || !role_is_replica(role) ||
           replication->primary_link->stage != PRIMARY_LINK_FOLLOWING ||
           !group_has_voter(&role->group, role->member_id);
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
