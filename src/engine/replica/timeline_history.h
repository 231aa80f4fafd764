/* Which history a log belongs to. A server begins a timeline whenever it begins to take writes, at a start
 * or a promotion, so two logs with a record of the same LSN and timeline are equal up to there. No I/O. */
#pragma once

#include "base/bytes.h"
#include "storage/consumer.h"

enum {
    TIMELINE_LIMIT = 80 /* older ones are forgotten */
};

struct timeline {
    uint64_t id;        /* random */
    uint64_t after_lsn; /* its records follow this one */
    uint32_t number;    /* from 1, and one higher after each promotion */
};

/* Oldest first. A replica holds its primary's, so the last ones may begin past the end of its log. */
struct lineage {
    struct timeline timelines[TIMELINE_LIMIT];
    size_t count;
};

void lineage_begin(struct lineage *lineage, uint64_t id, uint64_t last_lsn, bool promoted);
uint32_t lineage_number(const struct lineage *lineage);

void lineage_append(struct buffer *out, const struct lineage *lineage);
MUST_USE bool lineage_read(struct reader *reader, struct lineage *lineage);

struct pedigree {
    struct store_id store;
    uint64_t last_lsn;
    struct lineage lineage;
};

enum kinship {
    KIN_BEHIND,      /* the replica's log is a prefix of the primary's */
    KIN_DIVERGED,    /* a promotion has parted them */
    KIN_ROLLED_BACK, /* the primary lacks records that it once shipped, and no promotion explains that */
    KIN_STRANGER,    /* they are different stores */
};

/* Also gives the last LSN that both are known to share. */
enum kinship lineage_compare(const struct pedigree *replica, const struct pedigree *primary,
                             uint64_t *shared_lsn);
