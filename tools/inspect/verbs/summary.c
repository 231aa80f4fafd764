/* `summary` and `verify`. */
#include "tools/inspect/keys/census.h"
#include "tools/inspect/log/changes.h"
#include "tools/inspect/log/inventory.h"
#include "tools/inspect/verbs/inquiry.h"

#include <dirent.h>
#include <sys/stat.h>

/* Of the file, or of the files directly in the directory. One that vanishes meanwhile counts for nothing. */
static uint64_t size_on_disk(const char *path)
{
    struct stat facts;
    DIR *directory = opendir(path);
    if (!directory)
        return stat(path, &facts) == 0 ? (uint64_t)facts.st_size : 0;
    uint64_t size = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (fstatat(dirfd(directory), entry->d_name, &facts, 0) == 0 && S_ISREG(facts.st_mode))
            size += (uint64_t)facts.st_size;
    closedir(directory);
    return size;
}

static void add_moment(struct rows *rows, const struct history_range *range, struct moment moment)
{
    if (range)
        rows_count(rows, moment.lsn);
    else
        rows_null(rows);
    rows_time(rows, moment.time_us);
}

static void add_identity(struct rows *rows, const struct history_range *range)
{
    if (!range) {
        rows_null(rows);
        rows_null(rows);
        return;
    }
    struct buffer id = {0};
    for (size_t i = 0; i < STORE_ID_SIZE; i++)
        buffer_printf(&id, "%02x", range->identity.id.bytes[i]);
    rows_bytes(rows, buffer_slice(&id));
    rows_count(rows, range->identity.timeline);
    buffer_free(&id);
}

static void show_source(struct inquiry *inquiry, const struct loaded *loaded, struct key_stats total)
{
    const struct tool_source *source = &inquiry->source;
    struct rows rows;
    rows_begin(&rows, &inquiry->sink,
               (struct rows_layout){COLUMNS("path", "kind", "store", "timeline", "first_lsn", "first_time",
                                            "lsn", "time", "keys", "members", "memory_bytes", "disk_bytes"),
                                    .section = "source", .upright = true});
    rows_bytes(&rows, slice_of_text(source->path));
    rows_word(&rows, tool_source_kind_name(source));
    add_identity(&rows, loaded->range);
    add_moment(&rows, loaded->range,
               loaded->range ? history_range_first(source->ranges) : (struct moment){0});
    add_moment(&rows, loaded->range, loaded->reached);
    rows_count(&rows, total.keys);
    rows_count(&rows, total.members);
    rows_size(&rows, total.bytes);
    rows_size(&rows, size_on_disk(source->path));
    rows_end(&rows);
}

static void add_sizes(struct rows *rows, uint64_t stored_bytes, uint64_t raw_bytes)
{
    rows_size(rows, stored_bytes);
    rows_size(rows, raw_bytes);
    rows_ratio(rows, raw_bytes, stored_bytes);
}

/* Only a backup has points, which are the first column. */
static uint32_t point_hidden(const struct inquiry *inquiry)
{
    return inquiry->source.kind != TOOL_SOURCE_BACKUP;
}

static void show_snapshots(struct inquiry *inquiry, const struct inventory *inventory)
{
    struct rows rows;
    rows_begin(&rows, &inquiry->sink,
               (struct rows_layout){COLUMNS("point", "generation", "lsn", "time", "chunks", "new_bytes",
                                            "stored_bytes", "raw_bytes", "compression"),
                                    point_hidden(inquiry), .section = "snapshots"});
    for (size_t i = 0; i < inventory->snapshot_count; i++) {
        const struct snapshot_facts *facts = &inventory->snapshots[i];
        rows_count(&rows, facts->point);
        rows_count(&rows, facts->snapshot->number);
        rows_count(&rows, facts->snapshot->lsn);
        rows_time(&rows, facts->snapshot->time_us);
        rows_count(&rows, facts->snapshot->chunk_count);
        rows_size(&rows, facts->new_bytes);
        add_sizes(&rows, facts->stored_bytes, facts->raw_bytes);
    }
    rows_end(&rows);
}

