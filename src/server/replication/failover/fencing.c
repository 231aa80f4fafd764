#include "server/replication/failover/fencing.h"

#include "base/log.h"
#include "server/replication/failover/peers.h"
#include "server/replication/failover/role_change.h"
#include "server/replication/primary/replica_link.h"
#include "server/replication/state/own_log.h"

#include <inttypes.h>

static bool has_promised_to(const struct role *role, const struct greeting *other, uint32_t timeline)
{
    return role->promise.candidate_id == other->member_id && role->promise.timeline == timeline;
}

/* Each promotion is followed once, so REPLICAOF can still point a replica anywhere. */
static void learn(struct replication *replication, const struct peer *peer)
{
    struct role *role = &replication->role;
    const struct group *group = &role->group;
    bool has_new_primary = peer->greeting.group.timeline > group->timeline;
    own_log_take_group(replication, role, &peer->greeting, &peer->address);
    const struct member *primary = group_find(group, group->primary_id);
    if (has_new_primary && primary->address.host[0]) {
        log_notice("Another member has been promoted, on timeline %" PRIu32, group->timeline);
        role_change_follow(replication, &primary->address);
        return;
    }
    if (has_new_primary)
        role_change_stand_still(replication);
    own_log_save_role(replication);
}

static void promise(struct replication *replication, const struct peer *candidate)
{
    const struct greeting *greeting = &candidate->greeting;
    log_notice("Fenced by %s port %" PRId64 ", which is being promoted to timeline %" PRIu32,
               candidate->address.host, candidate->address.port, greeting->promise.timeline);
    role_change_stand_still(replication);
    replication->role.promise = (struct promise){greeting->promise.timeline, greeting->member_id};
    own_log_save_role(replication);
}

/* Returns whether the peer holds this server. */
static bool consider(struct replication *replication, const struct peer *peer)
{
    struct role *role = &replication->role;
    const struct greeting *other = &peer->greeting;
    if (!peer->has_greeted || !role->group.id || other->member_id == role->member_id)
        return false;
    if (!peer_is_of_group(peer, &role->group)) {
        /* The candidate has been forced to go on without the group. */
        if (other->serves &&
            has_promised_to(role, other, timeline_history_number(&other->log.timeline_history))) {
            role->promise.candidate_id = 0;
            role_change_follow(replication, &peer->address);
        }
        return false;
    }
    if (group_is_newer(&other->group, &role->group))
        learn(replication, peer);
    if (other->fences && other->promise.timeline > role->promise.timeline)
        promise(replication, peer);
    return other->fences && has_promised_to(role, other, other->promise.timeline) &&
           role->group.timeline < role->promise.timeline;
}

void fencing_work(struct replication *replication)
{
    bool is_held = false;
    FOR_EACH_PEER(peer, replication)
    is_held |= consider(replication, peer);
    if (is_held == replication->is_held)
        return;
    /* It may have gone back to a primary while its candidate was out of reach, or been a donor just now. */
    if (!replication->serves)
        role_change_stand_still(replication);
    replication->is_held = is_held;
    replication->peers.has_news = true;
}
