/* INFO's sections about the data. Redis's "rdb" fields describe snapshots, and its "aof" fields the log. */
#include "server/info/info.h"

#include <inttypes.h>

static void info_loading(struct info *info)
{
    uint64_t done = info->server->load_progress.done, total = info->server->load_progress.total;
    info_put_number(info, "loading", info->server->engine == NULL);
    if (!info->server->engine)
        info_put_text(info, "loading_loaded_perc", "%.2f", 100.0 * (double)done / (double)MAX(total, 1));
}

static bool disk_is_full(const struct info *info)
{
    return info->store.disk_full || info->engine.disk_full;
}

void info_persistence(struct info *info)
{
    const struct engine_stats *engine = &info->engine;
    info_loading(info);
    info_put_number(info, "rdb_changes_since_last_save", engine->records_since_snapshot);
    info_put_number(info, "rdb_bgsave_in_progress", engine->snapshot_running);
    info_put_number(info, "rdb_last_save_time", (uint64_t)stats_last_save_s(info->server));
    info_put_text(info, "rdb_last_bgsave_status", engine->snapshot_error ? "err" : "ok");
    info_put_text(info, "rdb_last_bgsave_time_sec", "%" PRId64,
                  engine->snapshots_ended ? engine->snapshot_duration_ms / MS_PER_SECOND : -1);
    info_put_number(info, "rdb_saves", engine->snapshots_ended);
    info_put_number(info, "aof_enabled", 1);
    info_put_number(info, "aof_rewrite_in_progress", 0);
    info_put_number(info, "aof_rewrite_scheduled", 0);
    info_put_text(info, "aof_last_write_status", disk_is_full(info) ? "err" : "ok");
    info_put_number(info, "aof_current_size", info->store.log_size);
}

void info_storage(struct info *info)
{
    struct engine *engine = info->server->engine;
    const struct store_stats *store = &info->store;
    if (!engine)
        return;
    info_put_number(info, "timeline", store->timeline);
    info_put_number(info, "disk_full", disk_is_full(info));
    info_put_number(info, "disk_free_bytes", info->engine.disk_free_size);
    info_put_number(info, "disk_kept_bytes", info->engine.disk_kept_size);
    info_put_number(info, "disk_waits", info->engine.disk_waits);
    info_put_number(info, "log_last_lsn", engine_last_lsn(engine));
    info_put_number(info, "log_durable_lsn", engine_synced_lsn(engine));
    info_put_number(info, "log_segments", store->segments);
    info_put_number(info, "log_disk_bytes", store->log_size);
    info_put_number(info, "log_raw_bytes", store->log_raw_bytes);
    info_put_number(info, "log_written_bytes", store->log_written_bytes);
    info_put_number(info, "log_replay_ms", info->engine.replay_ms);
    info_put_number(info, "sync_count", store->syncs);
    info_put_number(info, "sync_last_usec", store->sync_last_us);
    info_put_number(info, "sync_mean_usec", store->sync_total_us / MAX(store->syncs, 1));
    info_put_number(info, "sync_max_usec", store->sync_max_us);
    info_put_number(info, "snapshot_lsn", store->snapshot_lsn);
    info_put_number(info, "snapshot_bytes", store->snapshot_size);
    info_put_number(info, "snapshot_last_written_bytes", store->snapshot_written_bytes);
    info_put_number(info, "snapshot_last_duration_ms", (uint64_t)info->engine.snapshot_duration_ms);
    info_put_number(info, "snapshot_generations", store->snapshot_count);
    if (info->engine.snapshot_error)
        info_put_text(info, "snapshot_last_error", "%s", info->engine.snapshot_error);
    info_put_number(info, "history_first_lsn", store->history_lsn);
    info_put_text(info, "history_first_time", "%" PRId64, store->history_time_us / US_PER_SECOND);
    info_put_number(info, "history_bytes", store->history_size);
}

void info_keyspace(struct info *info)
{
    for (unsigned i = 0; i < DATABASE_COUNT; i++)
        if (info->engine.databases[i].keys)
            buffer_printf(&info->text, "db%u:keys=%" PRIu64 ",expires=%" PRIu64 ",avg_ttl=%" PRId64 "\r\n", i,
                          info->engine.databases[i].keys, info->engine.databases[i].keys_with_deadline,
                          MAX(info->engine.databases[i].mean_deadline_ms - server_wall_ms(info->server), 0));
}