static void show_segments(struct inquiry *inquiry, const struct inventory *inventory)
{
    struct rows rows;
    rows_begin(&rows, &inquiry->sink,
               (struct rows_layout){COLUMNS("point", "file", "first_lsn", "last_lsn", "first_time",
                                            "last_time", "stored_bytes", "raw_bytes", "compression"),
                                    point_hidden(inquiry), .section = "segments"});
    for (size_t i = 0; i < inventory->segment_count; i++) {
        const struct segment_facts *segment = &inventory->segments[i];
        rows_count(&rows, segment->point);
        rows_word(&rows, segment->name.text);
        rows_count(&rows, segment->first.lsn);
        rows_count(&rows, segment->last.lsn);
        rows_time(&rows, segment->first.time_us);
        rows_time(&rows, segment->last.time_us);
        add_sizes(&rows, segment->stored_bytes, segment->raw_bytes);
    }
    rows_end(&rows);
}

enum status inspect_summary(struct inquiry *inquiry, struct error *error)
{
    struct loaded loaded;
    struct census census = {0};
    struct inventory inventory;
    enum status status = tool_source_load(&inquiry->source, inquiry->choice, &loaded, error);
    if (status != STATUS_OK)
        return status;
    catalog_walk(loaded.engine, &inquiry->filter, &inquiry->source.progress, census_add, &census);
    tool_source_leave_engine(loaded.engine);
    status = inventory_take(&inventory, &inquiry->source, error);
    if (status == STATUS_OK) {
        show_source(inquiry, &loaded, census.total);
        if (loaded.range) {
            show_snapshots(inquiry, &inventory);
            show_segments(inquiry, &inventory);
        }
        census_show_databases(&census, &inquiry->sink);
        census_show_encodings(&census, &inquiry->sink);
    }
    inventory_free(&inventory);
    return status;
}

static enum status count_change(void *count, const struct logged_change *logged, struct error *error)
{
    (void)logged;
    (void)error;
    ++*(uint64_t *)count;
    return STATUS_OK;
}

static void show_verdict(struct inquiry *inquiry, const struct loaded *loaded, uint64_t changes)
{
    struct census census = {0};
    struct rows rows;
    catalog_walk(loaded->engine, &inquiry->filter, &inquiry->source.progress, census_add, &census);
    rows_begin(&rows, &inquiry->sink,
               (struct rows_layout){COLUMNS("path", "result", "lsn", "time", "changes", "keys", "members"),
                                    .upright = true});
    rows_bytes(&rows, slice_of_text(inquiry->source.path));
    rows_word(&rows, "ok");
    add_moment(&rows, loaded->range, loaded->reached);
    rows_count(&rows, changes);
    rows_count(&rows, census.total.keys);
    rows_count(&rows, census.total.members);
    rows_end(&rows);
}

enum status inspect_verify(struct inquiry *inquiry, struct error *error)
{
    struct tool_source *source = &inquiry->source;
    struct loaded loaded;
    uint64_t changes = 0;
    /* Loading an RDB file checks all of it. */
    enum status status = source->kind == TOOL_SOURCE_RDB ? STATUS_OK : tool_source_verify(source, error);
    if (status == STATUS_OK)
        status = changes_visit(source, TOOL_SOURCE_LATEST, count_change, &changes, error);
    if (status == STATUS_OK)
        status = tool_source_load(source, inquiry->choice, &loaded, error);
    if (status != STATUS_OK)
        return status;
    progress_report(&source->progress, "checking structures", 0, 0);
    status = engine_check(loaded.engine, error);
    if (status == STATUS_OK)
        show_verdict(inquiry, &loaded, changes);
    tool_source_leave_engine(loaded.engine);
    return status == STATUS_OK ? status : error_wrap(error, status, "%s", source->path);
}
