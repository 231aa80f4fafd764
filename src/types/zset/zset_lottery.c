#include "types/zset/zset_lottery.h"

#include "base/memory.h"

#include <float.h>
#include <math.h>

enum {
    WORD_BITS = 64,
    LOOKUP_WORK = 15,
    BAND_WORK = 2 * LOOKUP_WORK,
    USUAL_TRIES = 2,
    SLOTS_PER_DRAW = 2,
};

/* Its members that have not won yet are in the `left` places from `first` on. A place holds the member of
 * that rank, unless it has a swap. */
struct lottery_band {
    uint64_t first, left;
    int exponent; /* its scores are below two to this power */
};

/* A winner's place goes to the member in its band's last place, as in a shuffle. */
struct lottery_swap {
    uint64_t tag; /* the place plus one, or 0 in a free slot */
    uint64_t rank;
};

static int exponent_at(const struct value *zset, uint64_t rank)
{
    int exponent;
    frexp(zset_score_at(zset, rank), &exponent);
    return exponent;
}

static uint64_t count_zeros(const struct value *zset)
{
    return zset_count(zset) && zset_score_at(zset, 0) == 0 ? zset_count_below(zset, 0, true) : 0;
}

bool zset_lottery_accepts(const struct value *zset)
{
    uint64_t count = zset_count(zset);
    return count == 0 || (zset_score_at(zset, 0) >= 0 && isfinite(zset_score_at(zset, count - 1)));
}

uint64_t zset_lottery_entrants(const struct value *zset)
{
    return zset_count(zset) - count_zeros(zset);
}

static size_t most_bands(const struct value *zset, uint64_t zeros)
{
    uint64_t count = zset_count(zset);
    int powers = exponent_at(zset, count - 1) - exponent_at(zset, zeros) + 1;
    return MIN(count - zeros, (uint64_t)powers);
}

uint64_t zset_lottery_work(const struct value *zset, uint64_t draws)
{
    if (draws == 0)
        return 0;
    uint64_t bands = most_bands(zset, count_zeros(zset));
    return bands * (BAND_WORK + MIN(draws, bands)) + draws * USUAL_TRIES * LOOKUP_WORK;
}

uint64_t zset_lottery_size(uint64_t draws, bool repeats)
{
    return repeats ? 0 : draws * SLOTS_PER_DRAW * sizeof(struct lottery_swap);
}

/* Each of its members has two to this power of tickets. One whose score is worth less than a ticket has one
 * all the same, and is kept that much more rarely. */
static int ticket_bits(const struct zset_lottery *lottery, const struct lottery_band *band)
{
    return MAX(band->exponent - lottery->unit_exponent, 0);
}

/* Makes the tickets as small as they can be while their number fits in a word. */
static void issue_tickets(struct zset_lottery *lottery)
{
    int spare_bits = __builtin_clzll(zset_count(lottery->zset));
    lottery->unit_exponent = lottery->bands[lottery->first_band].exponent - spare_bits;
    lottery->tickets = 0;
    for (size_t i = lottery->first_band; i < lottery->band_count; i++)
        lottery->tickets += lottery->bands[i].left << ticket_bits(lottery, &lottery->bands[i]);
    job_spend(lottery->job, lottery->band_count - lottery->first_band);
}

static void find_bands(struct zset_lottery *lottery, uint64_t leaving)
{
    const struct value *zset = lottery->zset;
    uint64_t zeros = count_zeros(zset);
    lottery->bands = memory_allocate(most_bands(zset, zeros) * sizeof *lottery->bands);
    for (uint64_t end = zset_count(zset), first; end > zeros; end = first) {
        int exponent = exponent_at(zset, end - 1);
        first = zset_count_below(zset, ldexp(0.5, exponent), false);
        /* A band that outnumbers all below it, even after the draws, takes those in. A quarter of its tries
         * still succeed. */
        if (end - first >= first - zeros + leaving)
            first = zeros;
        lottery->bands[lottery->band_count++] = (struct lottery_band){first, end - first, exponent};
        job_spend(lottery->job, BAND_WORK);
    }
}

void zset_lottery_begin(struct zset_lottery *lottery, const struct value *zset, uint64_t draws, bool repeats,
                        struct job *job)
{
    *lottery = (struct zset_lottery){.zset = zset, .job = job};
    find_bands(lottery, repeats ? 0 : draws - 1);
    issue_tickets(lottery);
    if (repeats || draws == 1)
        return;
    lottery->swap_capacity = draws * SLOTS_PER_DRAW;
    lottery->swaps = memory_allocate(zset_lottery_size(draws, false));
    job_zero(job, lottery->swaps, zset_lottery_size(draws, false));
}

/* The place's slot, or the free one that it would get. */
static struct lottery_swap *swap_of(const struct zset_lottery *lottery, uint64_t place)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t hash = place * golden_ratio;
    size_t at = (size_t)((__uint128_t)hash * lottery->swap_capacity >> WORD_BITS);
    while (lottery->swaps[at].tag && lottery->swaps[at].tag != place + 1)
        at = at + 1 < lottery->swap_capacity ? at + 1 : 0;
    return &lottery->swaps[at];
}

static uint64_t rank_in(const struct zset_lottery *lottery, uint64_t place)
{
    const struct lottery_swap *swap = lottery->swaps ? swap_of(lottery, place) : NULL;
    return swap && swap->tag ? swap->rank : place;
}

static void remove_winner(struct zset_lottery *lottery, struct lottery_band *band, uint64_t place)
{
    uint64_t last = rank_in(lottery, band->first + --band->left);
    *swap_of(lottery, place) = (struct lottery_swap){place + 1, last};
    lottery->tickets -= UINT64_C(1) << ticket_bits(lottery, band);
    if (lottery->tickets == 0 || lottery->bands[lottery->first_band].left > 0)
        return;
    while (lottery->bands[lottery->first_band].left == 0)
        lottery->first_band++;
    issue_tickets(lottery);
}

/* True with a chance of exactly the score over two to the power, which is larger. */
static bool is_kept(struct random *random, double score, int power)
{
    int exponent;
    uint64_t mantissa = (uint64_t)(frexp(score, &exponent) * (double)(UINT64_C(1) << DBL_MANT_DIG));
    for (int halvings = power - exponent; halvings > 0; halvings -= WORD_BITS)
        if (random_next(random) >> (WORD_BITS - MIN(halvings, WORD_BITS)))
            return false;
    return random_next(random) >> (WORD_BITS - DBL_MANT_DIG) < mantissa;
}

uint64_t zset_lottery_draw(struct zset_lottery *lottery, struct random *random)
{
    for (;;) {
        job_spend(lottery->job, LOOKUP_WORK);
        uint64_t ticket = random_below(random, lottery->tickets);
        struct lottery_band *band = &lottery->bands[lottery->first_band];
        for (; ticket >> ticket_bits(lottery, band) >= band->left; band++)
            ticket -= band->left << ticket_bits(lottery, band);
        int bits = ticket_bits(lottery, band);
        uint64_t place = band->first + (ticket >> bits), rank = rank_in(lottery, place);
        if (!is_kept(random, zset_score_at(lottery->zset, rank), lottery->unit_exponent + bits))
            continue;
        if (lottery->swaps)
            remove_winner(lottery, band, place);
        return rank;
    }
}

void zset_lottery_free(struct zset_lottery *lottery)
{
    memory_free(lottery->bands);
    memory_free(lottery->swaps);
}
