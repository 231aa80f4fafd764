#include "types/sample.h"

#include "base/macros.h"
#include "base/memory.h"
#include "base/require.h"

#include <string.h>

enum {
    CACHE_MISS_WORK = 8,
    CLEARING_STEP = 4096,
    /* Up to this many times the count, passing over the whole population is the cheaper way. */
    DENSE_FACTOR = 4,
    FEW_RANKS = 24,
};

#define NO_RANK UINT64_MAX

static uint64_t *allocate_ranks(size_t count)
{
    return memory_allocate(MAX(count, 1) * sizeof(uint64_t));
}

/* Takes each rank in turn with the chance of those still wanted among those still left. */
static uint64_t *sample_dense(struct random *random, uint64_t population, size_t count, struct job *job)
{
    uint64_t *ranks = allocate_ranks(count);
    size_t taken = 0;
    for (uint64_t rank = 0; taken < count; rank++) {
        if (random_below(random, population - rank) < count - taken)
            ranks[taken++] = rank;
        job_spend(job, 1);
    }
    return ranks;
}

/* Keeps the slots in order. False if the rank is there already. */
static bool place_rank(uint64_t *slots, size_t home, uint64_t rank)
{
    size_t at = home;
    while (slots[at] < rank)
        at++;
    if (slots[at] == rank)
        return false;
    for (; rank != NO_RANK; at++) {
        uint64_t displaced = slots[at];
        slots[at] = rank;
        rank = displaced;
    }
    return true;
}

/* Draws until there are enough distinct ranks. They are spread evenly, so a table that is indexed by the
 * scaled rank both finds repeats and sorts, in constant time a draw. */
static uint64_t *sample_sparse(struct random *random, uint64_t population, size_t count, struct job *job)
{
    size_t homes = 2 * count + 1;
    size_t slot_count = homes + count; /* the last home may have to hold them all */
    uint64_t width = population / homes + 1;
    uint64_t *slots = allocate_ranks(slot_count);
    for (size_t done = 0; done < slot_count; done += CLEARING_STEP) {
        memset(slots + done, 0xff, MIN(slot_count - done, CLEARING_STEP) * sizeof *slots);
        job_spend(job, CLEARING_STEP);
    }
    for (size_t taken = 0; taken < count;) {
        uint64_t rank = random_below(random, population);
        taken += place_rank(slots, rank / width, rank);
        job_spend(job, CACHE_MISS_WORK);
    }
    for (size_t at = 0, taken = 0; taken < count; at++) {
        if (slots[at] != NO_RANK)
            slots[taken++] = slots[at];
        job_spend(job, 1);
    }
    return slots;
}

uint64_t *sample_ranks_ascending(struct random *random, uint64_t population, size_t count, struct job *job)
{
    REQUIRE(count <= population);
    return population / DENSE_FACTOR <= count ? sample_dense(random, population, count, job)
                                              : sample_sparse(random, population, count, job);
}

/* Draws until there are enough distinct ranks, and compares each with all before it. */
static uint64_t *sample_few(struct random *random, uint64_t population, size_t count)
{
    uint64_t *ranks = allocate_ranks(count);
    for (size_t taken = 0; taken < count;) {
        uint64_t rank = random_below(random, population);
        bool is_new = true;
        for (size_t i = 0; i < taken; i++)
            is_new &= ranks[i] != rank;
        ranks[taken] = rank;
        taken += is_new;
    }
    return ranks;
}

uint64_t *sample_ranks(struct random *random, uint64_t population, size_t count, struct job *job)
{
    if (count <= FEW_RANKS && 2 * count <= population)
        return sample_few(random, population, count);
    uint64_t *ranks = sample_ranks_ascending(random, population, count, job);
    for (size_t left = count; left > 1; left--) {
        size_t chosen = random_below(random, left);
        uint64_t rank = ranks[chosen];
        ranks[chosen] = ranks[left - 1];
        ranks[left - 1] = rank;
        job_spend(job, CACHE_MISS_WORK);
    }
    return ranks;
}
