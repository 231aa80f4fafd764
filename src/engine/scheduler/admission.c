/* Whether a write may go ahead now. */
#include "engine/engine_internal.h"
#include "storage/store.h"

bool engine_write_must_wait(struct engine *engine, size_t size, bool only_removes)
{
    return store_log_is_behind(engine->store) || store_snapshot_is_behind(engine->store) ||
           disk_budget_must_wait(engine, size, only_removes ? WRITE_REMOVES : WRITE_ADDS);
}

bool engine_disk_is_behind(const struct engine *engine)
{
    return store_log_is_behind(engine->store) || store_snapshot_is_behind(engine->store) ||
           engine->budget.has_waiters;
}
