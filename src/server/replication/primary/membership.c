#include "server/replication/primary/membership.h"

#include "base/log.h"
#include "engine/engine.h"
#include "server/replication/primary/quorum.h"
#include "server/replication/state/own_log.h"

#include <inttypes.h>

static const struct replica_link *link_of(const struct replication *replication, uint64_t member_id)
{
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        if (quorum_member_id(replica) == member_id)
            return replica;
    return NULL;
}

bool membership_is_present(const struct replication *replication, const struct member *member, bool in_step)
{
    const struct replica_link *replica = link_of(replication, member->id);
    return member->id == replication->role.member_id || (replica && (!in_step || replica->pace.in_step));
}

static size_t count_absent(const struct replication *replication)
{
    const struct group *group = &replication->role.group;
    size_t count = 0;
    for (size_t i = 0; i < group->count; i++)
        count += !membership_is_present(replication, &group->members[i], false);
    return count;
}

void membership_announce(const struct replication *replication)
{
    const struct group *group = &replication->role.group;
    struct buffer others = {0};
    buffer_printf(&others, "%s", group_has_replicas(group) ? " and" : " alone");
    for (const struct member *member = group->members; member < group->members + group->count; member++)
        if (member->id != group->primary_id)
            buffer_printf(&others, "%s %s port %" PRId64, others.size > strlen(" and") ? "," : "",
                          member->address.host, member->address.port);
    log_notice("The group is this server%s", (const char *)others.data);
    buffer_free(&others);
}

/* The limit on replies is stored with the group, so it comes first. */
static void store_group(struct replication *replication)
{
    replication->role.group.version += replication->role.group.id != 0;
    quorum_update(replication);
    own_log_configure(replication);
    own_log_save_role(replication);
    replication->stirred = true;
}

void membership_found(struct replication *replication)
{
    struct role *role = &replication->role;
    if (role->group.id || replication->server->settings.sync_replicas != SYNC_REPLICAS_MAJORITY)
        return;
    role->promise = (struct promise){.timeline = timeline_history_number(&role->timeline_history)};
    role->group = group_found(replication_new_id(replication), role->promise.timeline, role->member_id);
    store_group(replication);
}

static void dissolve(struct replication *replication)
{
    if (group_has_replicas(&replication->role.group))
        log_warning(
            "The group is dissolved, as sync-replicas is not majority. A failover can now lose writes");
    replication->role.group = (struct group){0};
    store_group(replication);
}

/* Whether a majority has stored the group as it is, and follows this server's timeline. Those who go on
 * voting must also have the log up to `lsn`. */
static bool is_stored(const struct replication *replication, uint64_t lsn)
{
    const struct role *role = &replication->role;
    const struct group *group = &role->group;
    uint64_t promoted_lsn = timeline_history_promoted_lsn(&role->timeline_history);
    struct tally tally = {0};
    group_count(group, &tally, role->member_id, true);
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        const struct member *member = group_find(group, quorum_member_id(replica));
        const struct progress *progress = &replica->pace.progress;
        if (member && progress->group_version == group->version)
            group_count(group, &tally, member->id,
                        progress->durable_lsn >= MAX(promoted_lsn, member->votes ? lsn : 0));
    }
    return group_majority(group, &tally) > 0;
}

static bool would_be_in_step(const struct replication *replication, const struct group *group, bool keeps)
{
    struct group ended = *group;
    group_end_change(&ended, keeps);
    return quorum_is_in_step(replication, &ended);
}

/* A change that an earlier primary began is never taken back: that one may have ended it. */
static void end_change(struct replication *replication)
{
    struct group *group = &replication->role.group;
    bool keeps = is_stored(replication, replication->membership.change_lsn);
    if (!keeps && (group->version == 0 || would_be_in_step(replication, group, true) ||
                   !would_be_in_step(replication, group, false)))
        return;
    group_end_change(group, keeps);
    store_group(replication);
    membership_announce(replication);
}

