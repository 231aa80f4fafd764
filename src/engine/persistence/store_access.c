#include "engine/persistence/store_access.h"

#include "engine/engine_internal.h"

void engine_store_stats(struct engine *engine, struct store_stats *stats)
{
    store_stats(engine->store, stats);
}

struct store_space engine_store_space(struct engine *engine, bool measure)
{
    if (measure)
        store_measure_space(engine->store);
    return store_space(engine->store);
}

uint64_t engine_synced_lsn(const struct engine *engine)
{
    return store_durable_lsn(engine->store);
}

uint64_t engine_confirmed_lsn(const struct engine *engine)
{
    return engine->confirmed_lsn;
}

enum status engine_sync(struct engine *engine, struct error *error)
{
    return store_sync(engine->store, error);
}

bool engine_write_is_quick(const struct engine *engine)
{
    return store_write_is_quick(engine->store);
}

uint64_t engine_flush_quietly(struct engine *engine)
{
    return store_flush_quietly(engine->store);
}

void engine_write_log(struct engine *engine, uint64_t lsn)
{
    store_write_log(engine->store, lsn);
}

struct log_tail *engine_log_tail(struct engine *engine)
{
    return store_log_tail(engine->store);
}

enum status engine_first_role(const struct engine *engine, struct role *role, struct error *error)
{
    return role_decode(store_first_note(engine->store), role, error);
}

void engine_set_role(struct engine *engine, const struct role *role)
{
    struct buffer note = {0};
    role_encode(role, &note);
    store_set_note(engine->store, buffer_slice(&note), timeline_history_number(&role->timeline_history));
    buffer_free(&note);
}
