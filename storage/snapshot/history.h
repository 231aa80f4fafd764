/* Which generations to keep, so that any moment of the last while can be restored. No disk I/O. */
#pragma once

#include "storage/log/log_space.h"
#include "storage/snapshot/lmdb_index.h"
#include "storage/store.h"

struct history_stats {
    uint64_t generations;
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

/* Both drop generations from the list, never the last. */

/* Those whose log is gone. */
void history_drop_unreachable(struct generations *list, struct log_space *space);
/* What stays takes no more than the slack that it leaves on the disk, and nothing if `pressed`. Returns what
 * made it drop one that the settings' time would have kept. */
enum history_limit history_choose(struct generations *list, const struct store_settings *settings,
                                  int64_t now_us, bool pressed, const struct lmdb_index *lmdb_index,
                                  struct log_space *space);

struct history_stats history_measure(const struct generations *list, const struct store_settings *settings,
                                     const struct lmdb_index *lmdb_index, struct log_space *space);

/* Tells the server's log when history falls short of its setting, when it has halved again, and when it has
 * recovered. `*told_ms` is the reach that was told last, and -1 while there is no shortfall. */
void history_report(const struct history_stats *stats, enum history_limit limit,
                    const struct store_settings *settings, int64_t now_us, int64_t *told_ms);