static bool is_newcomer(const struct replica_link *replica)
{
    uint64_t id = quorum_member_id(replica);
    return id && replica->pace.progress.wants_vote && replica->pace.in_step &&
           !group_find(&replica->replication->role.group, id);
}

/* A newcomer takes the place of members that have been away for long, or had its address. Otherwise lost
 * machines would pile up in the group, until it had no majority. One that comes back joins again. */
static bool is_replaced(const struct replication *replication, const struct member *absent)
{
    bool is_long_away = replication->server->now_ns - replication->membership.complete_at_ns >=
                        replication_timeout_ns(replication);
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        if (is_newcomer(replica) && (is_long_away || endpoint_equal(&replica->address, &absent->address)))
            return true;
    return false;
}

static bool stays(const struct replication *replication, const struct member *member)
{
    const struct replica_link *replica = link_of(replication, member->id);
    if (replica)
        return replica->pace.progress.wants_vote;
    return !replication->membership.forgets && !is_replaced(replication, member);
}

static void choose_voters(struct replication *replication, struct group *group)
{
    for (struct member *member = group->members; member < group->members + group->count; member++)
        member->votes = member->id != group->primary_id && stays(replication, member);
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        uint64_t id = quorum_member_id(replica);
        if (!is_newcomer(replica) || group_find(group, id))
            continue;
        bool had_no_room = replica->finds_no_room;
        replica->finds_no_room = !group_add(group, id, &replica->address);
        if (!replica->finds_no_room)
            group->members[group->count - 1].votes = true;
        else if (!had_no_room)
            log_warning("The group has no room for the replica %s port %" PRId64 ", which is not promotable",
                        replica->address.host, replica->address.port);
    }
    group_set_primarys_vote(group);
}

/* Returns whether any has changed. */
static bool note_addresses(const struct replication *replication, struct group *group)
{
    bool has_changed = false;
    for (const struct member *member = group->members; member < group->members + group->count; member++) {
        const struct replica_link *replica = link_of(replication, member->id);
        if (replica && !endpoint_equal(&replica->address, &member->address))
            has_changed |= group_set_address(group, member->id, &replica->address);
    }
    return has_changed;
}

static void begin_change(struct replication *replication)
{
    struct group *group = &replication->role.group;
    bool has_moved = note_addresses(replication, group);
    struct group changed = *group;
    choose_voters(replication, &changed);
    replication->membership.forgets = false;
    bool changes = group_is_changing(&changed) && would_be_in_step(replication, &changed, true);
    if (changes) {
        *group = changed;
        replication->membership.change_lsn = engine_last_lsn(replication->server->engine);
    }
    if (changes || has_moved)
        store_group(replication);
}

/* A clone of a whole disk has its original's member id, and could vote with writes missing that the other
 * has acknowledged. */
static void part_clones(struct replication *replication)
{
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        uint64_t id = quorum_member_id(replica);
        const struct replica_link *first = id ? link_of(replication, id) : replica;
        replica->taken_id = first != replica && first->pace.in_step ? id : 0;
    }
}

/* Nearly every turn can tell at a glance that there is nothing to do. */
static bool may_change(const struct replication *replication)
{
    const struct group *group = &replication->role.group;
    bool has_news = replication->membership.forgets || group->version == 0;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        const struct member *member = group_find(group, quorum_member_id(replica));
        has_news |= member ? !replica->pace.progress.wants_vote ||
                                 !endpoint_equal(&replica->address, &member->address)
                           : is_newcomer(replica);
    }
    return has_news;
}

void membership_work(struct replication *replication)
{
    const struct group *group = &replication->role.group;
    if (replication->server->settings.sync_replicas != SYNC_REPLICAS_MAJORITY) {
        if (group->id)
            dissolve(replication);
        return;
    }
    if (replication->replica_links.count > 0)
        membership_found(replication);
    if (!group->id)
        return;
    part_clones(replication);
    if (count_absent(replication) == 0)
        replication->membership.complete_at_ns = replication->server->now_ns;
    if (group_is_changing(group))
        end_change(replication);
    else if (may_change(replication) && is_stored(replication, 0))
        begin_change(replication);
}
