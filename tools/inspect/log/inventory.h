/* What a source keeps on disk: its snapshots and the files of its log. Reading them checks their checksums.
 */
#pragma once

#include "tools/common/source/tool_source.h"

struct snapshot_facts {
    uint64_t point; /* of a backup, or 0 */
    const struct snapshot *snapshot;
    uint64_t stored_bytes;
    uint64_t raw_bytes;
    uint64_t new_bytes; /* stored, and not shared with the snapshot before */
};

struct segment_facts {
    uint64_t point;
    uint64_t number;
    struct name name;
    struct moment first;
    struct moment last;
    uint64_t stored_bytes;
    uint64_t raw_bytes;
};

/* Oldest first. It points into the source. All zeros is an empty one, as an RDB file has. */
struct inventory {
    struct snapshot_facts *snapshots;
    size_t snapshot_count;
    size_t snapshot_capacity;
    struct segment_facts *segments;
    size_t segment_count;
    size_t segment_capacity;
};

/* Free the inventory even after a failure. */
MUST_USE enum status inventory_take(struct inventory *inventory, struct tool_source *source,
                                    struct error *error);
void inventory_free(struct inventory *inventory);

/* "directory", "backup" or "rdb". */
const char *tool_source_kind_name(const struct tool_source *source);
