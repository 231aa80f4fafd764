#include "server/replication/failover/write_gate.h"

#include "base/log.h"
#include "server/replication/primary/quorum.h"

/* A replica whose connection broke is back within this. */
#define RECONNECTION_NS (500 * NS_PER_MS)
#define WAY_OUT                                                                                              \
    "Bring the members back or, if they are gone for good and none of them was promoted, run GROUP FORGET"

bool write_gate_lacks_group(const struct replication *replication)
{
    const struct group *group = &replication->role.group;
    return !replication_is_replica(replication) &&
           (!replication->serves || (group_has_replicas(group) && !quorum_is_in_step(replication, group)));
}

static bool lacks_replicas(const struct replication *replication)
{
    const struct settings *settings = &replication->server->settings;
    if (settings->sync_replicas > 0 && quorum_in_step(replication) < (size_t)settings->sync_replicas)
        return true;
    return settings->min_replicas > 0 && settings->min_replicas_lag_ms > 0 &&
           quorum_answering(replication, settings->min_replicas_lag_ms) < (size_t)settings->min_replicas;
}

static const char *refusal(const struct replication *replication, bool lacks_group)
{
    if (replication_is_replica(replication))
        return "READONLY You can't write against a read only replica.";
    if (lacks_group)
        return "NOREPLICAS No majority of this server's group is in step with it, so a failover could lose "
               "this write. " WAY_OUT ".";
    return lacks_replicas(replication) ? "NOREPLICAS Not enough good replicas to write." : NULL;
}

static void announce(struct replication *replication, bool lacks_group)
{
    if (lacks_group && replication->started && !replication->pauses_writes &&
        !replication->has_told_of_lack) {
        log_warning("Refusing writes, as no majority of the group is in step. " WAY_OUT);
        replication->has_told_of_lack = true;
    } else if (!lacks_group && replication->has_told_of_lack) {
        if (replication->serves)
            log_notice("A majority of the group is in step again");
        replication->has_told_of_lack = false;
    }
}

/* A promotion, a start and a broken connection all end in moments, and writers need not hear of them. */
void write_gate_update(struct replication *replication)
{
    const struct promotion *promotion = &replication->promotion;
    int64_t now_ns = replication->server->now_ns;
    bool lacks_group = write_gate_lacks_group(replication);
    bool is_promoted = replication_is_replica(replication) && promotion->stage != PROMOTION_NONE &&
                       !promotion->failure.text[0];
    if (replication->serves && !lacks_group)
        replication->pause_until_ns = now_ns + RECONNECTION_NS;
    replication->write_refusal = refusal(replication, lacks_group);
    replication->pauses_writes = replication->switchover.stage == SWITCHOVER_SYNCING ||
                                 replication->switchover.stage == SWITCHOVER_HANDING_OVER ||
                                 ((lacks_group || is_promoted) && now_ns < replication->pause_until_ns);
    announce(replication, lacks_group);
}
