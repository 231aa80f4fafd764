#include "server/replication/initial_sync.h"

#include "base/log.h"
#include "server/loop.h"
#include "storage/store.h"

#include <inttypes.h>

#define ADVICE "The data here is kept. RESYNC sets it aside and copies that primary's"

static enum status refuse(const struct upstream *upstream, enum kinship kinship, struct error *error)
{
    if (kinship == KIN_STRANGER)
        return error_set(error, STATUS_INVALID, "it holds another store%s. " ADVICE,
                         upstream->primary.last_lsn == 0 ? ", which is empty" : "");
    return error_set(error, STATUS_INVALID,
                     "it has lost the writes after LSN %" PRIu64
                     ", as an older copy of its store would. " ADVICE,
                     upstream->shared_lsn);
}

static void adopt_lineage(const struct upstream *upstream, struct role *role)
{
    role->lineage = upstream->primary.lineage;
    role->replicated = role->joined = true;
}

static void begin_following(struct upstream *upstream)
{
    upstream->stage = UPSTREAM_FOLLOWING;
    upstream->diverged = upstream->replication->forced = false;
    upstream->trouble.text[0] = '\0';
    upstream->owes_pulse = true;
    upstream->shortage = (struct shortage){0};
}

enum status joining_answer(struct upstream *upstream, const struct frame *greeting, bool *final,
                           struct error *error)
{
    struct replication *replication = upstream->replication;
    enum status status = frame_read_greeting(greeting, &upstream->primary, error);
    if (status != STATUS_OK)
        return status;
    struct pedigree own;
    replication_describe_store(replication, &own);
    enum kinship kinship = lineage_compare(&own, &upstream->primary, &upstream->shared_lsn);
    bool lacks_room = shortage_lasts(&upstream->shortage, replication->server);
    if (kinship == KIN_BEHIND && !lacks_room && !replication->forced) {
        log_notice("Following the primary from LSN %" PRIu64, own.last_lsn);
        frame_append(&upstream->wire.out, &(struct frame){FRAME_RESUME, .resume_lsn = own.last_lsn});
        begin_following(upstream);
        adopt_lineage(upstream, &replication->role);
        status = replication_save_role(replication, error);
        *final = status != STATUS_OK;
        return status;
    }
    bool has_own_data = own.last_lsn > 0 && kinship != KIN_BEHIND;
    if (kinship != KIN_DIVERGED && has_own_data && replication->role.replicated && !replication->forced)
        return refuse(upstream, kinship, error);
    struct frame request = {.kind = FRAME_COPY};
    if (lacks_room)
        request = shortage_ask(&upstream->shortage, replication->server, own.last_lsn > 0 && !has_own_data);
    frame_append(&upstream->wire.out, &request);
    upstream->diverged = has_own_data;
    upstream->stage = UPSTREAM_COPYING;
    return STATUS_OK;
}

void joining_take_standing(struct upstream *upstream, struct standing standing)
{
    upstream->standing = standing;
    /* Before that, its LSNs are not ours. */
    if (upstream->stage == UPSTREAM_FOLLOWING)
        replication_confirm(upstream->replication, standing.confirmed_lsn, standing.strict);
}

void joining_take_blob(struct upstream *upstream, struct slice blob)
{
    struct replication *replication = upstream->replication;
    if (!upstream->copy) {
        struct store_figures figures;
        store_figures(engine_store(replication->server->engine), &figures);
        struct identity identity = {upstream->primary.store, figures.edition + 1,
                                    lineage_number(&upstream->primary.lineage)};
        upstream->copy = copy_create(replication->directory, identity, replication->wakeup);
        upstream->copy->set_aside = upstream->diverged;
        upstream->stage = UPSTREAM_COPYING;
        log_notice("Taking a full copy from the primary");
    }
    copy_add(upstream->copy, blob);
}

enum status joining_work(struct upstream *upstream, struct error *error)
{
    struct replication *replication = upstream->replication;
    struct copy *copy = upstream->copy;
    enum status status = copy_work(copy, error);
    if (status != STATUS_OK || !copy->whole || loop_is_in_store(replication->server->loop))
        return status;
    struct role role = replication->role;
    adopt_lineage(upstream, &role);
    role.confirmed_lsn = upstream->standing.strict ? upstream->standing.confirmed_lsn : UINT64_MAX;
    role_encode(&role, &copy->note);
    upstream->stage = UPSTREAM_LOADING;
    server_replace_store(replication->server, copy_replacement(copy));
    return STATUS_OK;
}

void joining_drop_data(struct upstream *upstream)
{
    struct replication *replication = upstream->replication;
    if (loop_is_in_store(replication->server->loop))
        return;
    log_warning("The disk has room for the primary's data only in the place of this replica's, all of which "
                "the primary has. It is dropped now, and no data is served until the copy has come");
    struct store_figures figures;
    store_figures(engine_store(replication->server->engine), &figures);
    struct identity identity = {.edition = figures.edition + 1, .timeline = 1};
    random_from_system(&identity.id, sizeof identity.id);
    struct copy *copy = upstream->copy = copy_create(replication->directory, identity, replication->wakeup);
    struct role role = {replication->role.primary, replication->role.configured, UINT64_MAX,
                        .replicated = true};
    role_encode(&role, &copy->note);
    copy->is_empty = true;
    upstream->shortage = (struct shortage){0};
    upstream->stage = UPSTREAM_LOADING;
    server_replace_store(replication->server, copy_replacement(copy));
}

static void announce_set_aside(const struct upstream *upstream, uint64_t edition)
{
    const char *directory = upstream->replication->directory;
    struct name name = edition_aside_name(edition);
    log_warning("The writes after LSN %" PRIu64
                " are not on the primary. They are set aside, with the store as "
                "it was, in %s/%s: see `venn-inspect log %s/%s`, and remove it when it is no longer needed",
                upstream->shared_lsn, directory, name.text, directory, name.text);
}

enum status joining_conclude(struct upstream *upstream, struct error *error)
{
    struct copy *copy = upstream->copy;
    struct engine *engine = upstream->replication->server->engine;
    struct store_figures figures;
    store_figures(engine_store(engine), &figures);
    bool in_force = figures.edition == copy->edition.identity.edition;
    if (in_force && copy->set_aside)
        announce_set_aside(upstream, figures.edition - 1);
    enum status status = STATUS_OK;
    bool is_empty = copy->is_empty;
    if (!in_force && !is_empty && copy->errand.status == STATUS_NO_SPACE)
        shortage_note_failed_copy(&upstream->shortage, STATUS_NO_SPACE);
    if (!in_force)
        status = error_set(error, STATUS_IO, "its copy cannot be put in force: %s", copy->errand.error.text);
    copy_destroy(copy);
    upstream->copy = NULL;
    if (is_empty) {
        upstream->stage = UPSTREAM_IDLE;
        upstream->retry_at_ns = 0;
    }
    if (status != STATUS_OK || is_empty)
        return status;
    log_notice("Loaded the primary's copy, up to LSN %" PRIu64, engine_last_lsn(engine));
    begin_following(upstream);
    engine_set_confirmed_lsn(engine, upstream->standing.confirmed_lsn);
    joining_take_standing(upstream, upstream->standing);
    return STATUS_OK;
}
