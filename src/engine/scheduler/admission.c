/* Whether a write may go ahead now. */
#include "engine/engine_internal.h"
#include "storage/store.h"

bool engine_write_must_wait(struct engine *engine, size_t size, bool only_removes)
{
    struct store *store = engine->store;
    enum write_kind kind = only_removes ? WRITE_REMOVES : WRITE_ADDS;
    if (store_log_is_behind(store) || store_snapshot_is_behind(store) ||
        disk_budget_must_wait(engine, size, kind))
        return true;
    /* The disk is looked at once more before a refusal, and the log grows for any other write that needs it.
     */
    return disk_budget_would_refuse(engine, size, kind) ? !store_space_is_fresh(store)
                                                        : store_reserve_must_wait(store, size, only_removes);
}

bool engine_disk_is_behind(const struct engine *engine)
{
    return store_log_is_behind(engine->store) || store_snapshot_is_behind(engine->store) ||
           engine->budget.has_waiters || store_is_asking_for_space(engine->store);
}
