#include "engine/persistence/conversion.h"

#include "base/features.h"
#include "base/log.h"
#include "engine/engine_internal.h"
#include "engine/persistence/stuck_store.h"
#include "engine/replica/role.h"
#include "storage/store.h"

#include <inttypes.h>

enum status conversion_check_room(void *context, uint64_t room, struct error *error)
{
    struct engine *engine = context;
    engine->lacked_room = engine->was_converted ? stuck_store_lacked_room(engine, room) : 0;
    if (!engine->lacked_room)
        return STATUS_OK;
    return error_set(error, STATUS_NO_SPACE,
                     "converting it needs %" PRIu64 " MiB of free space, and its disk has %" PRIu64 " MiB",
                     howmany(engine->lacked_room, MIB), room / MIB);
}

static bool is_of_replica(const struct store *store)
{
    struct role role;
    struct error ignored;
    return role_decode(store_first_note(store), &role, &ignored) == STATUS_OK && role.primary.host[0];
}

static enum status take_first_snapshot(struct engine *engine, struct error *error)
{
    /* A replica's time must not pass that of the records which it is yet to get. */
    store_set_following(engine->store, is_of_replica(engine->store));
    enum status status = snapshots_take(engine, "storing the converted data", error);
    store_set_following(engine->store, false);
    return status;
}

enum status conversion_finish(struct engine *engine, const char *directory, struct error *error)
{
    if (store_features(engine->store) & FEATURE_FORMAT_2) {
        /* After a rewind or damage, an old snapshot can be in force again. */
        if (engine->was_converted)
            engine_request_snapshot(engine);
        return STATUS_OK;
    }
    enum status status = engine->was_converted ? take_first_snapshot(engine, error) : STATUS_OK;
    if (status == STATUS_OK)
        status = store_add_features(engine->store, FEATURE_FORMAT_2, error);
    if (status != STATUS_OK)
        return error_wrap(error, status,
                          "the store of Venn 0.1.0 in %s still has all its data, but could not be converted",
                          directory);
    log_notice("Converted the store in %s to format 2. Venn 0.1.0 can no longer open it", directory);
    return STATUS_OK;
}
