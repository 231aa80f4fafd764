#include "server/replication/own_log_internal.h"

#include "engine/persistence/store_access.h"
#include "engine/replica/replication.h"

void own_log_describe(const struct replication *replication, struct log_identity *identity)
{
    struct engine *engine = replication->server->engine;
    struct store_stats stats;
    engine_store_stats(engine, &stats);
    *identity =
        (struct log_identity){stats.id, engine_received_lsn(engine), replication->role.timeline_history};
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
    engine_set_role(replication->server->engine, &replication->role);
}

enum status own_log_save_role(struct replication *replication, struct error *error)
{
    note_role(replication);
    return engine_sync(replication->server->engine, error);
}

void own_log_remember(struct replication *replication)
{
    if (replication->role.confirmed_lsn != lsn_to_remember(replication))
        note_role(replication);
}
