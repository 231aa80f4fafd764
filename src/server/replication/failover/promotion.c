#include "server/replication/failover/promotion.h"

#include "base/log.h"
#include "server/replication/failover/peers.h"
#include "server/replication/failover/role_change.h"
#include "server/replication/replica/primary_link.h"
#include "server/replication/state/own_log.h"

#include <inttypes.h>
#include <stdio.h>

/* Once a majority has answered, the others get this long. A live primary that is heard has no tail to set
 * aside. */
#define PATIENCE_NS (500 * NS_PER_MS)
/* Two candidates that have fenced for the same timeline each try again within this. */
#define RETRY_NS (100 * NS_PER_MS)

enum {
    STUCK_TIMEOUTS = 6,
};

static void enter(struct replication *replication, enum promotion_stage stage)
{
    struct promotion *promotion = &replication->promotion;
    if (promotion->stage == PROMOTION_FENCING)
        primary_link_restart(replication->primary_link);
    promotion->stage = stage;
    promotion->awaits_handover = false;
    promotion->stage_began_at_ns = replication->server->now_ns;
    replication->donor = (struct endpoint){0};
    replication->peers.has_news = replication->stirred = true;
}

static bool is_asked_for(const struct promotion *promotion)
{
    return promotion->request.timeout_ms > 0;
}

static void start(struct replication *replication, struct promotion_request request)
{
    struct promotion *promotion = &replication->promotion;
    int64_t now_ns = replication->server->now_ns;
    promotion->request = request;
    promotion->began_at_ns = now_ns;
    /* The other candidate may only be about to try again. */
    promotion->fence_at_ns = is_asked_for(promotion) ? now_ns : now_ns + PATIENCE_NS;
    promotion->known_timeline = replication->role.group.timeline;
    promotion->failure.text[0] = '\0';
    if (promotion->stage == PROMOTION_NONE)
        enter(replication, PROMOTION_SURVEYING);
}

void promotion_begin(struct replication *replication, struct promotion_request request)
{
    if (!replication->role.group.id) {
        role_change_promote(replication, 0, false);
        return;
    }
    log_notice("Asking the group for a promotion");
    replication->pause_until_ns = replication->server->now_ns + replication_timeout_ns(replication);
    peers_retry(replication);
    start(replication, request);
}

void promotion_cancel(struct replication *replication, const char *why)
{
    struct promotion *promotion = &replication->promotion;
    if (promotion->stage == PROMOTION_NONE)
        return;
    snprintf(promotion->failure.text, sizeof promotion->failure.text, "The promotion was given up: %s", why);
    if (is_asked_for(promotion))
        log_warning("%s", promotion->failure.text);
    enter(replication, PROMOTION_NONE);
    replication->server->settings.replicaof = replication->role.primary;
}

/* What the peers of the group have said, taken together. */
struct survey {
    bool is_complete; /* every member has greeted, or has been tried in vain */
    bool has_majority;
    uint32_t highest_promise;
    bool is_contested; /* another has been promised what this server fences for, or more */
    bool is_busy;      /* with another candidate */
    uint32_t served_timeline;
    bool is_dialed; /* by a voter, which so takes this address for a member's */

    bool have_all_promised;
    bool has_majority_promised;
    const struct peer *best; /* of those that have promised */
};

static void note_peer(const struct replication *replication, const struct peer *peer, struct survey *survey)
{
    const struct greeting *other = &peer->greeting;
    survey->highest_promise = MAX(survey->highest_promise, other->promise.timeline);
    survey->is_busy |= other->fences || other->is_held;
    if (other->serves)
        survey->served_timeline = MAX(survey->served_timeline, other->group.timeline);
    survey->is_dialed |= !peer->is_dialed && group_has_voter(&replication->role.group, other->member_id);
}

