#include "server/replication/state/own_log.h"

#include "base/log.h"
#include "engine/persistence/store_access.h"
#include "engine/replica/replication.h"

#include <stdlib.h>
#include <unistd.h>

void own_log_describe(const struct replication *replication, struct log_identity *identity)
{
    struct engine *engine = replication->server->engine;
    struct store_stats stats;
    engine_store_stats(engine, &stats);
    *identity =
        (struct log_identity){stats.id, engine_received_lsn(engine), replication->role.timeline_history};
}

void own_log_greet(const struct replication *replication, struct greeting *greeting)
{
    const struct role *role = &replication->role;
    struct store_stats stats;
    engine_store_stats(replication->server->engine, &stats);
    *greeting = (struct greeting){.features = stats.features,
                                  .member_id = role->member_id,
                                  .serves = replication->serves,
                                  .fences = replication->promotion.stage == PROMOTION_FENCING,
                                  .is_held = replication->is_held,
                                  .promise = role->promise,
                                  .primary = role->primary,
                                  .group = role->group};
    own_log_describe(replication, &greeting->log);
}

void own_log_configure(struct replication *replication)
{
    const struct settings *settings = &replication->server->settings;
    struct engine_settings engine = settings->engine;
    engine.sync_every_second &=
        replication->serves && settings->sync_replicas <= 0 && !group_has_replicas(&replication->role.group);
    engine_configure(replication->server->engine, &engine);
}

void own_log_confirm(struct replication *replication, uint64_t lsn, bool strict)
{
    struct engine *engine = replication->server->engine;
    replication->strict = strict;
    replication->confirmed_lsn = MAX(lsn, engine_durable_lsn(engine));
    engine_set_confirmed_lsn(engine, replication->confirmed_lsn);
}

static uint64_t lsn_to_remember(const struct replication *replication)
{
    return replication->strict ? engine_durable_lsn(replication->server->engine) : UINT64_MAX;
}

static void note_role(struct replication *replication)
{
    replication->role.confirmed_lsn = lsn_to_remember(replication);
    replication->role.configured = replication->setting_digest;
    engine_set_role(replication->server->engine, &replication->role);
}

void own_log_require(enum status status, const struct error *error)
{
    if (status == STATUS_OK)
        return;
    log_warning("Stopping at once, as the store has failed: %s", error->text);
    _exit(EXIT_FAILURE);
}

void own_log_save_role(struct replication *replication)
{
    struct error error;
    note_role(replication);
    own_log_require(engine_sync(replication->server->engine, &error), &error);
    replication->peers.has_news = true;
}

void own_log_remember(struct replication *replication)
{
    if (replication->role.confirmed_lsn != lsn_to_remember(replication))
        note_role(replication);
}

void own_log_find_set_aside(struct replication *replication)
{
    struct folder folder = folder_at(replication->disk, replication->directory);
    struct set_aside found;
    struct error ignored;
    if (set_aside_list(&folder, &found, &ignored) == STATUS_OK)
        replication->set_aside = found;
}

void own_log_take_group(struct replication *replication, struct role *role, const struct greeting *greeting,
                        const struct endpoint *address)
{
    const struct group *group = &greeting->group;
    if (group->id != role->group.id) {
        /* It may now lose writes that its former group counts on, so it must never vote there again. */
        role->member_id = replication_new_id(replication);
        role->promise = (struct promise){0};
        role->group = *group;
    } else if (group_is_newer(group, &role->group)) {
        role->group = *group;
    }
    if (role->group.timeline > role->promise.timeline)
        role->promise = (struct promise){.timeline = role->group.timeline};
    if (group_find(&role->group, greeting->member_id))
        group_set_address(&role->group, greeting->member_id, address);
}
