#include "tools/inspect/log/past_data.h"

#include "base/memory.h"
#include "engine/replica/role.h"

#include <inttypes.h>

static enum status describe_log(struct slice note, const struct tail_header *tail, struct log_identity *log,
                                struct error *error)
{
    struct role role;
    enum status status = role_decode(note, &role, error);
    *log = (struct log_identity){tail->identity.id, tail->shared_lsn, role.timeline_history};
    return status;
}

static enum status refuse_other_history(const struct tool_source *base, const struct tail_header *tail,
                                        struct error *error)
{
    return error_set(error, STATUS_NOT_FOUND, "%s had other writes up to LSN %" PRIu64, base->path,
                     tail->shared_lsn);
}

static enum status compare_timelines(const struct tool_source *base, const struct tail_header *tail,
                                     struct error *error)
{
    const struct control *control = &base->directory.control;
    struct log_identity ours, theirs;
    uint64_t shared_lsn;
    enum status status = describe_log(slice_of(tail->note, tail->note_size), tail, &ours, error);
    if (status == STATUS_OK)
        status = describe_log(slice_of(control->note, control->note_size), tail, &theirs, error);
    if (status != STATUS_OK)
        return status;
    timeline_history_compare(&ours, &theirs, &shared_lsn);
    return shared_lsn == tail->shared_lsn ? STATUS_OK : refuse_other_history(base, tail, error);
}

/* A backup does not know its timelines, so the last shared record has to tell, if both have it. */
static enum status compare_records(const struct tool_source *base, const struct history_range *range,
                                   const struct tail_header *tail, struct error *error)
{
    if (tail->shared_checksum == 0 || history_range_first(range).lsn == tail->shared_lsn)
        return STATUS_OK;
    struct history_range_reader reader;
    struct log_record record = {0};
    enum status status = history_range_reader_open(
        &reader, range, snapshot_at(range->snapshots, (struct moment){tail->shared_lsn - 1, INT64_MAX}),
        error);
    while (status == STATUS_OK && record.lsn < tail->shared_lsn)
        status = history_range_reader_next(&reader, &record, error);
    if (status == STATUS_OK && tail_record_checksum(&record) != tail->shared_checksum)
        status = refuse_other_history(base, tail, error);
    history_range_reader_close(&reader);
    return status;
}

/* The newest that holds that LSN of that store, or NULL. */
static const struct history_range *find_range(const struct tool_source *base, const struct tail_header *tail)
{
    for (size_t i = base->range_count; i-- > 0;) {
        const struct history_range *range = &base->ranges[i];
        if (store_id_equal(range->identity.id, tail->identity.id) &&
            history_range_first(range).lsn <= tail->shared_lsn &&
            (range->source || tail->shared_lsn <= range->last.lsn))
            return range;
    }
    return NULL;
}

static enum status load_shared(struct tool_source *base, const struct tail_header *tail,
                               struct loaded *loaded, struct error *error)
{
    const struct history_range *range = find_range(base, tail);
    if (!range)
        return error_set(error, STATUS_NOT_FOUND, "%s does not have that data", base->path);
    enum status status =
        range->source ? compare_timelines(base, tail, error) : compare_records(base, range, tail, error);
    struct source_choice choice = {{tail->shared_lsn, INT64_MAX},
                                   .point = range->point ? range->point->number : 0};
    return status == STATUS_OK ? tool_source_load(base, choice, loaded, error) : status;
}

static enum status load_base(const struct tool_source *source, struct loaded *loaded, struct error *error)
{
    const struct tail_header *tail = &source->tail.header;
    char *above = folder_path(&source->tail.folder, "..");
    struct tool_source base;
    enum status status = tool_source_open(&base, source->base_path ? source->base_path : above, error);
    if (status == STATUS_OK)
        status = load_shared(&base, tail, loaded, error);
    tool_source_close(&base);
    memory_free(above);
    if (status == STATUS_OK)
        return status;
    return error_wrap(
        error, status, "the writes in %s need the data as it was after LSN %" PRIu64 "%s", source->path,
        tail->shared_lsn,
        source->base_path ? "" : ", for which --base can name another server's directory or a backup");
}

enum status past_data_load(struct tool_source *source, struct source_choice choice, struct loaded *loaded,
                           struct error *error)
{
    if (source->kind != TOOL_SOURCE_TAIL)
        return tool_source_load(source, choice, loaded, error);
    enum status status = load_base(source, loaded, error);
    if (status != STATUS_OK)
        return status;
    struct store_consumer consumer = engine_consumer(loaded->engine);
    struct replay replay = {.snapshot = source->ranges->snapshots->items};
    /* The engine would show its progress on the base, which is closed. */
    consumer.progress = NULL;
    status = history_range_replay_log(source->ranges, choice.until, &consumer, &replay, error);
    loaded->reached = replay.reached;
    if (status != STATUS_OK)
        engine_destroy(loaded->engine);
    return status;
}