static struct survey take_survey(const struct replication *replication)
{
    const struct role *role = &replication->role;
    const struct group *group = &role->group;
    struct survey survey = {.is_complete = true, .have_all_promised = true};
    struct tally greeted = {0}, promised = {0};
    group_count(group, &greeted, role->member_id, true);
    group_count(group, &promised, role->member_id, true);
    FOR_EACH_PEER(peer, replication)
    {
        const struct greeting *other = &peer->greeting;
        survey.is_complete &= !peer->is_dialed || peer->has_greeted || peer->trouble.text[0];
        if (!peer_is_of_group(peer, group) || other->member_id == role->member_id)
            continue;
        note_peer(replication, peer, &survey);
        bool is_recent = other->promise.timeline >= role->promise.timeline;
        bool has_promised = other->promise.timeline == role->promise.timeline &&
                            other->promise.candidate_id == role->member_id && other->is_held;
        survey.is_contested |= is_recent && other->promise.candidate_id != role->member_id;
        survey.have_all_promised &= has_promised;
        group_count(group, &greeted, other->member_id, true);
        group_count(group, &promised, other->member_id, has_promised);
        if (has_promised && (!survey.best || log_is_ahead(&other->log, &survey.best->greeting.log)))
            survey.best = peer;
    }
    survey.has_majority = group_majority(group, &greeted) > 0;
    survey.has_majority_promised = group_majority(group, &promised) > 0;
    return survey;
}

/* A primary needs a new timeline if it was fenced in vain, or a member was and so cannot follow it. One whose
 * files were copied must never take over from the original, so it waits until the members come to it. */
static bool needs_own_promotion(const struct replication *replication, const struct survey *survey)
{
    const struct role *role = &replication->role;
    if (role_is_replica(role) || survey->served_timeline > 0)
        return false;
    if (replication->serves)
        return survey->highest_promise > role->promise.timeline;
    return role->group.primary_id == role->member_id || survey->is_dialed;
}

static void explain_lack(struct replication *replication)
{
    struct buffer causes = {0};
    buffer_printf(&causes, "%s", "");
    FOR_EACH_PEER(peer, replication)
    if (peer->is_dialed && !peer_is_of_group(peer, &replication->role.group))
        buffer_printf(&causes, " %s port %" PRId64 ": %.100s.", peer->address.host, peer->address.port,
                      peer->has_greeted ? "it is not of this group" : peer->trouble.text);
    snprintf(replication->promotion.failure.text, sizeof replication->promotion.failure.text,
             "The promotion waits for a majority of the group. If that is gone for good, GROUP TAKEOVER "
             "goes on without it, and may lose writes.%.1024s",
             (const char *)causes.data);
    buffer_free(&causes);
    log_warning("%s", replication->promotion.failure.text);
}

static bool is_patient(const struct replication *replication)
{
    return replication->server->now_ns - replication->promotion.stage_began_at_ns < PATIENCE_NS;
}

static void fence(struct replication *replication, const struct survey *survey)
{
    struct role *role = &replication->role;
    struct promotion *promotion = &replication->promotion;
    role_change_stand_still(replication);
    promotion->timeline = MAX(survey->highest_promise, role->promise.timeline) + 1;
    promotion->failure.text[0] = '\0';
    role->promise = (struct promise){promotion->timeline, role->member_id};
    replication->forced = false;
    log_notice("Fencing the group for timeline %" PRIu32, promotion->timeline);
    enter(replication, PROMOTION_FENCING);
    own_log_save_role(replication);
}

/* A fence would stop a live primary's writers for as long as its heavy commands take. */
static bool should_await_handover(const struct replication *replication, const struct survey *survey)
{
    const struct primary_link *link = replication->primary_link;
    int64_t now_ns = replication->server->now_ns;
    return survey->served_timeline > 0 && !replication->promotion.request.is_forced &&
           primary_link_is_up(link) && !link->standing.takes_over &&
           now_ns - link->wire.heard_at_ns < PATIENCE_NS &&
           now_ns - replication->promotion.stage_began_at_ns < replication_timeout_ns(replication);
}

static void work_on_survey(struct replication *replication, const struct survey *survey)
{
    struct promotion *promotion = &replication->promotion;
    int64_t now_ns = replication->server->now_ns;
    bool has_heard_enough = survey->is_complete || survey->served_timeline > 0 || !is_patient(replication);
    promotion->awaits_handover = survey->has_majority && should_await_handover(replication, survey);
    if (!is_asked_for(promotion) && survey->is_busy)
        promotion->fence_at_ns = now_ns + PATIENCE_NS;
    if (!is_asked_for(promotion) && !needs_own_promotion(replication, survey)) {
        promotion_cancel(replication, "it is not needed");
    } else if (is_asked_for(promotion) &&
               (now_ns - promotion->began_at_ns) / NS_PER_MS >= promotion->request.timeout_ms) {
        promotion_cancel(replication, "no majority of the group could be reached");
    } else if (survey->has_majority ? has_heard_enough
                                    : survey->is_complete && promotion->request.is_forced) {
        if (now_ns >= promotion->fence_at_ns && !promotion->awaits_handover)
            fence(replication, survey);
    } else if (survey->is_complete && is_asked_for(promotion) && !promotion->failure.text[0]) {
        explain_lack(replication);
    }
}

