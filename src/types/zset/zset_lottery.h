/* Draws members of a sorted set with chances exactly in proportion to their scores.
 *
 * No scores are added, so nothing is rounded and nothing overflows. The members whose scores lie between two
 * powers of two have consecutive ranks, and form a *band*. A try picks a member as if each had the upper
 * power of its band for a score, which takes only integers. It then keeps the member with the chance of its
 * true score over that power. A draw takes a few tries, and no pass over the set. */
#pragma once

#include "base/random.h"
#include "base/threads/job.h"
#include "types/zset/zset.h"

struct zset_lottery {
    const struct value *zset;
    struct job *job;
    struct lottery_band *bands; /* from the highest scores down */
    size_t band_count;
    size_t first_band; /* those before it have no members left */
    int unit_exponent; /* a ticket stands for a score of two to this power */
    uint64_t tickets;
    struct lottery_swap *swaps; /* a hash table; NULL if members may repeat */
    size_t swap_capacity;
};

/* Whether no score is negative or infinite. The other calls need that. */
bool zset_lottery_accepts(const struct value *zset);
/* How many members can be drawn: those whose score is not zero. */
uint64_t zset_lottery_entrants(const struct value *zset);

/* Estimates for that many draws, in job_spend's units and in bytes. */
uint64_t zset_lottery_work(const struct value *zset, uint64_t draws);
uint64_t zset_lottery_size(uint64_t draws, bool repeats);

/* For at least one draw and, without repeats, no more than there are entrants. The set must not change until
 * the lottery is freed. */
void zset_lottery_begin(struct zset_lottery *lottery, const struct value *zset, uint64_t draws, bool repeats,
                        struct job *job);
/* Returns the winner's rank. Without repeats, it is drawn among those who have not won yet. */
uint64_t zset_lottery_draw(struct zset_lottery *lottery, struct random *random);
void zset_lottery_free(struct zset_lottery *lottery);
