/* Tests the members of a sorted set in the order of their scores: at first in the job itself, and if that
 * takes long, in parts. A member is known by its *step*, which is how many come before it in the sieve. */
#include "base/memory.h"
#include "base/require.h"
#include "types/set/algebra/set_probe_internal.h"

enum {
    /* The job does this share of a part by itself, which tells it what a member costs. */
    BEGINNING_DIVISOR = 10,
    /* The part that reaches a limit runs to its own end, so such parts are smaller. */
    LIMITED_PART_DIVISOR = 4,
    /* Passing more members than this costs more than finding one by its rank. */
    PASSED_MEMBERS = 4,
};

struct sieving {
    struct set_algebra *algebra;
    struct set_sieve *sieve;
    struct zset_iterator iterator; /* for visits */
    uint64_t iterator_step;        /* UINT64_MAX at first */

    uint64_t from, size; /* the steps that the parts share */
    size_t part_count;
    struct sieve_part {
        struct buffer steps; /* of the members that it has found */
        uint64_t spent;
    } * parts;
};

static uint64_t rank_of(const struct set_sieve *sieve, uint64_t step)
{
    return sieve->first_rank + (sieve->direction == ZSET_ASCENDING ? step : sieve->count - 1 - step);
}

static bool goes_on(const struct sieving *sieving)
{
    const bool *stops = sieving->algebra->stops;
    return sieving->sieve->found < sieving->sieve->limit && !(stops && *stops);
}

static void take(struct sieving *sieving, uint64_t step)
{
    struct set_sieve *sieve = sieving->sieve;
    if (sieve->found++ < sieve->offset || !sieve->visit)
        return;
    if (step < sieving->iterator_step || step - sieving->iterator_step > PASSED_MEMBERS) {
        zset_iterate(&sieving->iterator, sieve->zset, rank_of(sieve, step), sieve->direction);
        sieving->iterator_step = step;
    }
    struct zset_entry entry;
    do
        REQUIRE(zset_next(&sieving->iterator, &entry));
    while (sieving->iterator_step++ < step);
    sieve->visit(sieve->context, &entry);
    walker_spend(&sieving->algebra->walker, SET_PASS_WORK + work_of_bytes(entry.member.size));
}

static void run_here(struct sieving *sieving, uint64_t end, uint64_t most_work)
{
    struct set_sieve *sieve = sieving->sieve;
    struct set_walker *walker = &sieving->algebra->walker;
    struct probe_reader reader;
    struct set_probe probe;
    probe_reader_start(&reader, sieve->zset, rank_of(sieve, sieve->tested), end - sieve->tested,
                       sieve->direction);
    for (uint64_t spent = walker->spent;
         goes_on(sieving) && walker->spent - spent <= most_work && probe_read(walker, &reader, &probe);
         sieve->tested += probe.count)
        for (uint32_t found = sieve->test(walker, sieve->subject, &probe); found && goes_on(sieving);
             found &= found - 1)
            take(sieving, sieve->tested + (uint64_t)__builtin_ctz(found));
}

static uint64_t first_step(const struct sieving *sieving, size_t part)
{
    return sieving->from + part_start(sieving->size, sieving->part_count, part);
}

static void run_part(void *context, size_t number, struct job *job)
{
    const struct sieving *sieving = context;
    const struct set_sieve *sieve = sieving->sieve;
    struct set_walker walker = walker_for_part(sieving->algebra, job);
    struct buffer steps = {0};
    struct probe_reader reader;
    struct set_probe probe;
    uint64_t step = first_step(sieving, number);
    probe_reader_start(&reader, sieve->zset, rank_of(sieve, step), first_step(sieving, number + 1) - step,
                       sieve->direction);
    for (; probe_read(&walker, &reader, &probe); step += probe.count)
        for (uint32_t found = sieve->test(&walker, sieve->subject, &probe); found; found &= found - 1)
            store_u64(buffer_extend(&steps, sizeof step), step + (uint64_t)__builtin_ctz(found));
    sieving->parts[number] = (struct sieve_part){steps, walker.spent};
    walker_free(&walker);
}

static bool collect_part(void *context, size_t number)
{
    struct sieving *sieving = context;
    struct sieve_part *part = &sieving->parts[number];
    struct set_walker *walker = &sieving->algebra->walker;
    for (size_t at = 0; at < part->steps.size && goes_on(sieving); at += sizeof(uint64_t))
        take(sieving, load_u64(part->steps.data + at));
    job_spend(walker->job, 1 + work_of_bytes(part->steps.size));
    walker->spent += part->spent;
    buffer_free(&part->steps);
    sieving->sieve->tested = first_step(sieving, number + 1);
    return goes_on(sieving);
}

static void run_in_parts(struct sieving *sieving)
{
    sieving->parts = memory_zeroed(sieving->part_count, sizeof *sieving->parts);
    algebra_split_with_texts(sieving->algebra, sieving->part_count, run_part, collect_part, sieving);
    for (size_t i = 0; i < sieving->part_count; i++, job_spend(sieving->algebra->walker.job, 1))
        buffer_free(&sieving->parts[i].steps);
    memory_free(sieving->parts);
}

void sieve_run(struct set_algebra *algebra, struct set_sieve *sieve, uint64_t most)
{
    struct set_walker *walker = &algebra->walker;
    struct sieving sieving;
    sieving.algebra = algebra;
    sieving.sieve = sieve;
    sieving.iterator_step = UINT64_MAX;
    uint64_t start = sieve->tested, end = start + MIN(most, sieve->count - start), spent = walker->spent;
    if (job_may_split(walker->job)) {
        run_here(&sieving, end, job_part_work(walker->job) / BEGINNING_DIVISOR);
        if (!goes_on(&sieving) || sieve->tested == end)
            return;
        sieving.from = sieve->tested;
        sieving.size = end - sieve->tested;
        double member_work = (double)(walker->spent - spent) / (double)(sieve->tested - start);
        size_t count = job_part_count(walker->job, (uint64_t)(member_work * (double)sieving.size));
        sieving.part_count =
            MIN(count * (sieve->limit < sieve->count ? LIMITED_PART_DIVISOR : 1), sieving.size);
        if (sieving.part_count) {
            run_in_parts(&sieving);
            return;
        }
    }
    run_here(&sieving, end, UINT64_MAX);
}
