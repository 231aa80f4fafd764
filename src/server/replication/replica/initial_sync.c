#include "server/replication/replica/initial_sync_internal.h"

#include "base/log.h"
#include "engine/persistence/store_access.h"
#include "server/replication/state/own_log.h"

#include "server/replication/replica/rewinding_internal.h"
#include <inttypes.h>

#define ADVICE "The data here is kept. RESYNC sets it aside and copies that primary's"

static enum status refuse(const struct primary_link *link, enum log_relation relation, struct error *error)
{
    if (relation == LOG_STRANGER)
        return error_set(error, STATUS_INVALID, "it holds another store%s. " ADVICE,
                         link->primary.log.last_lsn == 0 ? ", which is empty" : "");
    return error_set(error, STATUS_INVALID,
                     "it has lost the writes after LSN %" PRIu64
                     ", as an older copy of its store would. " ADVICE,
                     link->shared_lsn);
}

/* Makes `role` that of a replica whose log is a prefix of the primary's. */
static void adopt_primary(const struct primary_link *link, struct role *role)
{
    role->timeline_history = link->primary.log.timeline_history;
    role->replicated = role->joined = true;
    own_log_take_group(link->replication, role, &link->primary, &link->target);
}

static void join(struct primary_link *link)
{
    adopt_primary(link, &link->replication->role);
    own_log_save_role(link->replication);
}

static void begin_following(struct primary_link *link)
{
    link->stage = PRIMARY_LINK_FOLLOWING;
    link->diverged = link->replication->forced = link->rewinding.has_failed = false;
    link->trouble.text[0] = '\0';
    link->owes_pulse = true;
    link->shortage = (struct shortage){0};
}

/* A primary that has handed over still knows to whom. */
static enum status turn_away(struct primary_link *link, const struct log_identity *own, struct error *error)
{
    struct replication *replication = link->replication;
    const struct greeting *other = &link->primary;
    if (!other->primary.host[0])
        return error_set(error, STATUS_IO, "it has been fenced, and is no primary for now");
    if (store_id_equal(own->store, other->log.store) && replication->promotion.stage == PROMOTION_NONE &&
        timeline_history_number(&other->log.timeline_history) >
            timeline_history_number(&own->timeline_history) &&
        host_is_plain(slice_of_text(other->primary.host)) && !replication->role.group.id) {
        replication->server->settings.replicaof = other->primary;
        replication->role_is_due = true;
    }
    return error_set(error, STATUS_IO,
                     "it is a replica itself, of %s port %" PRId64
                     ", and feeds no others. Point this server at the primary or, if there is none, promote "
                     "one with REPLICAOF NO ONE",
                     host_is_plain(slice_of_text(other->primary.host)) ? other->primary.host : "?",
                     other->primary.port);
}

static enum status check_right_to_follow(struct primary_link *link, const struct log_identity *own,
                                         struct error *error)
{
    const struct role *role = &link->replication->role;
    const struct greeting *other = &link->primary;
    bool is_same_group = role->group.id && other->group.id == role->group.id;
    if (link->replication->promotion.stage == PROMOTION_FENCING) {
        bool has_promised = is_same_group && other->is_held &&
                            other->promise.candidate_id == role->member_id &&
                            other->promise.timeline == role->promise.timeline;
        return has_promised ? STATUS_OK : error_set(error, STATUS_IO, "it is no longer fenced");
    }
    if (!other->serves)
        return turn_away(link, own, error);
    if (is_same_group && other->group.timeline < role->promise.timeline)
        return error_set(error, STATUS_IO,
                         "it is on timeline %" PRIu32 ", and a promotion has fenced all before %" PRIu32,
                         other->group.timeline, role->promise.timeline);
    return STATUS_OK;
}

static void ask_for_copy(struct primary_link *link)
{
    struct server *server = link->replication->server;
    struct stream_frame ask = {.kind = FRAME_COPY};
    if (shortage_lasts(&link->shortage, server))
        ask =
            shortage_ask(&link->shortage, server, engine_received_lsn(server->engine) > 0 && !link->diverged);
    frame_append(&link->wire.out, &ask);
    link->stage = PRIMARY_LINK_COPYING;
}

