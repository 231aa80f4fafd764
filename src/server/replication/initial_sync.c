#include "server/replication/initial_sync.h"

#include "base/log.h"
#include "engine/persistence/store_access.h"
#include "server/loop.h"

#include <inttypes.h>

#define ADVICE "The data here is kept. RESYNC sets it aside and copies that primary's"

static enum status refuse(const struct primary_link *primary_link, enum log_relation log_relation,
                          struct error *error)
{
    if (log_relation == LOG_STRANGER)
        return error_set(error, STATUS_INVALID, "it holds another store%s. " ADVICE,
                         primary_link->primary.last_lsn == 0 ? ", which is empty" : "");
    return error_set(error, STATUS_INVALID,
                     "it has lost the writes after LSN %" PRIu64
                     ", as an older copy of its store would. " ADVICE,
                     primary_link->shared_lsn);
}

static void adopt_timeline_history(const struct primary_link *primary_link, struct role *role)
{
    role->timeline_history = primary_link->primary.timeline_history;
    role->replicated = role->joined = true;
}

static void begin_following(struct primary_link *primary_link)
{
    primary_link->stage = PRIMARY_LINK_FOLLOWING;
    primary_link->diverged = primary_link->replication->forced = false;
    primary_link->trouble.text[0] = '\0';
    primary_link->owes_pulse = true;
    primary_link->shortage = (struct shortage){0};
}

enum status initial_sync_answer(struct primary_link *primary_link, const struct frame *greeting, bool *final,
                                struct error *error)
{
    struct replication *replication = primary_link->replication;
    enum status status = frame_read_greeting(greeting, &primary_link->primary, error);
    if (status != STATUS_OK)
        return status;
    struct log_identity own;
    replication_describe_store(replication, &own);
    enum log_relation log_relation =
        timeline_history_compare(&own, &primary_link->primary, &primary_link->shared_lsn);
    bool lacks_room = shortage_lasts(&primary_link->shortage, replication->server);
    if (log_relation == LOG_BEHIND && !lacks_room && !replication->forced) {
        log_notice("Following the primary from LSN %" PRIu64, own.last_lsn);
        frame_append(&primary_link->wire.out, &(struct frame){FRAME_RESUME, .resume_lsn = own.last_lsn});
        begin_following(primary_link);
        adopt_timeline_history(primary_link, &replication->role);
        status = replication_save_role(replication, error);
        *final = status != STATUS_OK;
        return status;
    }
    bool has_own_data = own.last_lsn > 0 && log_relation != LOG_BEHIND;
    if (log_relation != LOG_DIVERGED && has_own_data && replication->role.replicated && !replication->forced)
        return refuse(primary_link, log_relation, error);
    struct frame request = {.kind = FRAME_COPY};
    if (lacks_room)
        request =
            shortage_ask(&primary_link->shortage, replication->server, own.last_lsn > 0 && !has_own_data);
    frame_append(&primary_link->wire.out, &request);
    primary_link->diverged = has_own_data;
    primary_link->stage = PRIMARY_LINK_COPYING;
    return STATUS_OK;
}

void initial_sync_take_standing(struct primary_link *primary_link, struct standing standing)
{
    primary_link->standing = standing;
    /* Before that, its LSNs are not ours. */
    if (primary_link->stage == PRIMARY_LINK_FOLLOWING)
        replication_confirm(primary_link->replication, standing.confirmed_lsn, standing.strict);
}

void initial_sync_take_blob(struct primary_link *primary_link, struct slice blob)
{
    struct replication *replication = primary_link->replication;
    if (!primary_link->copy) {
        struct store_stats stats;
        engine_store_stats(replication->server->engine, &stats);
        struct identity identity = {primary_link->primary.store, stats.file_set + 1,
                                    timeline_history_number(&primary_link->primary.timeline_history)};
        primary_link->copy = copy_create(replication->directory, identity, &replication->wakeup);
        primary_link->copy->set_aside = primary_link->diverged;
        primary_link->stage = PRIMARY_LINK_COPYING;
        log_notice("Taking a full copy from the primary");
    }
    copy_add(primary_link->copy, blob);
}

