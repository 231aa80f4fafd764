/* INFO's section about the server's role. Offsets are LSNs. */
#include "server/info/info.h"
#include "server/replication/primary/quorum.h"
#include "server/replication/replica/primary_link.h"

#include "server/replication/failover/write_gate.h"
#include "server/replication/primary/membership.h"
#include "server/replication/state/own_log.h"
#include <inttypes.h>
#include <stdio.h>

static uint64_t seconds_since(const struct info *info, int64_t then_ns)
{
    return (uint64_t)MAX(info->server->now_ns - then_ns, 0) / NS_PER_SECOND;
}

static void describe_primary_link(struct info *info, const struct replication *replication)
{
    const struct primary_link *link = replication->primary_link;
    struct engine *engine = info->server->engine;
    bool up = primary_link_is_up(link);
    info_put_text(info, "master_host", "%s", replication->role.primary.host);
    info_put_number(info, "master_port", (uint64_t)replication->role.primary.port);
    info_put_text(info, "master_link_status", up ? "up" : "down");
    info_put_text(info, "master_last_io_seconds_ago", "%" PRId64,
                  up ? (int64_t)seconds_since(info, link->wire.heard_at_ns) : -1);
    info_put_number(info, "master_sync_in_progress", !up && link->stage > PRIMARY_LINK_CONNECTING);
    if (link->copy)
        info_put_number(info, "master_sync_read_bytes", link->copy->received_bytes);
    if (!up)
        info_put_number(info, "master_link_down_since_seconds", seconds_since(info, link->down_since_ns));
    if (link->trouble.text[0])
        info_put_text(info, "master_link_error", "%s", link->trouble.text);
    info_put_number(info, "slave_repl_offset", engine ? engine_received_lsn(engine) : 0);
    /* Sentinel compares offsets, which mean nothing in a log that may have parted from the primary's. */
    const struct role *role = &replication->role;
    const struct member *member = group_find(&role->group, role->member_id);
    bool electable = engine && role->joined && (role->group.id ? member && member->votes : !link->diverged);
    info_put_number(info, "slave_priority",
                    electable ? (uint64_t)info->server->settings.replica_priority : 0);
    info_put_number(info, "slave_read_only", 1);
    info_put_number(info, "replica_announced", info->server->settings.is_announced);
}

/* One that was only greeted may yet refuse this primary. */
static void describe_replica_links(struct info *info, const struct replication *replication)
{
    size_t count = 0;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        count += replica->stage != REPLICA_LINK_GREETED;
    info_put_number(info, "connected_slaves", count);
    count = 0;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        if (replica->stage == REPLICA_LINK_GREETED)
            continue;
        char name[sizeof "slave18446744073709551615"];
        snprintf(name, sizeof name, "slave%zu", count++);
        const char *before_online =
            replica->stage == REPLICA_LINK_AWAITING_SNAPSHOT ? "wait_bgsave" : "send_bulk";
        info_put_text(info, name,
                      "ip=%s,port=%" PRId64 ",state=%s,offset=%" PRIu64 ",lag=%" PRIu64 ",in_step=%d",
                      replica->address.host, replica->address.port,
                      replica->pace.caught_up ? "online" : before_online, replica->pace.progress.durable_lsn,
                      seconds_since(info, replica->wire.heard_at_ns), replica->pace.in_step);
    }
}

static const char *group_status(const struct replication *replication)
{
    if (replication->is_held)
        return "fenced";
    if (replication->promotion.stage != PROMOTION_NONE)
        return "promoting";
    if (write_gate_lacks_group(replication))
        return "no-majority";
    const struct role *role = &replication->role;
    return !role->group.id ? "none" : group_find(&role->group, role->member_id) ? "member" : "outside";
}

/* Only a primary knows who is in step. */
static void describe_group(struct info *info, const struct replication *replication)
{
    const struct group *group = &replication->role.group;
    info_put_text(info, "group_status", "%s", group_status(replication));
    if (replication->promotion.stage != PROMOTION_NONE && replication->promotion.failure.text[0])
        info_put_text(info, "promotion_error", "%s", replication->promotion.failure.text);
    info_put_number(info, "group_members", group->count);
    for (size_t i = 0; i < group->count; i++) {
        const struct member *member = &group->members[i];
        char name[sizeof "member18446744073709551615"];
        snprintf(name, sizeof name, "member%zu", i);
        bool is_self = member->id == replication->role.member_id;
        struct endpoint address =
            is_self ? introduction_address(&replication->introduction) : member->address;
        const char *step = membership_is_present(replication, member, true) ? ",in_step=1" : ",in_step=0";
        info_put_text(info, name, "ip=%s,port=%" PRId64 ",primary=%d,self=%d%s",
                      address.host[0] ? address.host : member->address.host, address.port,
                      member->id == group->primary_id, is_self, replication->serves ? step : "");
    }
}

/* Only loading the store adds one, but the operator may remove it at any time. */
static void describe_set_aside(struct info *info, struct replication *replication)
{
    if (replication->set_aside.count > 0)
        own_log_find_set_aside(replication);
    info_put_number(info, "set_aside", replication->set_aside.count);
    if (replication->set_aside.count > 0)
        info_put_text(info, "last_set_aside", "%s", replication->set_aside.newest.text);
}

void info_replication(struct info *info)
{
    const struct replication *replication = info->server->replication;
    struct engine *engine = info->server->engine;
    info_put_text(info, "role", replication_is_replica(replication) ? "slave" : "master");
    if (replication_is_replica(replication))
        describe_primary_link(info, replication);
    describe_replica_links(info, replication);
    const struct settings *settings = &info->server->settings;
    if (settings->min_replicas > 0 && settings->min_replicas_lag_ms > 0)
        info_put_number(info, "min_slaves_good_slaves",
                        quorum_answering(replication, settings->min_replicas_lag_ms));
    static const char *const stages[] = {[SWITCHOVER_NONE] = "no-failover",
                                         [SWITCHOVER_SYNCING] = "waiting-for-sync",
                                         [SWITCHOVER_DRAINING] = "waiting-for-sync",
                                         [SWITCHOVER_HANDING_OVER] = "failover-in-progress"};
    info_put_text(info, "master_failover_state", "%s", stages[replication->switchover.stage]);
    describe_group(info, replication);
    describe_set_aside(info, info->server->replication);
    info_put_number(info, "master_repl_offset", engine ? engine_last_lsn(engine) : 0);
    info_put_number(info, "confirmed_offset", engine ? engine_durable_lsn(engine) : 0);
    info_put_number(info, "replicas_in_step", quorum_in_step(replication));
    info_put_number(info, "replicas_dropped", replication->drops);
    if (replication->drops > 0)
        info_put_text(info, "last_replica_dropped", "%s", replication->last_drop.text);
    info_put_number(info, "sync_full", replication->full_copies);
    info_put_number(info, "sync_partial_ok", replication->resumptions);
}