static void catch_up_or_serve(struct replication *replication, const struct survey *survey)
{
    struct log_identity own;
    own_log_describe(replication, &own);
    const struct peer *best = survey->best;
    if (best && log_is_ahead(&best->greeting.log, &own)) {
        if (replication->donor.host[0] && replication->promotion.donor_id == best->greeting.member_id)
            return;
        primary_link_restart(replication->primary_link);
        replication->donor = best->address;
        replication->promotion.donor_id = best->greeting.member_id;
        return;
    }
    if (!survey->has_majority_promised)
        log_warning(
            "Going on without a majority of the group, as GROUP TAKEOVER asks. Writes may have been lost");
    enter(replication, PROMOTION_NONE);
    role_change_promote(replication, replication->promotion.timeline, survey->has_majority_promised);
}

/* The members that it holds can serve nobody meanwhile. A rewind is progress too, and a copy that begins over
 * and over is none. */
static bool is_stuck(struct replication *replication)
{
    struct promotion *promotion = &replication->promotion;
    const struct copy *copy = replication->primary_link->copy;
    uint64_t lsn = engine_received_lsn(replication->server->engine), copied = copy ? copy->received_bytes : 0;
    int64_t now_ns = replication->server->now_ns;
    if (lsn != promotion->received_lsn || copied > promotion->most_copied_bytes ||
        promotion->received_at_ns < promotion->stage_began_at_ns) {
        promotion->received_lsn = lsn;
        promotion->most_copied_bytes = copied;
        promotion->received_at_ns = now_ns;
    }
    return now_ns - promotion->received_at_ns > STUCK_TIMEOUTS * replication_timeout_ns(replication);
}

static void work_on_fence(struct replication *replication, const struct survey *survey)
{
    struct promotion *promotion = &replication->promotion;
    bool is_outbid = MAX(survey->highest_promise, replication->role.promise.timeline) > promotion->timeline ||
                     replication->role.group.timeline >= promotion->timeline ||
                     (survey->is_contested && !survey->has_majority_promised);
    if (is_outbid || (!survey->has_majority && !promotion->request.is_forced)) {
        enter(replication, PROMOTION_SURVEYING);
        promotion->fence_at_ns =
            replication->server->now_ns + (int64_t)random_below(&replication->random, RETRY_NS);
    } else if (survey->have_all_promised || (survey->has_majority_promised && !is_patient(replication))) {
        /* Short of a majority, any member that it can reach may be the only one with some write. */
        catch_up_or_serve(replication, survey);
    }
    if (promotion->stage == PROMOTION_FENCING && is_stuck(replication))
        promotion_cancel(replication, "this server cannot catch up with the group");
}

void promotion_work(struct replication *replication)
{
    struct promotion *promotion = &replication->promotion;
    if (!replication->role.group.id) {
        promotion_cancel(replication, "this server has left its group");
        return;
    }
    if (promotion->stage == PROMOTION_NONE &&
        (replication->serves ? replication->peers.links.count == 0 : replication_is_replica(replication)))
        return;
    if (promotion->stage != PROMOTION_NONE)
        peers_dial(replication);
    struct survey survey = take_survey(replication);
    if (replication->is_held)
        promotion_cancel(replication, "another member is being promoted");
    else if (promotion->stage == PROMOTION_NONE && needs_own_promotion(replication, &survey))
        start(replication, (struct promotion_request){0});
    else if (survey.served_timeline > promotion->known_timeline)
        promotion_cancel(replication, "another member has been promoted");
    else if (promotion->stage == PROMOTION_SURVEYING)
        work_on_survey(replication, &survey);
    else if (promotion->stage == PROMOTION_FENCING)
        work_on_fence(replication, &survey);
}
