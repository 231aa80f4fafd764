#include "engine/scheduler/admission.h"

#include "engine/engine_internal.h"
#include "storage/store.h"

NOT_INLINED static bool must_wait_for_space(struct engine *engine, size_t size, bool only_removes)
{
    struct store *store = engine->store;
    enum write_kind kind = only_removes ? WRITE_REMOVES : WRITE_ADDS;
    if (disk_budget_must_wait(engine, size, kind))
        return true;
    if (disk_budget_would_refuse(engine, size, kind) && engine_hurry_collector(engine) &&
        disk_budget_must_wait(engine, size, kind))
        return true;
    /* The disk is looked at once more before a refusal, and the log grows for any other write that needs it.
     */
    return disk_budget_would_refuse(engine, size, kind) ? !store_space_is_fresh(store)
                                                        : store_reserve_must_wait(store, size, only_removes);
}

inline bool admission_must_wait(struct engine *engine, const struct cost *cost)
{
    struct store *store = engine->store;
    bool only_removes = cost->intent == INTENT_REMOVE;
    if (store_log_is_behind(store) || store_snapshot_is_behind(store))
        return true;
    return disk_budget_is_plainly_safe(engine, cost->log_size)
               ? store_reserve_must_wait(store, cost->log_size, only_removes)
               : must_wait_for_space(engine, cost->log_size, only_removes);
}

bool admission_is_behind(const struct engine *engine)
{
    return store_log_is_behind(engine->store) || store_snapshot_is_behind(engine->store) ||
           engine->budget.has_waiters || store_is_asking_for_space(engine->store);
}

void engine_set_host(struct engine *engine, struct engine_host host)
{
    engine->host = host;
}

inline bool transaction_admit(struct transaction *transaction, const struct cost *cost,
                              struct refusal *refusal)
{
    const struct engine_host *host = &transaction->engine->host;
    refusal->text = host->refuse_write ? host->refuse_write(host->context, cost) : NULL;
    if (!refusal->text && cost->intent == INTENT_ADD &&
        dictionary_is_full(transaction->engine->space.dictionary))
        refusal->text = "OOM the sets of one server can hold 4,000,000,000 different strings, and they do.";
    if (refusal->text)
        return false;
    transaction->internal->was_admitted = true;
    refusal->status = transaction_reserve(transaction, cost->log_size, cost->intent == INTENT_REMOVE);
    return refusal->status == STATUS_OK;
}
