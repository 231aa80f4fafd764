#include "server/replication/failover/switchover.h"

#include "base/log.h"
#include "server/replication/failover/role_change.h"

#include <inttypes.h>

/* Light writers wait this long for heavy ones, and then go on until those are done. */
#define HEAVY_PATIENCE_NS (50 * NS_PER_MS)

const struct replica_link *switchover_find(const struct replication *replication,
                                           const struct endpoint *address)
{
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        if (endpoint_equal(&replica->address, address))
            return replica;
    return NULL;
}

static bool may_take_over(const struct switchover *switchover, const struct replica_link *replica)
{
    const struct progress *progress = &replica->pace.progress;
    if (!progress->member_id || (switchover->is_asked_for && !progress->wants_handover))
        return false;
    return switchover->target.host[0] ? endpoint_equal(&replica->address, &switchover->target)
                                      : progress->wants_vote;
}

bool switchover_has_choice(const struct replication *replication, const struct endpoint *target)
{
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        if (may_take_over(&(struct switchover){.target = *target}, replica))
            return true;
    return false;
}

void switchover_begin(struct replication *replication, const struct endpoint *target, int64_t timeout_ms,
                      bool is_forced)
{
    const struct server *server = replication->server;
    log_notice("Pausing the writers for a planned switch");
    replication->switchover = (struct switchover){
        SWITCHOVER_SYNCING, *target, is_forced,
        timeout_ms ? server_time_after(server, timeout_ms) : INT64_MAX, .began_at_ns = server->now_ns};
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        replica->owes_greeting = may_take_over(&replication->switchover, replica);
    replication->stirred = true;
}

void switchover_abort(struct replication *replication, const char *why)
{
    log_warning("The planned switch has ended without a new primary: %s", why);
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        replica->takes_over = false;
    replication->switchover.stage = SWITCHOVER_NONE;
    replication->stirred = true;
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

/* It drains only once, as no heavy write begins meanwhile. */
static void pass_heavy_writes(struct replication *replication, uint64_t applied_lsn, bool is_applying)
{
    struct switchover *switchover = &replication->switchover;
    const struct server *server = replication->server;
    bool has_writers = engine_has_writers(server->engine);
    if (switchover->stage == SWITCHOVER_DRAINING && !has_writers) {
        switchover->heavy_lsn = MIN(switchover->heavy_lsn, engine_last_lsn(server->engine));
        if (applied_lsn < switchover->heavy_lsn)
            return;
        switchover->stage = SWITCHOVER_SYNCING;
        replication->stirred = true;
    } else if (!switchover->has_drained && (has_writers || is_applying) &&
               server->now_ns - switchover->began_at_ns >= HEAVY_PATIENCE_NS) {
        log_notice("The planned switch waits for heavy writes, and lets the others go on");
        switchover->stage = SWITCHOVER_DRAINING;
        switchover->has_drained = true;
        switchover->heavy_lsn = UINT64_MAX;
    }
}

/* A replica that is frozen may have all of the log too, so only one that has answered since counts. */
static void await_replica(struct replication *replication)
{
    const struct switchover *switchover = &replication->switchover;
    struct engine *engine = replication->server->engine;
    bool is_late = replication->server->now_ns >= switchover->end_at_ns;
    bool has_choice = false, is_applying = false;
    uint64_t applied_lsn = 0;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        const struct progress *progress = &replica->pace.progress;
        if (!may_take_over(switchover, replica))
            continue;
        has_choice = true;
        bool has_answered = replica->wire.heard_at_ns > switchover->began_at_ns;
        if ((is_late && switchover->is_forced) ||
            (has_answered && progress->applied_lsn == engine_last_lsn(engine) &&
             !engine_has_writers(engine))) {
            hand_over(replica);
            return;
        }
        applied_lsn = MAX(applied_lsn, progress->applied_lsn);
        is_applying |= has_answered && progress->applied_lsn < progress->durable_lsn;
    }
    if (is_late || !has_choice)
        switchover_abort(replication,
                         has_choice ? "no replica caught up in time" : "no replica can take over");
    else
        pass_heavy_writes(replication, applied_lsn, is_applying);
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

/* The candidate keeps the time, and fences when it has waited long enough. */
static void heed_candidate(struct replication *replication)
{
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        if (replica->pace.progress.wants_handover) {
            switchover_begin(replication, &replica->address, 0, false);
            replication->switchover.is_asked_for = true;
            return;
        }
    }
}

void switchover_work(struct replication *replication)
{
    struct switchover *switchover = &replication->switchover;
    if (replication_is_replica(replication))
        switchover->stage = SWITCHOVER_NONE;
    else if (switchover->stage == SWITCHOVER_NONE)
        heed_candidate(replication);
    else if (switchover->stage == SWITCHOVER_HANDING_OVER)
        await_promotion(replication);
    else
        await_replica(replication);
    engine_hold_heavy_writers(replication->server->engine, switchover->stage != SWITCHOVER_NONE);
}
