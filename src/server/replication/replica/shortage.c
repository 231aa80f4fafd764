#include "server/replication/replica/shortage.h"

#include "engine/persistence/store_access.h"
#include "engine/replica/replication.h"

/* For the files of a store beside its snapshot. */
#define STORE_OVERHEAD MIB

enum {
    /* A copy leaves this share of the disk free, for the snapshots after it. */
    SPARE_DISK_DIVISOR = 8,
    /* And of memory, or the next records would not fit either. */
    SPARE_MEMORY_DIVISOR = 4,
};

enum status shortage_check_memory(struct server *server, size_t record_size, struct error *error)
{
    /* It takes as much again once it is applied. */
    if (memory_guard_room(server, MEMORY_FOR_REPLICATION) < 2 * (int64_t)record_size)
        return error_set(error, STATUS_TOO_BIG, "this server has no memory for more of its data");
    return STATUS_OK;
}

bool shortage_lasts(struct shortage *shortage, struct server *server)
{
    struct error ignored;
    if (shortage->record_size > 0 &&
        shortage_check_memory(server, shortage->record_size, &ignored) == STATUS_OK &&
        engine_has_room_for(server->engine, shortage->record_size))
        shortage->record_size = 0;
    if (shortage->copy_failed) {
        uint64_t free_size = engine_store_space(server->engine, true).available;
        if (shortage->free_size == 0)
            shortage->free_size = free_size + 1;
        /* Once the disk has gained space, a plain copy gets its chance again. */
        shortage->copy_failed = free_size < shortage->free_size + shortage->free_size / SPARE_DISK_DIVISOR;
    }
    shortage->has_asked = false;
    return shortage->record_size > 0 || shortage->copy_failed;
}

struct stream_frame shortage_ask(struct shortage *shortage, struct server *server, bool is_prefix)
{
    struct store_stats stats;
    engine_store_stats(server->engine, &stats);
    struct store_space space = engine_store_space(server->engine, true);
    uint64_t disk_size = space.available + (is_prefix ? space.snapshot + stats.log_size : 0);
    disk_size -= MIN(disk_size, STORE_OVERHEAD + disk_size / SPARE_DISK_DIVISOR);
    uint64_t memory_size = memory_guard_capacity(server);
    if (shortage->record_size > 0)
        memory_size -= memory_size / SPARE_MEMORY_DIVISOR;
    shortage->has_asked = true;
    shortage->may_drop = is_prefix;
    return (struct stream_frame){FRAME_COPY_WITHIN, .capacity = {disk_size, memory_size}};
}

void shortage_note_failed_copy(struct shortage *shortage, enum status status)
{
    shortage->must_drop = status == STATUS_NO_SPACE && shortage->has_asked && shortage->may_drop;
    shortage->copy_failed = true;
    shortage->free_size = 0;
}