static void resume(struct primary_link *link, uint64_t lsn)
{
    log_notice("Following %s port %" PRId64 " from LSN %" PRIu64, link->target.host, link->target.port, lsn);
    frame_append(&link->wire.out, &(struct stream_frame){FRAME_RESUME, .resume_lsn = lsn});
    begin_following(link);
    join(link);
}

static enum status answer(struct primary_link *link, struct error *error)
{
    struct replication *replication = link->replication;
    struct log_identity own;
    own_log_describe(replication, &own);
    enum status status = check_right_to_follow(link, &own, error);
    if (status != STATUS_OK)
        return status;
    enum log_relation relation = timeline_history_compare(&own, &link->primary.log, &link->shared_lsn);
    bool wants_copy = shortage_lasts(&link->shortage, replication->server) || replication->forced;
    bool has_own_data = own.last_lsn > 0 && relation != LOG_BEHIND;
    if (relation != LOG_DIVERGED && has_own_data && replication->role.replicated && !replication->forced)
        return refuse(link, relation, error);
    link->diverged = has_own_data;
    if (relation == LOG_BEHIND && !wants_copy) {
        resume(link, own.last_lsn);
    } else if (relation == LOG_BEHIND && link->primary.serves &&
               group_has_voter(&link->primary.group, replication->role.member_id)) {
        join(link);
        link->stage = PRIMARY_LINK_LEAVING;
        link->leave_until_ns = replication->server->now_ns + replication_timeout_ns(replication);
        link->owes_pulse = true;
    } else if (relation == LOG_DIVERGED && has_own_data && !wants_copy && rewinding_is_possible(link)) {
        link->stage = PRIMARY_LINK_REWINDING;
    } else {
        ask_for_copy(link);
    }
    return STATUS_OK;
}

enum status initial_sync_take_greeting(struct primary_link *link, const struct stream_frame *frame,
                                       struct error *error)
{
    enum status status = frame_read_greeting(frame, &link->primary, error);
    if (status != STATUS_OK)
        return status;
    if (link->stage == PRIMARY_LINK_AWAITING_GREETING)
        return answer(link, error);
    if (link->stage == PRIMARY_LINK_FOLLOWING || link->stage == PRIMARY_LINK_LEAVING)
        join(link);
    link->owes_pulse = true;
    return STATUS_OK;
}

static void take_over(struct replication *replication)
{
    replication->server->settings.replicaof = (struct endpoint){0};
    replication->due_promotion =
        (struct promotion_request){.timeout_ms = replication->server->settings.replica_timeout_ms};
    replication->role_is_due = replication->promotion_is_due = true;
}

void initial_sync_take_standing(struct primary_link *link, struct standing standing)
{
    struct replication *replication = link->replication;
    struct role *role = &replication->role;
    if (standing.takes_over && !link->standing.takes_over && !replication->promotion.awaits_handover)
        take_over(replication);
    link->standing = standing;
    /* Before that, its LSNs are not ours. */
    if (link->stage != PRIMARY_LINK_FOLLOWING)
        return;
    own_log_confirm(replication, standing.confirmed_lsn, standing.strict);
    bool is_clone = standing.taken_id == role->member_id;
    if (is_clone)
        role->member_id = replication_new_id(replication);
    /* A limit must be on the disk before the records that it keeps from readers. */
    if (is_clone || (standing.strict && role->confirmed_lsn == UINT64_MAX))
        own_log_save_role(replication);
}

void initial_sync_take_blob(struct primary_link *link, struct slice blob)
{
    struct replication *replication = link->replication;
    if (!link->copy) {
        struct store_stats stats;
        engine_store_stats(replication->server->engine, &stats);
        struct identity identity = {link->primary.log.store, stats.file_set + 1,
                                    timeline_history_number(&link->primary.log.timeline_history)};
        link->copy = copy_create(replication, identity);
        link->copy->set_aside = link->diverged;
        link->stage = PRIMARY_LINK_COPYING;
        log_notice("Taking a full copy from the primary");
    }
    copy_add(link->copy, blob);
}

