/* Sorted sets: members in the order of their scores, and of their bytes where scores are equal.
 *
 * Every call takes a value of type VALUE_ZSET in any encoding, the empty one included. Ranks count
 * from 0 at the lowest score. No score is NaN, and -0 is stored as 0. A member that is handed out
 * lies in the value, until its next change, or in a room. */
#pragma once

#include "structures/skiplist/ziplist.h"
#include "types/value.h"

/* Stored on disk. */
enum zset_encoding {
    ZSET_ZIPLIST = 0,
    ZSET_SKIPLIST = 1,
};

struct zset_entry {
    struct slice member;
    double score;
};

uint64_t zset_count(const struct value *zset);

/* In job_spend's units: adding or removing one member, and passing over `count` of the set's members. */
enum {
    ZSET_CHANGE_WORK = 25
};
uint64_t zset_work(const struct value *zset, uint64_t count);

/* Each is false if the member is absent. */
MUST_USE bool zset_score(const struct value *zset, struct slice member, double *score);
MUST_USE bool zset_contains(const struct value *zset, struct slice member);
MUST_USE bool zset_rank(const struct value *zset, struct slice member, uint64_t *rank, double *score);

enum {
    ZSET_BATCH = 32
};

/* The scores of at most ZSET_BATCH members, given with their member_hash, found with overlapping cache
 * misses. An absent member gets NaN. A flat set needs only the low byte of each hash. */
void zset_scores(const struct value *zset, const struct zset_member *members, const uint32_t *hashes,
                 size_t count, double *scores);

/* Adds the member or changes its score, and returns whether it is new. The member must not be
 * borrowed from this value. */
bool zset_set(struct value *zset, struct slice member, double score);

/* zset_set in two steps, for a new score that depends on the old one. The spot lasts until a change. */
struct zset_spot {
    bool found;
    double score; /* if found */
    uint32_t hash;
    uint32_t leaf;
    size_t index;
};

struct zset_spot zset_find(const struct value *zset, struct slice member);
/* For a caller that has member_hash of the member already. */
struct zset_spot zset_find_hashed(const struct value *zset, struct slice member, uint32_t hash);
void zset_put(struct value *zset, const struct zset_spot *spot, struct slice member, double score);

/* Starts loading what finding the members will touch, overlapping the misses. */
void zset_prefetch_hashes(const struct value *zset, const uint32_t *hashes, size_t count);
/* Likewise for adding members with these scores, or reading ranges that start at them. */
void zset_prefetch_scores(const struct value *zset, const double *scores, size_t count);

/* Returns whether the member was there. It may be borrowed from this value. An emptied value is
 * still its owner's to destroy. */
bool zset_remove(struct value *zset, struct slice member);
/* Removes `count` members from rank `first` on, all of which exist. */
void zset_remove_ranks(struct value *zset, uint64_t first, uint64_t count, struct job *job);

/* The same in two steps, for a caller that has read those members, at least one. What the second needs loads
 * meanwhile. `hashes` has room for one of each, and is only passed on. */
void zset_prepare_removal(const struct value *zset, const struct slice *members, size_t count,
                          uint32_t *hashes);
void zset_remove_prepared(struct value *zset, uint64_t first, uint64_t count, const uint32_t *hashes);

/* How many members have a lower score or, with `or_equal`, one that is not higher. */
uint64_t zset_count_below(const struct value *zset, double score, bool or_equal);
/* Likewise by bytes, for a set whose members are in that order, as when all scores are equal. For any
 * other the result is some rank that depends on the encoding. */
uint64_t zset_count_before(const struct value *zset, struct slice member, bool or_equal);

enum zset_direction {
    ZSET_ASCENDING,
    ZSET_DESCENDING,
};

/* Needs no cleanup, and lasts until the value changes. */
struct zset_iterator {
    const struct heap *heap;
    const struct skiplist *skiplist; /* NULL when flat */
    uint64_t first_rank;             /* of `block` */
    uint32_t next_leaf;
    bool knows_next_leaf;
    bool passed_a_leaf;
    enum zset_direction direction;
    struct ziplist block;
    struct series members;
    struct column_position at; /* of the next entry; when descending, just after it */
    struct text_room room;
};

/* The first entry is the one at `rank`, in either direction. There are none if the rank is past the end. */
void zset_iterate(struct zset_iterator *iterator, const struct value *zset, uint64_t rank,
                  enum zset_direction direction);
/* The member lasts until the next call. */
MUST_USE bool zset_next(struct zset_iterator *iterator, struct zset_entry *entry);

/* The next members, at least one and at most `most`, which is faster than one at a time. `scores` has room
 * for TEXT_BATCH, or is NULL. */
MUST_USE bool zset_read(struct zset_iterator *iterator, uint64_t most, struct text_batch *members,
                        double *scores);

/* For reading the iterator's block directly: enters the next one if this has no entry left. False at the end.
 */
MUST_USE bool zset_has_next(struct zset_iterator *iterator);

/* For both, the rank must exist. */
struct zset_entry zset_at(const struct value *zset, uint64_t rank, struct text_room *room);
double zset_score_at(const struct value *zset, uint64_t rank);
/* The entries at up to TEXT_BATCH ranks that exist, read with overlapping cache misses. A long member ends
 * the batch early. */
void zset_read_at(const struct value *zset, const uint64_t *ranks, size_t count, struct text_batch *members,
                  double *scores);

typedef void zset_visitor(void *context, const struct zset_entry *entry);

/* Visits about `count` entries from `cursor` (0 to start) and returns the next cursor, 0 at the end.
 * A whole scan meets every member that was there throughout. The visitor must not change the value. */
typedef void zset_batch_visitor(void *context, const struct text_batch *members, const double *scores);
uint64_t zset_scan(const struct value *zset, uint64_t cursor, size_t count, zset_batch_visitor *visit,
                   void *context);
