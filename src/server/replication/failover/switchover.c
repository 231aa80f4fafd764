#include "server/replication/failover/switchover.h"

#include "base/log.h"
#include "server/replication/failover/role_change.h"

#include <inttypes.h>

const struct replica_link *switchover_find(const struct replication *replication,
                                           const struct endpoint *address)
{
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        if (endpoint_equal(&replica->address, address))
            return replica;
    return NULL;
}

void switchover_begin(struct replication *replication, const struct endpoint *target, int64_t timeout_ms,
                      bool is_forced)
{
    log_notice("FAILOVER has paused the writers");
    replication->switchover =
        (struct switchover){SWITCHOVER_SYNCING, *target, is_forced,
                            timeout_ms ? server_time_after(replication->server, timeout_ms) : INT64_MAX};
    replication->stirred = true;
}

void switchover_abort(struct replication *replication, const char *why)
{
    log_warning("FAILOVER has ended without a new primary: %s", why);
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        replica->takes_over = false;
    replication->switchover.stage = SWITCHOVER_NONE;
}

static void hand_over(struct replica_link *replica)
{
    struct replication *replication = replica->replication;
    log_notice("Asking the replica %s port %" PRId64 " to take over", replica->address.host,
               replica->address.port);
    replica->takes_over = true;
    replication->switchover =
        (struct switchover){SWITCHOVER_HANDING_OVER, replica->address,
                            .end_at_ns = replication->server->now_ns + replication_timeout_ns(replication)};
}

static void await_replica(struct replication *replication)
{
    const struct switchover *switchover = &replication->switchover;
    struct engine *engine = replication->server->engine;
    bool is_late = replication->server->now_ns >= switchover->end_at_ns, has_choice = false;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        const struct progress *progress = &replica->pace.progress;
        if (!progress->member_id ||
            !(switchover->target.host[0] ? endpoint_equal(&replica->address, &switchover->target)
                                         : progress->wants_vote))
            continue;
        has_choice = true;
        if ((is_late && switchover->is_forced) ||
            (progress->applied_lsn == engine_last_lsn(engine) && !engine_has_writers(engine))) {
            hand_over(replica);
            return;
        }
    }
    if (is_late || !has_choice)
        switchover_abort(replication,
                         has_choice ? "no replica caught up in time" : "no replica can take over");
}

/* In a group the replica fences this server, and so it is safe to go on if that never happens. Otherwise the
 * end of its connection is all that there is to go by. */
static void await_promotion(struct replication *replication)
{
    const struct switchover *switchover = &replication->switchover;
    if (!replication->role.group.id && !switchover_find(replication, &switchover->target))
        role_change_follow(replication, &switchover->target);
    else if (replication->role.group.id && replication->server->now_ns >= switchover->end_at_ns)
        switchover_abort(replication, "the replica has not taken over in time");
}

void switchover_work(struct replication *replication)
{
    struct switchover *switchover = &replication->switchover;
    if (replication_is_replica(replication))
        switchover->stage = SWITCHOVER_NONE;
    else if (switchover->stage == SWITCHOVER_SYNCING)
        await_replica(replication);
    else if (switchover->stage == SWITCHOVER_HANDING_OVER)
        await_promotion(replication);
}
