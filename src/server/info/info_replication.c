/* INFO's section about the server's role. Offsets are LSNs. */
#include "server/info/info.h"
#include "server/replication/primary_link.h"
#include "server/replication/quorum.h"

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
    bool electable = engine && replication->role.joined && !link->diverged;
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
                      replica->host, replica->port, replica->pace.caught_up ? "online" : before_online,
                      replica->pace.progress.durable_lsn, seconds_since(info, replica->wire.heard_at_ns),
                      replica->pace.in_step);
    }
}

void info_replication(struct info *info)
{
    const struct replication *replication = info->server->replication;
    struct engine *engine = info->server->engine;
    info_put_text(info, "role", replication_is_replica(replication) ? "slave" : "master");
    if (replication_is_replica(replication))
        describe_primary_link(info, replication);
    describe_replica_links(info, replication);
    info_put_number(info, "master_repl_offset", engine ? engine_last_lsn(engine) : 0);
    info_put_number(info, "confirmed_offset", engine ? engine_durable_lsn(engine) : 0);
    info_put_number(info, "replicas_in_step", quorum_in_step(replication));
    info_put_number(info, "replicas_dropped", replication->drops);
    if (replication->drops > 0)
        info_put_text(info, "last_replica_dropped", "%s", replication->last_drop.text);
    info_put_number(info, "sync_full", replication->full_copies);
    info_put_number(info, "sync_partial_ok", replication->resumptions);
}
