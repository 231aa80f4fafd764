#include "server/replication/quorum.h"

#include "base/log.h"
#include "engine/persistence/store_access.h"
#include "engine/replica/replication.h"
#include "server/replication/own_log_internal.h"

#include <inttypes.h>
#include <stdio.h>

/* A replica that is no further behind than this is awaited, which makes writers wait as long, once. */
#define CLOSE_BEHIND_NS (500 * NS_PER_MS)

static uint64_t shippable_lsn(const struct replication *replication)
{
    return engine_synced_lsn(replication->server->engine);
}

static void consider_awaiting(struct replica_link *replica)
{
    struct replica_link_pace *pace = &replica->pace;
    struct server *server = replica->replication->server;
    uint64_t reached = pace->progress.durable_lsn, shippable = shippable_lsn(replica->replication);
    if (replica->stage == REPLICA_LINK_SHIPPING &&
        (reached >= shippable ||
         (reached >= pace->goal_lsn && server->now_ns - pace->goal_set_at_ns < CLOSE_BEHIND_NS))) {
        pace->awaited = true;
        pace->goal_lsn = MIN(shippable, engine_durable_lsn(server->engine));
    } else if (reached >= pace->goal_lsn) {
        pace->goal_lsn = shippable;
        pace->goal_set_at_ns = server->now_ns;
    }
}

static void review(struct replica_link *replica)
{
    struct replica_link_pace *pace = &replica->pace;
    if (pace->reported && !pace->awaited)
        consider_awaiting(replica);
    /* A replica that calls itself ready must show those writes, and not only have them in its log. */
    if (!pace->awaited || pace->in_step || pace->progress.applied_lsn < pace->goal_lsn)
        return;
    pace->in_step = pace->caught_up = true;
    log_notice("The replica %s port %" PRId64 " has caught up, at LSN %" PRIu64, replica->host, replica->port,
               pace->progress.durable_lsn);
}

void quorum_note_progress(struct replica_link *replica, struct progress progress)
{
    struct replica_link_pace *pace = &replica->pace;
    if (progress.durable_lsn > pace->progress.durable_lsn)
        pace->stalled_ns = 0;
    pace->reported = true;
    pace->progress = progress;
}

void quorum_drop(struct replica_link *replica, const char *why)
{
    struct replication *replication = replica->replication;
    struct replica_link_pace *pace = &replica->pace;
    *pace = (struct replica_link_pace){pace->reported, pace->progress, .goal_lsn = shippable_lsn(replication),
                                       .caught_up = pace->caught_up};
    replication->drops++;
    snprintf(replication->last_drop.text, sizeof replication->last_drop.text,
             "%s port %" PRId64 " at LSN %" PRIu64 ": %.1024s", replica->host, replica->port,
             pace->progress.durable_lsn, why);
    log_warning("Dropped the replica %s. Replicas still in step: %zu", replication->last_drop.text,
                quorum_in_step(replication));
}

void quorum_check_pace(struct replica_link *replica)
{
    struct replica_link_pace *pace = &replica->pace;
    const struct server *server = replica->replication->server;
    bool owes = pace->awaited && pace->progress.durable_lsn < shippable_lsn(replica->replication);
    pace->stalled_ns = owes ? pace->stalled_ns + PULSE_NS : 0;
    if (pace->stalled_ns / NS_PER_MS > server->settings.replica_timeout_ms)
        quorum_drop(replica, "it has put nothing on its disk for replica-timeout");
}

static bool waits_for_all(const struct settings *settings)
{
    return settings->sync_replicas == SYNC_REPLICAS_AUTO && !settings->engine.sync_every_second;
}

/* The highest LSN that `needed` replicas have on disk. */
static uint64_t held_by(const struct replication *replication, int64_t needed)
{
    uint64_t highest = 0;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        uint64_t lsn = replica->pace.progress.durable_lsn;
        int64_t holders = 0;
        FOR_EACH_REPLICA_LINK (other, &replication->replica_links)
            holders += other->pace.progress.durable_lsn >= lsn;
        if (holders >= needed)
            highest = MAX(highest, lsn);
    }
    return highest;
}

void quorum_update(struct replication *replication)
{
    const struct settings *settings = &replication->server->settings;
    int64_t needed = settings->sync_replicas;
    uint64_t lsn = needed > 0 ? held_by(replication, needed) : UINT64_MAX;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        review(replica);
        if (replica->pace.awaited && waits_for_all(settings))
            lsn = MIN(lsn, replica->pace.progress.durable_lsn);
    }
    /* Replicas, and this server after a restart, can't tell an expiry from a write, and would hold reads for
     * it. */
    struct engine *engine = replication->server->engine;
    if (needed > 0 && MAX(lsn, replication->confirmed_lsn) >= engine_last_write_lsn(engine))
        lsn = MAX(lsn, MIN(shippable_lsn(replication), engine_last_lsn(engine)));
    if (lsn != replication->confirmed_lsn || replication->strict != (needed > 0))
        own_log_confirm(replication, lsn, needed > 0);
}

size_t quorum_in_step(const struct replication *replication)
{
    size_t count = 0;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        count += replica->pace.in_step;
    return count;
}

size_t quorum_count(const struct replication *replication, uint64_t lsn)
{
    size_t count = 0;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        struct progress progress = replica->pace.progress;
        count += replica->pace.caught_up && MIN(progress.durable_lsn, progress.applied_lsn) >= lsn;
    }
    return count;
}

/* Where the replica's own copy is all that a reply would wait for, its readers need not ask. */
struct standing quorum_standing(const struct replica_link *replica)
{
    const struct replication *replication = replica->replication;
    const struct settings *settings = &replication->server->settings;
    bool strict = settings->sync_replicas > 1, waits_for_others = strict;
    FOR_EACH_REPLICA_LINK (other, &replication->replica_links)
        waits_for_others |= other != replica && other->pace.awaited && waits_for_all(settings);
    return (struct standing){waits_for_others ? replication->confirmed_lsn : UINT64_MAX,
                             replica->pace.caught_up, strict};
}