enum status initial_sync_work(struct primary_link *primary_link, struct error *error)
{
    struct replication *replication = primary_link->replication;
    struct copy *copy = primary_link->copy;
    enum status status = copy_work(copy, error);
    if (status != STATUS_OK || !copy->whole || loop_is_in_store(replication->server->loop))
        return status;
    struct role role = replication->role;
    adopt_timeline_history(primary_link, &role);
    role.confirmed_lsn = primary_link->standing.strict ? primary_link->standing.confirmed_lsn : UINT64_MAX;
    role_encode(&role, &copy->note);
    primary_link->stage = PRIMARY_LINK_LOADING;
    server_replace_store(replication->server, copy_replacement(copy));
    return STATUS_OK;
}

void initial_sync_drop_data(struct primary_link *primary_link)
{
    struct replication *replication = primary_link->replication;
    if (loop_is_in_store(replication->server->loop))
        return;
    log_warning("The disk has room for the primary's data only in the place of this replica's, all of which "
                "the primary has. It is dropped now, and no data is served until the copy has come");
    struct store_stats stats;
    engine_store_stats(replication->server->engine, &stats);
    struct identity identity = {.file_set = stats.file_set + 1, .timeline = 1};
    random_from_system(&identity.id, sizeof identity.id);
    struct copy *copy = primary_link->copy =
        copy_create(replication->directory, identity, &replication->wakeup);
    struct role role = {replication->role.primary, replication->role.configured, UINT64_MAX,
                        .replicated = true};
    role_encode(&role, &copy->note);
    copy->is_empty = true;
    primary_link->shortage = (struct shortage){0};
    primary_link->stage = PRIMARY_LINK_LOADING;
    server_replace_store(replication->server, copy_replacement(copy));
}

static void announce_set_aside(const struct primary_link *primary_link, uint64_t file_set)
{
    const char *directory = primary_link->replication->directory;
    struct name name = full_copy_aside_name(file_set);
    log_warning("The writes after LSN %" PRIu64
                " are not on the primary. They are set aside, with the store as "
                "it was, in %s/%s: see `venn-inspect log %s/%s`, and remove it when it is no longer needed",
                primary_link->shared_lsn, directory, name.text, directory, name.text);
}

enum status initial_sync_conclude(struct primary_link *primary_link, struct error *error)
{
    struct copy *copy = primary_link->copy;
    struct engine *engine = primary_link->replication->server->engine;
    struct store_stats stats;
    engine_store_stats(engine, &stats);
    bool in_force = stats.file_set == copy->writer.builder.identity.file_set;
    if (in_force && copy->set_aside)
        announce_set_aside(primary_link, stats.file_set - 1);
    enum status status = STATUS_OK;
    bool is_empty = copy->is_empty;
    if (!in_force && !is_empty && copy->background_task.status == STATUS_NO_SPACE)
        shortage_note_failed_copy(&primary_link->shortage, STATUS_NO_SPACE);
    if (!in_force)
        status = error_set(error, STATUS_IO, "its copy cannot be put in force: %s",
                           copy->background_task.error.text);
    copy_destroy(copy);
    primary_link->copy = NULL;
    if (is_empty) {
        primary_link->stage = PRIMARY_LINK_IDLE;
        primary_link->retry_at_ns = 0;
    }
    if (status != STATUS_OK || is_empty)
        return status;
    log_notice("Loaded the primary's copy, up to LSN %" PRIu64, engine_last_lsn(engine));
    begin_following(primary_link);
    engine_set_confirmed_lsn(engine, primary_link->standing.confirmed_lsn);
    initial_sync_take_standing(primary_link, primary_link->standing);
    return STATUS_OK;
}
