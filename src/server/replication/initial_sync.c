#include "server/replication/initial_sync_internal.h"

#include "base/log.h"
#include "engine/persistence/store_access.h"
#include "server/replication/own_log_internal.h"

#include <inttypes.h>

#define ADVICE "The data here is kept. RESYNC sets it aside and copies that primary's"

static enum status refuse(const struct primary_link *link, enum log_relation relation, struct error *error)
{
    if (relation == LOG_STRANGER)
        return error_set(error, STATUS_INVALID, "it holds another store%s. " ADVICE,
                         link->primary.last_lsn == 0 ? ", which is empty" : "");
    return error_set(error, STATUS_INVALID,
                     "it has lost the writes after LSN %" PRIu64
                     ", as an older copy of its store would. " ADVICE,
                     link->shared_lsn);
}

static void adopt_timeline_history(const struct primary_link *link, struct role *role)
{
    role->timeline_history = link->primary.timeline_history;
    role->replicated = role->joined = true;
}

static void begin_following(struct primary_link *link)
{
    link->stage = PRIMARY_LINK_FOLLOWING;
    link->diverged = link->replication->forced = false;
    link->trouble.text[0] = '\0';
    link->owes_pulse = true;
    link->shortage = (struct shortage){0};
}

enum status initial_sync_answer(struct primary_link *link, const struct frame *greeting, bool *final,
                                struct error *error)
{
    struct replication *replication = link->replication;
    enum status status = frame_read_greeting(greeting, &link->primary, error);
    if (status != STATUS_OK)
        return status;
    struct log_identity own;
    own_log_describe(replication, &own);
    enum log_relation relation = timeline_history_compare(&own, &link->primary, &link->shared_lsn);
    bool lacks_room = shortage_lasts(&link->shortage, replication->server);
    if (relation == LOG_BEHIND && !lacks_room && !replication->forced) {
        log_notice("Following the primary from LSN %" PRIu64, own.last_lsn);
        frame_append(&link->wire.out, &(struct frame){FRAME_RESUME, .resume_lsn = own.last_lsn});
        begin_following(link);
        adopt_timeline_history(link, &replication->role);
        status = own_log_save_role(replication, error);
        *final = status != STATUS_OK;
        return status;
    }
    bool has_own_data = own.last_lsn > 0 && relation != LOG_BEHIND;
    if (relation != LOG_DIVERGED && has_own_data && replication->role.replicated && !replication->forced)
        return refuse(link, relation, error);
    struct frame ask = {.kind = FRAME_COPY};
    if (lacks_room)
        ask = shortage_ask(&link->shortage, replication->server, own.last_lsn > 0 && !has_own_data);
    frame_append(&link->wire.out, &ask);
    link->diverged = has_own_data;
    link->stage = PRIMARY_LINK_COPYING;
    return STATUS_OK;
}

void initial_sync_take_standing(struct primary_link *link, struct standing standing)
{
    link->standing = standing;
    /* Before that, its LSNs are not ours. */
    if (link->stage == PRIMARY_LINK_FOLLOWING)
        own_log_confirm(link->replication, standing.confirmed_lsn, standing.strict);
}

void initial_sync_take_blob(struct primary_link *link, struct slice blob)
{
    struct replication *replication = link->replication;
    if (!link->copy) {
        struct store_stats stats;
        engine_store_stats(replication->server->engine, &stats);
        struct identity identity = {link->primary.store, stats.file_set + 1,
                                    timeline_history_number(&link->primary.timeline_history)};
        link->copy = copy_create(replication->directory, identity, &replication->wakeup);
        link->copy->set_aside = link->diverged;
        link->stage = PRIMARY_LINK_COPYING;
        log_notice("Taking a full copy from the primary");
    }
    copy_add(link->copy, blob);
}

enum status initial_sync_work(struct primary_link *link, struct error *error)
{
    struct replication *replication = link->replication;
    struct copy *copy = link->copy;
    enum status status = copy_work(copy, error);
    if (status != STATUS_OK || !copy->whole || replication->server->syncing)
        return status;
    struct role role = replication->role;
    adopt_timeline_history(link, &role);
    role.confirmed_lsn = link->standing.strict ? link->standing.confirmed_lsn : UINT64_MAX;
    role_encode(&role, &copy->note);
    link->stage = PRIMARY_LINK_LOADING;
    replication->replacement = copy_replacement(copy);
    return STATUS_OK;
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
    random_from_system(&identity.id, sizeof identity.id);
    struct copy *copy = link->copy = copy_create(replication->directory, identity, &replication->wakeup);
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
