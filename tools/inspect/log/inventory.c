#include "tools/inspect/log/inventory.h"

#include "base/memory.h"

#include <stdlib.h>

struct chunk_size {
    uint64_t id;
    uint64_t stored_bytes;
    uint64_t raw_bytes;
};

struct stocktaking {
    struct inventory *inventory;
    struct progress *progress;
    struct buffer blob;
    /* Of the snapshot before, so that a shared chunk is read once. */
    struct chunk_size *known;
    size_t known_count;
};

static uint64_t point_of(const struct history_range *range)
{
    return range->point ? range->point->number : 0;
}

static enum status measure_chunk(struct stocktaking *stock, const struct history_range *range,
                                 struct chunk_size *chunk, struct snapshot_facts *facts, struct error *error)
{
    const struct chunk_size *known =
        stock->known_count ? bsearch(chunk, stock->known, stock->known_count, sizeof *chunk, chunk_id_compare)
                           : NULL;
    if (known) {
        *chunk = *known;
    } else {
        struct blob blob;
        struct blob_source blobs = history_range_blob_source(range);
        enum status status =
            blobs.read(blobs.context, (struct blob_key){BLOB_CHUNK, chunk->id}, &stock->blob, &blob, error);
        if (status != STATUS_OK)
            return status;
        *chunk = (struct chunk_size){chunk->id, blob.whole.size, blob.raw_size};
        facts->new_bytes += chunk->stored_bytes;
    }
    facts->stored_bytes += chunk->stored_bytes;
    facts->raw_bytes += chunk->raw_bytes;
    return STATUS_OK;
}

static enum status add_snapshot(struct stocktaking *stock, const struct history_range *range,
                                const struct snapshot *snapshot, struct error *error)
{
    struct inventory *inventory = stock->inventory;
    struct snapshot_facts facts = {point_of(range), .snapshot = snapshot};
    struct chunk_size *chunks = memory_zeroed(snapshot->chunk_count + 1, sizeof *chunks);
    enum status status = STATUS_OK;
    for (size_t i = 0; i < snapshot->chunk_count && status == STATUS_OK; i++) {
        chunks[i].id = snapshot->chunks[i].id;
        status = measure_chunk(stock, range, &chunks[i], &facts, error);
        progress_report(stock->progress, "measuring snapshots", i, snapshot->chunk_count);
    }
    memory_free(stock->known);
    stock->known = chunks;
    stock->known_count = snapshot->chunk_count;
    inventory->snapshots = memory_grow(inventory->snapshots, &inventory->snapshot_capacity,
                                       inventory->snapshot_count + 1, sizeof facts);
    inventory->snapshots[inventory->snapshot_count++] = facts;
    return status;
}

static void add_batch(struct inventory *inventory, const struct history_range *range,
                      const struct batch *batch)
{
    uint64_t number = batch->place.segment;
    size_t count = inventory->segment_count;
    if (count == 0 || inventory->segments[count - 1].number != number ||
        inventory->segments[count - 1].point != point_of(range)) {
        inventory->segments = memory_grow(inventory->segments, &inventory->segment_capacity, count + 1,
                                          sizeof *inventory->segments);
        inventory->segments[inventory->segment_count++] = (struct segment_facts){
            point_of(range), number,
            range->point ? name_of_pack(number) : name_of_segment(range->identity.file_set, number),
            .first = {batch->first_lsn, batch->time_us}};
    }
    struct segment_facts *segment = &inventory->segments[inventory->segment_count - 1];
    segment->last = (struct moment){MAX(batch_next_lsn(batch) - 1, segment->first.lsn), batch->time_us};
    segment->stored_bytes += BATCH_HEADER_SIZE + batch->stored.size;
    segment->raw_bytes += batch->raw_size;
}

static enum status add_segments(struct stocktaking *stock, const struct history_range *range,
                                struct error *error)
{
    struct history_range_reader reader;
    uint64_t first_lsn = history_range_first(range).lsn;
    enum status status = history_range_reader_open(&reader, range, range->snapshots->items, error);
    if (status == STATUS_OK) {
        for (struct batch batch;
             (status = history_range_reader_next_batch(&reader, &batch, error)) == STATUS_OK;) {
            add_batch(stock->inventory, range, &batch);
            progress_report(stock->progress, "measuring the log", batch.first_lsn - first_lsn,
                            MAX(range->last.lsn, batch.first_lsn) - first_lsn);
        }
        status = status == STATUS_NOT_FOUND ? STATUS_OK : status;
    }
    history_range_reader_close(&reader);
    return status;
}

enum status inventory_take(struct inventory *inventory, struct tool_source *source, struct error *error)
{
    struct stocktaking stock = {inventory, .progress = &source->progress};
    enum status status = STATUS_OK;
    *inventory = (struct inventory){0};
    for (size_t i = 0; i < source->range_count && status == STATUS_OK; i++) {
        const struct history_range *range = &source->ranges[i];
        if (i > 0 && range->point->line != range[-1].point->line)
            stock.known_count = 0;
        for (size_t j = 0; j < range->snapshots->count && status == STATUS_OK; j++)
            status = add_snapshot(&stock, range, &range->snapshots->items[j], error);
        if (status == STATUS_OK)
            status = add_segments(&stock, range, error);
    }
    progress_clear(stock.progress);
    memory_free(stock.known);
    buffer_free(&stock.blob);
    return status;
}

void inventory_free(struct inventory *inventory)
{
    memory_free(inventory->snapshots);
    memory_free(inventory->segments);
    *inventory = (struct inventory){0};
}

const char *tool_source_kind_name(const struct tool_source *source)
{
    static const char *const names[] = {
        [TOOL_SOURCE_DIRECTORY] = "directory", [TOOL_SOURCE_BACKUP] = "backup", [TOOL_SOURCE_RDB] = "rdb"};
    return source->redis.is_aof ? "aof" : names[source->kind];
}
