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
    uint32_t number;    /* from 1, and higher after each promotion */
};

/* Oldest first. A replica holds its primary's, so the last ones may begin past the end of its log. */
struct timeline_history {
    struct timeline timelines[TIMELINE_LIMIT];
    size_t count;
};

/* Its number is `raise` above the last one's: by nothing at a start, and by at least 1 at a promotion. */
void timeline_history_begin(struct timeline_history *timeline_history, uint64_t id, uint64_t last_lsn,
                            uint32_t raise);
uint32_t timeline_history_number(const struct timeline_history *timeline_history);
/* The LSN after which the timelines of that number begin, as far as they are remembered. */
uint64_t timeline_history_promoted_lsn(const struct timeline_history *timeline_history);
void timeline_history_forget_oldest(struct timeline_history *timeline_history);

void timeline_history_append(struct buffer *out, const struct timeline_history *timeline_history);
MUST_USE bool timeline_history_read(struct reader *reader, struct timeline_history *timeline_history);

struct log_identity {
    struct store_id store;
    uint64_t last_lsn;
    struct timeline_history timeline_history;
};

/* Of two logs of one group: whether the first has reached a later promotion, or more records after the same
 * one. The log that is ahead of a majority's holds every write that was acknowledged. */
bool log_is_ahead(const struct log_identity *log, const struct log_identity *other);

enum log_relation {
    LOG_BEHIND,      /* the replica's log is a prefix of the primary's */
    LOG_DIVERGED,    /* a promotion has parted them */
    LOG_ROLLED_BACK, /* the primary lacks records that it once shipped, and no promotion explains that */
    LOG_STRANGER,    /* they are different stores */
};

/* Also gives the last LSN that both are known to share. */
enum log_relation timeline_history_compare(const struct log_identity *replica,
                                           const struct log_identity *primary, uint64_t *shared_lsn);
