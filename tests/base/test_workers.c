/* Jobs that split their work among a pool's threads. */
#include "base/macros.h"
#include "base/threads/job.h"
#include "base/threads/worker_pool.h"
#include "tests/support/test.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    PARTS = 200,
    WORKERS = 3,
    FEW = 16, /* parts that may run ahead */
};

struct trial {
    pthread_t caller;
    bool is_brief;
    bool collects;
    size_t stop_at;
    size_t squares[PARTS];
    atomic_size_t ran;
    atomic_size_t ran_on_caller;
    size_t collected;
    bool in_order;
    size_t most_ahead;
};

static void square(void *context, size_t part, struct job *job)
{
    struct trial *trial = context;
    trial->squares[part] = part * part;
    trial->ran++;
    trial->ran_on_caller += pthread_equal(pthread_self(), trial->caller) != 0;
    job_spend(job, 1000);
}

static bool collect(void *context, size_t part)
{
    struct trial *trial = context;
    size_t ahead = trial->ran - part;
    trial->in_order &= part == trial->collected++ && trial->squares[part] == part * part;
    trial->most_ahead = MAX(trial->most_ahead, ahead);
    return part != trial->stop_at;
}

static void split(struct job *job, void *argument)
{
    struct trial *trial = argument;
    (trial->is_brief ? job_split_brief : job_split)(job, PARTS, square, trial->collects ? collect : NULL,
                                                    trial);
}

/* As an event loop would: it never runs a job that cannot, and sleeps until the pool's wakeup. */
static void run_all(struct worker_pool *pool, struct trial *trials, size_t count)
{
    struct job *jobs[4];
    for (size_t i = 0; i < count; i++) {
        trials[i].caller = pthread_self();
        trials[i].in_order = true;
        jobs[i] = job_create(split, &trials[i]);
        jobs[i]->workers = pool;
    }
    for (size_t left = count; left > 0;) {
        bool ran = false;
        worker_pool_clear_wakeup(pool);
        for (size_t i = 0; i < count; i++) {
            if (job_ended(jobs[i]) || !job_can_run(jobs[i]))
                continue;
            left -= job_run(jobs[i], 0);
            ran = true;
        }
        if (!ran)
            assert_int_equal(poll(&(struct pollfd){worker_pool_wakeup_fd(pool), POLLIN, 0}, 1, 60000), 1);
    }
    for (size_t i = 0; i < count; i++)
        job_destroy(jobs[i]);
}

static struct worker_pool *pool_of(unsigned size)
{
    struct worker_pool *pool;
    struct error error;
    assert_int_equal(worker_pool_create(&pool, &error), STATUS_OK);
    worker_pool_resize(pool, size);
    return pool;
}

static void parts_run_once_and_are_collected_in_order(void **state)
{
    (void)state;
    struct worker_pool *pool = pool_of(0);
    for (unsigned round = 0; round < 40; round++) {
        unsigned size = round % (WORKERS + 1);
        bool is_brief = round / (WORKERS + 1) % 2;
        struct trial trials[] = {{.is_brief = is_brief},
                                 {.is_brief = is_brief, .collects = true, .stop_at = PARTS},
                                 {.is_brief = is_brief, .collects = true, .stop_at = 20}};
        worker_pool_resize(pool, size);
        run_all(pool, trials, COUNT_OF(trials));
        assert_int_equal(trials[0].ran, PARTS);
        if (!is_brief || size <= 1)
            assert_int_equal(trials[0].ran_on_caller, size && !is_brief ? 0 : PARTS);
        assert_true(trials[1].in_order && trials[2].in_order);
        assert_int_equal(trials[1].collected, PARTS);
        assert_in_range(trials[1].most_ahead, 1, FEW);
        assert_int_equal(trials[2].collected, 21);
        assert_in_range(trials[2].ran, 21, 20 + FEW);
    }
    worker_pool_destroy(pool);
}

static void finishing_a_job_waits_for_its_workers(void **state)
{
    (void)state;
    struct worker_pool *pool = pool_of(WORKERS);
    struct trial trial = {.collects = true, .stop_at = PARTS, .in_order = true};
    struct job *job = job_create(split, &trial);
    job->workers = pool;
    job_run(job, 0);
    worker_pool_resize(pool, 1);
    job_finish(job);
    assert_true(trial.in_order && trial.collected == PARTS);
    job_destroy(job);
    worker_pool_destroy(pool);
}

enum {
    STEPS = 50, /* of a part that is far longer than was estimated */
    STEP_WORK = 30,
};

struct long_parts {
    bool collects;
    bool is_brief;
    size_t steps[PARTS];
    size_t collected_steps;
    size_t longest_run;
};

static void take_steps(void *context, size_t part, struct job *job)
{
    struct long_parts *parts = context;
    do
        job_spend(job, STEP_WORK);
    while (++parts->steps[part] < STEPS && !job_part_breaks_off(job));
}

static bool collect_steps(void *context, size_t part)
{
    struct long_parts *parts = context;
    size_t steps = part * STEPS + parts->steps[part];
    parts->longest_run = MAX(parts->longest_run, steps - parts->collected_steps);
    parts->collected_steps = steps;
    return true;
}

static void split_long_parts(struct job *job, void *argument)
{
    struct long_parts *parts = argument;
    (parts->is_brief ? job_split_brief : job_split)(job, PARTS, take_steps,
                                                    parts->collects ? collect_steps : NULL, parts);
}

static void a_long_part_breaks_off_and_goes_on(void **state)
{
    (void)state;
    struct worker_pool *pool = pool_of(WORKERS);
    for (int round = 0; round < 4; round++) {
        bool collects = round % 2;
        struct long_parts parts = {collects, .is_brief = round / 2};
        struct job *job = job_create(split_long_parts, &parts);
        job->workers = pool;
        job->part_work = 10 * STEP_WORK;
        job_finish(job);
        job_destroy(job);
        for (size_t part = 0; part < PARTS; part++)
            assert_int_equal(parts.steps[part], STEPS);
        assert_int_equal(parts.collected_steps, collects ? PARTS * STEPS : 0);
        assert_in_range(parts.longest_run, 0, 30);
    }
    worker_pool_destroy(pool);
}

static void a_job_pauses_while_it_runs_parts(void **state)
{
    (void)state;
    struct worker_pool *pool = pool_of(1);
    struct long_parts parts = {.is_brief = true};
    struct job *job = job_create(split_long_parts, &parts);
    job->workers = pool;
    size_t slices = 1;
    for (; !job_run(job, 0); slices++)
        assert_true(job_can_run(job));
    assert_in_range(slices, PARTS / 4, PARTS);
    job_destroy(job);
    worker_pool_destroy(pool);
}

static size_t count_pauses(uint64_t seed)
{
    struct random random = random_seeded(seed);
    struct job *job = job_create(split, &(struct trial){0});
    job->pauses = &random;
    size_t pauses = 0;
    while (!job_run(job, 0))
        pauses++;
    job_destroy(job);
    return pauses;
}

static void a_seed_decides_where_a_job_pauses(void **state)
{
    (void)state;
    assert_in_range(count_pauses(1), 1, PARTS - 1);
    assert_int_equal(count_pauses(1), count_pauses(1));
    assert_int_not_equal(count_pauses(1), count_pauses(2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_run_once_and_are_collected_in_order),
        cmocka_unit_test(finishing_a_job_waits_for_its_workers),
        cmocka_unit_test(a_long_part_breaks_off_and_goes_on),
        cmocka_unit_test(a_job_pauses_while_it_runs_parts),
        cmocka_unit_test(a_seed_decides_where_a_job_pauses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
