/* Which snapshots to keep, so that any moment of the last while can be restored. No disk I/O. */
#pragma once

#include "storage/common/settings.h"
#include "storage/log/log_space.h"
#include "storage/snapshot/lmdb_index.h"

struct history_stats {
    uint64_t snapshot_count;
    uint64_t lsn; /* of the oldest */
    int64_t time_us;
    uint64_t size;  /* what dropping all but the newest would free */
    int64_t due_us; /* when the oldest is no longer needed */
};

/* Why history reaches less far back than its setting asks. */
enum history_limit {
    HISTORY_UNLIMITED,
    HISTORY_LIMITED_BY_SIZE,
    HISTORY_LIMITED_BY_DISK,
};

/* Both drop snapshots from the list, never the last. */

/* Those whose log is gone. */
void history_drop_unreachable(struct snapshot_list *list, struct log_space *space);
/* What stays takes no more than the slack that it leaves on the disk, and nothing if `pressed`. Returns what
 * made it drop one that the settings' time would have kept. */
enum history_limit history_choose(struct snapshot_list *list, const struct store_settings *settings,
                                  int64_t now_us, bool pressed, const struct lmdb_index *index,
                                  struct log_space *space);

struct history_stats history_measure(const struct snapshot_list *list, const struct store_settings *settings,
                                     const struct lmdb_index *index, struct log_space *space);

/* Tells the operator when history falls short of its setting, when it has halved again, and when it has
 * recovered. `*told_ms` is the reach that was told last, and -1 while there is no shortfall. */
void history_report(const struct history_stats *stats, enum history_limit limit,
                    const struct store_settings *settings, int64_t now_us, int64_t *told_ms);
