#include "server/replication/quorum.h"

#include "base/log.h"
#include "engine/replica/replication.h"
#include "storage/store.h"

#include <inttypes.h>
#include <stdio.h>

/* A replica that is no further behind than this is awaited, which makes writers wait as long, once. */
#define CLOSE_BEHIND_NS (500 * NS_PER_MS)

static uint64_t shippable_lsn(const struct replication *replication)
{
    return store_durable_lsn(engine_store(replication->server->engine));
}

static void consider_awaiting(struct feed *feed)
{
    struct feed_pace *pace = &feed->pace;
    struct server *server = feed->replication->server;
    uint64_t reached = pace->progress.durable_lsn, shippable = shippable_lsn(feed->replication);
    if (feed->stage == FEED_SHIPPING &&
        (reached >= shippable ||
         (reached >= pace->goal_lsn && server->now_ns - pace->goal_set_at_ns < CLOSE_BEHIND_NS))) {
        pace->awaited = true;
        pace->goal_lsn = MIN(shippable, engine_durable_lsn(server->engine));
    } else if (reached >= pace->goal_lsn) {
        pace->goal_lsn = shippable;
        pace->goal_set_at_ns = server->now_ns;
    }
}

static void review(struct feed *feed)
{
    struct feed_pace *pace = &feed->pace;
    if (pace->reported && !pace->awaited)
        consider_awaiting(feed);
    if (!pace->awaited || pace->in_step || pace->progress.durable_lsn < pace->goal_lsn)
        return;
    pace->in_step = pace->caught_up = true;
    log_notice("The replica %s port %" PRId64 " has caught up, at LSN %" PRIu64, feed->host, feed->port,
               pace->progress.durable_lsn);
}

void quorum_note_progress(struct feed *feed, struct progress progress)
{
    struct feed_pace *pace = &feed->pace;
    if (progress.durable_lsn > pace->progress.durable_lsn)
        pace->stalled_ns = 0;
    pace->reported = true;
    pace->progress = progress;
}

void quorum_drop(struct feed *feed, const char *why)
{
    struct replication *replication = feed->replication;
    struct feed_pace *pace = &feed->pace;
    *pace = (struct feed_pace){pace->reported, pace->progress, .goal_lsn = shippable_lsn(replication),
                               .caught_up = pace->caught_up};
    replication->drops++;
    snprintf(replication->last_drop.text, sizeof replication->last_drop.text,
             "%s port %" PRId64 " at LSN %" PRIu64 ": %.1024s", feed->host, feed->port,
             pace->progress.durable_lsn, why);
    log_warning("Dropped the replica %s. Replicas still in step: %zu", replication->last_drop.text,
                quorum_in_step(replication));
}

void quorum_check_pace(struct feed *feed)
{
    struct feed_pace *pace = &feed->pace;
    const struct server *server = feed->replication->server;
    bool owes = pace->awaited && pace->progress.durable_lsn < shippable_lsn(feed->replication);
    pace->stalled_ns = owes ? pace->stalled_ns + PULSE_NS : 0;
    if (pace->stalled_ns / NS_PER_MS > server->settings.replica_timeout_ms)
        quorum_drop(feed, "it has put nothing on its disk for replica-timeout");
}

static bool waits_for_all(const struct settings *settings)
{
    return settings->sync_replicas == SYNC_REPLICAS_AUTO && !settings->engine.sync_every_second;
}

/* The highest LSN that `needed` replicas have on disk. */
static uint64_t held_by(const struct replication *replication, int64_t needed)
{
    uint64_t highest = 0;
    FOR_EACH_FEED (feed, &replication->feeds) {
        uint64_t lsn = feed->pace.progress.durable_lsn;
        int64_t holders = 0;
        FOR_EACH_FEED (other, &replication->feeds)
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
    FOR_EACH_FEED (feed, &replication->feeds) {
        review(feed);
        if (feed->pace.awaited && waits_for_all(settings))
            lsn = MIN(lsn, feed->pace.progress.durable_lsn);
    }
    /* Replicas, and this server after a restart, can't tell an expiry from a write, and would hold reads for
     * it. */
    struct engine *engine = replication->server->engine;
    if (needed > 0 && MAX(lsn, replication->confirmed_lsn) >= engine_last_write_lsn(engine))
        lsn = MAX(lsn, MIN(shippable_lsn(replication), engine_last_lsn(engine)));
    if (lsn != replication->confirmed_lsn || replication->strict != (needed > 0))
        replication_confirm(replication, lsn, needed > 0);
}

size_t quorum_in_step(const struct replication *replication)
{
    size_t count = 0;
    FOR_EACH_FEED (feed, &replication->feeds)
        count += feed->pace.in_step;
    return count;
}

size_t quorum_count(const struct replication *replication, uint64_t lsn)
{
    size_t count = 0;
    FOR_EACH_FEED (feed, &replication->feeds) {
        struct progress progress = feed->pace.progress;
        count += feed->pace.caught_up && MIN(progress.durable_lsn, progress.applied_lsn) >= lsn;
    }
    return count;
}

/* Where the replica's own copy is all that a reply would wait for, its readers need not ask. */
struct standing quorum_standing(const struct feed *feed)
{
    const struct replication *replication = feed->replication;
    const struct settings *settings = &replication->server->settings;
    bool strict = settings->sync_replicas > 1, waits_for_others = strict;
    FOR_EACH_FEED (other, &replication->feeds)
        waits_for_others |= other != feed && other->pace.awaited && waits_for_all(settings);
    return (struct standing){waits_for_others ? replication->confirmed_lsn : UINT64_MAX, feed->pace.caught_up,
                             strict};
}
