/* Which history a log belongs to. A server begins a timeline whenever it begins to take writes, at a start
 * or a promotion, so two logs with a record of the same LSN and timeline are equal up to there. No I/O. */
#pragma once

#include "base/bytes.h"
#include "storage/common/consumer.h"

enum {
    TIMELINE_LIMIT = 80 /* older ones are forgotten */
};

struct timeline {
    uint64_t id;        /* random */
    uint64_t after_lsn; /* its records follow this one */
    uint32_t number;    /* from 1, and one higher after each promotion */
};

/* Oldest first. A replica holds its primary's, so the last ones may begin past the end of its log. */
struct timeline_history {
    struct timeline timelines[TIMELINE_LIMIT];
    size_t count;
};

void timeline_history_begin(struct timeline_history *timeline_history, uint64_t id, uint64_t last_lsn,
                            bool promoted);
uint32_t timeline_history_number(const struct timeline_history *timeline_history);

void timeline_history_append(struct buffer *out, const struct timeline_history *timeline_history);
MUST_USE bool timeline_history_read(struct reader *reader, struct timeline_history *timeline_history);

struct log_identity {
    struct store_id store;
    uint64_t last_lsn;
    struct timeline_history timeline_history;
};

enum log_relation {
    LOG_BEHIND,      /* the replica's log is a prefix of the primary's */
    LOG_DIVERGED,    /* a promotion has parted them */
    LOG_ROLLED_BACK, /* the primary lacks records that it once shipped, and no promotion explains that */
    LOG_STRANGER,    /* they are different stores */
};

/* Also gives the last LSN that both are known to share. */
enum log_relation timeline_history_compare(const struct log_identity *replica,
                                           const struct log_identity *primary, uint64_t *shared_lsn);
