#include "server/replication/primary/quorum.h"

#include "base/log.h"
#include "engine/persistence/store_access.h"
#include "engine/replica/replication.h"
#include "server/replication/state/own_log.h"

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

uint64_t quorum_member_id(const struct replica_link *replica)
{
    const struct progress *progress = &replica->pace.progress;
    return progress->group_id == replica->replication->role.group.id ? progress->member_id : 0;
}

/* The primary's own disk comes before any reply, and before any record is shipped. */
static struct tally tally_of_primary(const struct group *group)
{
    struct tally tally = {0};
    group_count(group, &tally, group->primary_id, UINT64_MAX);
    return tally;
}

bool quorum_is_in_step(const struct replication *replication, const struct group *group)
{
    struct tally tally = tally_of_primary(group);
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        group_count(group, &tally, quorum_member_id(replica), replica->pace.in_step);
    return group_majority(group, &tally) > 0;
}

/* Whoever sees that a replica is ready may count on its being promotable. */
static bool is_about_to_join(const struct replica_link *replica)
{
    const struct group *group = &replica->replication->role.group;
    const struct progress *progress = &replica->pace.progress;
    if (!group->id || !progress->wants_vote || replica->finds_no_room)
        return false;
    const struct member *member = group_find(group, quorum_member_id(replica));
    return !(member && member->votes && member->voted && progress->group_version == group->version) &&
           quorum_is_in_step(replica->replication, group);
}

static void review(struct replica_link *replica)
{
    struct replica_link_pace *pace = &replica->pace;
    if (pace->reported && !pace->awaited)
        consider_awaiting(replica);
    /* A replica that calls itself ready must show those writes, and not only have them in its log. */
    if (pace->awaited && !pace->in_step && pace->progress.applied_lsn >= pace->goal_lsn) {
        pace->in_step = true;
        log_notice("The replica %s port %" PRId64 " has caught up, at LSN %" PRIu64, replica->address.host,
                   replica->address.port, pace->progress.durable_lsn);
    }
    if (pace->in_step && !pace->caught_up)
        pace->caught_up = !is_about_to_join(replica);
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
             "%s port %" PRId64 " at LSN %" PRIu64 ": %.1024s", replica->address.host, replica->address.port,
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

/* What came before this server's promotion is safe only once a majority has all of it. Until then a log that
 * lacks it could be ahead of the majority's, by having reached a promotion in between. */
static uint64_t held_by_majority(const struct replication *replication)
{
    const struct role *role = &replication->role;
    struct tally tally = tally_of_primary(&role->group);
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        group_count(&role->group, &tally, quorum_member_id(replica), replica->pace.progress.durable_lsn);
    uint64_t lsn = group_majority(&role->group, &tally);
    return lsn >= timeline_history_promoted_lsn(&role->timeline_history) ? lsn : 0;
}

void quorum_update(struct replication *replication)
{
    const struct settings *settings = &replication->server->settings;
    int64_t needed = settings->sync_replicas;
    bool has_group = group_has_replicas(&replication->role.group), strict = has_group || needed > 0;
    uint64_t lsn = has_group ? held_by_majority(replication)
                   : strict  ? held_by(replication, needed)
                             : UINT64_MAX;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        review(replica);
        if (replica->pace.awaited && waits_for_all(settings))
            lsn = MIN(lsn, replica->pace.progress.durable_lsn);
    }
    /* Replicas, and this server after a restart, can't tell an expiry from a write, and would hold reads for
     * it. */
    struct engine *engine = replication->server->engine;
    if (strict && MAX(lsn, replication->confirmed_lsn) >= engine_last_write_lsn(engine))
        lsn = MAX(lsn, MIN(shippable_lsn(replication), engine_last_lsn(engine)));
    if (lsn != replication->confirmed_lsn || replication->strict != strict)
        own_log_confirm(replication, lsn, strict);
}

size_t quorum_in_step(const struct replication *replication)
{
    size_t count = 0;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        count += replica->pace.in_step;
    return count;
}

size_t quorum_answering(const struct replication *replication, int64_t lag_ms)
{
    size_t count = 0;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        count += replica->pace.in_step &&
                 (replication->server->now_ns - replica->wire.heard_at_ns) / NS_PER_MS <= lag_ms;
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

static bool makes_a_majority(const struct replica_link *replica)
{
    const struct replication *replication = replica->replication;
    const struct role *role = &replication->role;
    struct tally tally = tally_of_primary(&role->group);
    group_count(&role->group, &tally, quorum_member_id(replica), 1);
    return group_majority(&role->group, &tally) > 0 &&
           replication->confirmed_lsn >= timeline_history_promoted_lsn(&role->timeline_history);
}

/* Where the replica's own copy is all that a reply would wait for, its readers need not ask. */
struct standing quorum_standing(const struct replica_link *replica)
{
    const struct replication *replication = replica->replication;
    const struct settings *settings = &replication->server->settings;
    if (!replication->serves)
        return (struct standing){engine_durable_lsn(replication->server->engine), .strict = true};
    bool strict = group_has_replicas(&replication->role.group) ? !makes_a_majority(replica)
                                                               : settings->sync_replicas > 1;
    bool waits_for_others = strict;
    FOR_EACH_REPLICA_LINK (other, &replication->replica_links)
        waits_for_others |= other != replica && other->pace.awaited && waits_for_all(settings);
    return (struct standing){waits_for_others ? replication->confirmed_lsn : UINT64_MAX,
                             replica->pace.caught_up, .strict = strict};
}
