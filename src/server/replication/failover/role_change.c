#include "server/replication/failover/role_change.h"

#include "base/log.h"
#include "engine/persistence/store_access.h"
#include "server/replication/primary/membership.h"
#include "server/replication/primary/quorum.h"
#include "server/replication/replica/primary_link.h"
#include "server/replication/state/own_log.h"

#include <inttypes.h>

static void set_following(struct replication *replication, bool following)
{
    struct error error;
    own_log_require(engine_set_following(replication->server->engine, following, &error), &error);
}

/* The log must be durable to its end, or a crash could take away the place where the timeline begins. */
static void begin_serving(struct replication *replication, uint32_t raise)
{
    struct server *server = replication->server;
    uint64_t last_lsn = engine_last_lsn(server->engine);
    timeline_history_begin(&replication->role.timeline_history, replication_new_id(replication), last_lsn,
                           raise);
    replication->role.joined = false;
    replication->serves = true;
    replication->membership = (struct membership){last_lsn, .complete_at_ns = server->now_ns};
    replication->pause_until_ns = server->now_ns + replication_timeout_ns(replication);
    quorum_update(replication);
    if (group_has_replicas(&replication->role.group))
        membership_announce(replication);
}

static void announce_primary(const struct replication *replication)
{
    const struct endpoint *primary = &replication->role.primary;
    log_notice("This is a replica of %s port %" PRId64, primary->host, primary->port);
}

/* A primary goes on with its timeline's number. If it has been replaced meanwhile, a majority has promised a
 * higher one, and will take none of its records. */
void role_change_start(struct replication *replication)
{
    struct role *role = &replication->role;
    const struct group *group = &role->group;
    bool is_fenced = group->id && (role->promise.timeline != group->timeline ||
                                   timeline_history_number(&role->timeline_history) != group->timeline);
    if (!role_is_replica(role) && !is_fenced && !group_has_replicas(group) &&
        group->primary_id != role->member_id)
        role->group = (struct group){0};
    if (role_is_replica(role)) {
        announce_primary(replication);
    } else if (!group->id || (!is_fenced && group->primary_id == role->member_id)) {
        begin_serving(replication, 0);
    } else {
        log_warning("%s, so it takes no writes until a majority of its group agrees",
                    is_fenced ? "This primary was fenced" : "This primary's files were moved or copied");
        replication->pause_until_ns = replication->server->now_ns + replication_timeout_ns(replication);
    }
    own_log_save_role(replication);
}

void role_change_stand_still(struct replication *replication)
{
    primary_link_restart(replication->primary_link);
    replica_links_close_all(replication, "this server is no primary any more");
    if (!replication->serves)
        return;
    set_following(replication, true);
    replication->serves = false;
    replication->pause_until_ns = replication->server->now_ns + replication_timeout_ns(replication);
    own_log_configure(replication);
}

void role_change_follow(struct replication *replication, const struct endpoint *primary)
{
    replication->was_demoted |= !replication_is_replica(replication);
    role_change_stand_still(replication);
    replication->role.primary = *primary;
    replication->server->settings.replicaof = replication->role.primary;
    announce_primary(replication);
    own_log_save_role(replication);
}

void role_change_promote(struct replication *replication, uint32_t timeline, bool keeps_group)
{
    struct role *role = &replication->role;
    struct engine *engine = replication->server->engine;
    role_change_stand_still(replication);
    /* This finishes the jobs that began on a replica, and their writes are still refused. */
    set_following(replication, false);
    struct error error;
    own_log_require(engine_sync(engine, &error), &error);
    uint32_t reached = timeline_history_number(&role->timeline_history);
    timeline = timeline ? timeline : MAX(reached, role->promise.timeline) + 1;
    role->primary = replication->server->settings.replicaof = (struct endpoint){0};
    if (keeps_group)
        group_promote(&role->group, timeline, role->member_id);
    else
        role->group = (struct group){0};
    log_notice("This is now a primary, on timeline %" PRIu32 " after LSN %" PRIu64, timeline,
               engine_last_lsn(engine));
    begin_serving(replication, timeline - reached);
    own_log_configure(replication);
    own_log_save_role(replication);
}