static enum status work_on_copy(struct primary_link *link, struct error *error)
{
    struct replication *replication = link->replication;
    struct copy *copy = link->copy;
    enum status status = copy_work(copy, error);
    if (status != STATUS_OK || !copy->whole || replication->server->syncing)
        return status;
    if (group_has_voter(&link->primary.group, replication->role.member_id) &&
        copy->writer.snapshot.lsn < link->shared_lsn) {
        replication->forced = false;
        return error_set(error, STATUS_IO, "its snapshot lacks writes that the group counts on finding here");
    }
    struct role role = replication->role;
    adopt_primary(link, &role);
    /* The records after the copy may yet come from another primary. */
    uint64_t shown_lsn = MIN(link->standing.confirmed_lsn, copy->writer.snapshot.lsn);
    role.confirmed_lsn = link->standing.strict ? shown_lsn : UINT64_MAX;
    role_encode(&role, &copy->note);
    link->stage = PRIMARY_LINK_LOADING;
    replication->replacement = copy_replacement(copy);
    return STATUS_OK;
}

enum status initial_sync_work(struct primary_link *link, struct error *error)
{
    struct replication *replication = link->replication;
    if (link->stage == PRIMARY_LINK_LEAVING &&
        (!group_has_voter(&replication->role.group, replication->role.member_id) ||
         replication->server->now_ns >= link->leave_until_ns))
        ask_for_copy(link);
    if (link->stage == PRIMARY_LINK_REWINDING && !replication->server->syncing) {
        struct role role = replication->role;
        adopt_primary(link, &role);
        rewinding_begin(link, &role);
    }
    return link->copy ? work_on_copy(link, error) : STATUS_OK;
}

void initial_sync_drop_data(struct primary_link *link)
{
    struct replication *replication = link->replication;
    if (replication->server->syncing)
        return;
    log_warning("The disk has room for the primary's data only in the place of this replica's, all of which "
                "the primary has. It is dropped now, and no data is served until the copy has come");
    struct store_stats stats;
    engine_store_stats(replication->server->engine, &stats);
    struct identity identity = {.file_set = stats.file_set + 1, .timeline = 1};
    random_fill(&replication->random, &identity.id, sizeof identity.id);
    struct copy *copy = link->copy = copy_create(replication, identity);
    struct role role = {replication->role.primary, replication->role.configured, UINT64_MAX,
                        .replicated = true};
    role_encode(&role, &copy->note);
    copy->is_empty = true;
    link->shortage = (struct shortage){0};
    link->stage = PRIMARY_LINK_LOADING;
    replication->replacement = copy_replacement(copy);
}

static void announce_set_aside(const struct primary_link *link)
{
    const char *directory = link->replication->directory;
    struct name name = link->copy->writer.aside;
    log_warning("The writes after LSN %" PRIu64
                " are not on the primary. They are set aside, with the store as "
                "it was, in %s/%s: see `venn-inspect log %s/%s`, and remove it when it is no longer needed",
                link->shared_lsn, directory, name.text, directory, name.text);
}

enum status initial_sync_conclude(struct primary_link *link, struct error *error)
{
    struct copy *copy = link->copy;
    struct engine *engine = link->replication->server->engine;
    struct store_stats stats;
    engine_store_stats(engine, &stats);
    bool in_force = stats.file_set == copy->writer.builder.identity.file_set;
    if (in_force && copy->set_aside)
        announce_set_aside(link);
    enum status status = STATUS_OK;
    bool is_empty = copy->is_empty;
    if (!in_force && !is_empty && copy->task.status == STATUS_NO_SPACE)
        shortage_note_failed_copy(&link->shortage, STATUS_NO_SPACE);
    if (!in_force)
        status = error_set(error, STATUS_IO, "its copy cannot be put in force: %s", copy->task.error.text);
    copy_destroy(copy);
    link->copy = NULL;
    if (is_empty) {
        link->stage = PRIMARY_LINK_IDLE;
        link->retry_at_ns = 0;
    }
    if (status != STATUS_OK || is_empty)
        return status;
    log_notice("Loaded the primary's copy, up to LSN %" PRIu64, engine_last_lsn(engine));
    begin_following(link);
    engine_set_confirmed_lsn(engine, link->standing.confirmed_lsn);
    initial_sync_take_standing(link, link->standing);
    return STATUS_OK;
}
