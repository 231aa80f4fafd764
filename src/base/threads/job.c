#include "base/threads/job.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/memory.h"
#include "base/require.h"
#include "base/threads/worker_pool.h"
#include "base/work.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

/* The sanitizers must be told when the stack changes. They define these; other builds leave them NULL. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom,
                                                           size_t *size);
__attribute__((weak)) void *__tsan_get_current_fiber(void);
__attribute__((weak)) void *__tsan_create_fiber(unsigned flags);
__attribute__((weak)) void __tsan_destroy_fiber(void *fiber);
__attribute__((weak)) void __tsan_switch_to_fiber(void *fiber, unsigned flags);
/* NOLINTEND(bugprone-reserved-identifier) */

/* TSan keeps a stack of calls for each thread, and a job may pause on one thread and go on on another. So
 * each job gets a stack of its own there too. A function that begins on one and ends on the other must be on
 * neither. */
#define BETWEEN_STACKS __attribute__((no_sanitize("thread")))

/* About 20 microseconds of work, against 20 nanoseconds for reading the clock. */
enum {
    WORK_BETWEEN_CLOCK_READS = 2000,
    POPULATED_PIECE = 2 * JOB_COPY_PIECE,
    PART_WORK = 100 * 1000,
    /* Less than a quarter of a part is not split, and what is gets a few parts a worker, so that all end at
     * about the same time. None is smaller than a tenth, and one breaks off at twice the usual work. */
    LEAST_SPLIT_DIVISOR = 4,
    LEAST_PART_DIVISOR = 10,
    PARTS_A_WORKER = 4,
    LONGEST_PART = 2,
    PARTS_AHEAD_A_WORKER = 4,
    PART_YIELD_NS = 150 * 1000,
    /* What is counted as taken of a stack. Few jobs touch more. */
    USUAL_STACK_SIZE = 64 * 1024,
};

struct job_state {
    struct job job;
    job_body *body;
    void *argument;
    struct split *awaited;
    int64_t pause_at_ns;
    bool running;
    bool ended;
    ucontext_t own;
    ucontext_t caller;
    const void *caller_stack;
    size_t caller_stack_size;
    void *own_calls, *caller_calls; /* TSan's */
    uint8_t *memory;                /* a guard page, then the stack */
};

/* One call of job_split that has workers. */
struct splitting {
    part_runner *run;
    part_collector *collect;
    void *context;
    struct job *helper; /* the job, if it runs parts too */
    uint64_t longest_part;
    bool *broke_off; /* for each part */
    atomic_bool is_stopped;
};

/* What a part spends on. It lies on the stack of whoever runs it. */
struct part {
    struct job job;
    struct splitting *splitting;
    size_t number;
    uint64_t spent; /* once the job's credit is used up */
    int64_t yield_at_ns;
    struct job *helper; /* NULL on a worker */
};

BETWEEN_STACKS static void leaving_for(void **fake_stack, const void *stack, size_t size, void *calls)
{
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(fake_stack, stack, size);
    if (__tsan_switch_to_fiber)
        __tsan_switch_to_fiber(calls, 0);
}

static void arrived_from(void *fake_stack, const void **stack, size_t *size)
{
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(fake_stack, stack, size);
}

/* makecontext passes only ints, so the pointer comes in halves. */
BETWEEN_STACKS static void enter(unsigned high, unsigned low)
{
    struct job_state *state = (struct job_state *)((uintptr_t)high << 32 | low);
    arrived_from(NULL, &state->caller_stack, &state->caller_stack_size);
    state->body(&state->job, state->argument);
    state->ended = true;
    leaving_for(NULL, state->caller_stack, state->caller_stack_size, state->caller_calls);
}

static size_t mapped_size(void)
{
    return (size_t)getpagesize() + JOB_STACK_SIZE;
}

struct job *job_create(job_body *body, void *argument)
{
    struct job_state *state = memory_zeroed(1, sizeof *state);
    state->memory = memory_map_stack(mapped_size());
    memory_count(USUAL_STACK_SIZE);
    if (__tsan_create_fiber)
        state->own_calls = __tsan_create_fiber(0);
    state->ended = true;
    REQUIRE(getcontext(&state->own) == 0);
    job_restart(&state->job, body, argument);
    return &state->job;
}

void job_restart(struct job *job, job_body *body, void *argument)
{
    struct job_state *state = CONTAINER_OF(job, struct job_state, job);
    REQUIRE(state->ended);
    state->ended = false;
    state->body = body;
    state->argument = argument;
    state->own.uc_stack = (stack_t){.ss_sp = state->memory + getpagesize(), .ss_size = JOB_STACK_SIZE};
    state->own.uc_link = &state->caller;
    makecontext(&state->own, (void (*)(void))enter, 2, (unsigned)((uintptr_t)state >> 32),
                (unsigned)(uintptr_t)state);
}

bool job_can_run(struct job *job)
{
    struct split *awaited = CONTAINER_OF(job, struct job_state, job)->awaited;
    return !awaited || split_has_arrived(job->workers, awaited, false);
}

static void renew_credit(struct job *job)
{
    job->credit =
        job->pauses ? (int64_t)random_below(job->pauses, WORK_BETWEEN_CLOCK_READS) : WORK_BETWEEN_CLOCK_READS;
}

static bool run_until(struct job_state *state, int64_t pause_at_ns)
{
    if (state->ended)
        return true;
    REQUIRE(!state->running);
    if (state->awaited)
        split_has_arrived(state->job.workers, state->awaited, true);
    void *fake_stack = NULL;
    state->running = true;
    state->pause_at_ns = pause_at_ns;
    renew_credit(&state->job);
    if (__tsan_get_current_fiber)
        state->caller_calls = __tsan_get_current_fiber();
    leaving_for(&fake_stack, state->memory + getpagesize(), JOB_STACK_SIZE, state->own_calls);
    REQUIRE(swapcontext(&state->caller, &state->own) == 0);
    arrived_from(fake_stack, NULL, NULL);
    state->running = false;
    return state->ended;
}

bool job_run(struct job *job, int64_t slice_ns)
{
    return run_until(CONTAINER_OF(job, struct job_state, job), clock_steady_ns() + slice_ns);
}

void job_finish(struct job *job)
{
    while (!run_until(CONTAINER_OF(job, struct job_state, job), INT64_MAX))
        continue;
}

bool job_ended(const struct job *job)
{
    return CONTAINER_OF(job, const struct job_state, job)->ended;
}

void job_pause(struct job *job)
{
    struct job_state *state = CONTAINER_OF(job, struct job_state, job);
    void *fake_stack = NULL;
    leaving_for(&fake_stack, state->caller_stack, state->caller_stack_size, state->caller_calls);
    REQUIRE(swapcontext(&state->own, &state->caller) == 0);
    arrived_from(fake_stack, &state->caller_stack, &state->caller_stack_size);
}

/* However long a part turns out to be, whoever serves clients does not wait long for its core. */
static void check_part(struct part *part)
{
    uint64_t work = (uint64_t)(WORK_BETWEEN_CLOCK_READS - part->job.credit);
    part->spent += work;
    part->job.credit = WORK_BETWEEN_CLOCK_READS;
    job_spend(part->helper, work);
    if (part->helper || clock_steady_ns() < part->yield_at_ns)
        return;
    sched_yield();
    part->yield_at_ns = clock_steady_ns() + PART_YIELD_NS;
}

void job_check_clock(struct job *job)
{
    if (job->is_part) {
        check_part(CONTAINER_OF(job, struct part, job));
        return;
    }
    renew_credit(job);
    if (job->pauses ? random_below(job->pauses, 2)
                    : clock_steady_ns() >= CONTAINER_OF(job, struct job_state, job)->pause_at_ns)
        job_pause(job);
}

unsigned job_width(struct job *job)
{
    return job && job->workers ? MAX(worker_pool_start(job->workers), 1) : 1;
}

uint64_t job_part_work(const struct job *job)
{
    return job && job->part_work ? job->part_work : PART_WORK;
}

bool job_may_split(struct job *job)
{
    return job && (job->part_work || (job->workers && worker_pool_start(job->workers) > 0));
}

size_t job_part_count(struct job *job, uint64_t work)
{
    uint64_t part_work = job_part_work(job);
    if (work < howmany(part_work, LEAST_SPLIT_DIVISOR) || !job_may_split(job))
        return 0;
    size_t width = job_width(job);
    size_t least = width > 1 ? MIN(width * PARTS_A_WORKER, work * LEAST_PART_DIVISOR / part_work) : 1;
    size_t count = MAX(howmany(work, part_work), least);
    return count < width ? count : roundup(count, width);
}

size_t job_parts_under_way(struct job *job)
{
    return job_may_split(job) ? 1 + (size_t)job_width(job) * PARTS_AHEAD_A_WORKER : 0;
}

static bool run_part(void *context, size_t number, bool on_worker)
{
    struct splitting *splitting = context;
    struct part part = {.job = {.credit = WORK_BETWEEN_CLOCK_READS, .is_part = true},
                        .splitting = splitting,
                        .number = number,
                        .spent = WORK_BETWEEN_CLOCK_READS,
                        .yield_at_ns = clock_steady_ns() + PART_YIELD_NS,
                        .helper = on_worker ? NULL : splitting->helper};
    splitting->broke_off[number] = false;
    splitting->run(splitting->context, number, &part.job);
    job_spend(part.helper, (size_t)(WORK_BETWEEN_CLOCK_READS - part.job.credit));
    return splitting->collect || !splitting->broke_off[number];
}

bool job_part_breaks_off(struct job *job)
{
    if (!job || !job->is_part)
        return false;
    struct part *part = CONTAINER_OF(job, struct part, job);
    struct splitting *splitting = part->splitting;
    if (part->spent - (uint64_t)job->credit <= splitting->longest_part &&
        !atomic_load_explicit(&splitting->is_stopped, memory_order_relaxed))
        return false;
    return splitting->broke_off[part->number] = true;
}

static void await_parts(struct job *job, struct split *split)
{
    struct job_state *state = CONTAINER_OF(job, struct job_state, job);
    const struct splitting *splitting = split->context;
    while (splitting->helper && split_help(job->workers, split))
        continue;
    if (split_has_arrived(job->workers, split, false))
        return;
    state->awaited = split;
    job_pause(job);
    state->awaited = NULL;
}

/* Collects a part that has run, and runs it again as often as it breaks off. */
static bool collect_part(struct job *job, struct split *split, size_t part)
{
    struct splitting *splitting = split->context;
    while (splitting->collect(splitting->context, part)) {
        if (!splitting->broke_off[part])
            return true;
        split_repeat(job->workers, split, part);
        await_parts(job, split);
    }
    return false;
}

static void split_parts(struct job *job, size_t count, part_runner *run, part_collector *collect,
                        void *context, bool helps)
{
    size_t width = job && job->workers ? worker_pool_start(job->workers) : 0;
    if (width == 0) {
        for (size_t part = 0; part < count; part++) {
            run(context, part, job);
            if (collect && !collect(context, part))
                break;
        }
        return;
    }
    struct splitting splitting = {run,
                                  collect,
                                  context,
                                  helps ? job : NULL,
                                  LONGEST_PART * job_part_work(job),
                                  .broke_off = memory_zeroed(count, sizeof(bool))};
    struct split split = {run_part, &splitting, count, .vacancies = helps ? width - 1 : SIZE_MAX};
    for (size_t next = 0; next < count;) {
        size_t awaited = collect ? next + 1 : count;
        split_advance(job->workers, &split, awaited + width * PARTS_AHEAD_A_WORKER, awaited);
        await_parts(job, &split);
        if (collect && !collect_part(job, &split, next))
            break;
        next = awaited;
    }
    splitting.is_stopped = true;
    split_stop(job->workers, &split);
    await_parts(job, &split);
    split_close(&split);
    memory_free(splitting.broke_off);
}

void job_split(struct job *job, size_t count, part_runner *run, part_collector *collect, void *context)
{
    split_parts(job, count, run, collect, context, false);
}

void job_split_brief(struct job *job, size_t count, part_runner *run, part_collector *collect, void *context)
{
    split_parts(job, count, run, collect, context, true);
}

struct ranges {
    uint64_t size;
    size_t count;
    range_runner *run;
    void *context;
};

static void run_range(void *context, size_t part, struct job *job)
{
    const struct ranges *ranges = context;
    ranges->run(ranges->context, part_start(ranges->size, ranges->count, part),
                part_start(ranges->size, ranges->count, part + 1), job);
}

void job_split_range(struct job *job, uint64_t size, uint64_t work, range_runner *run, void *context)
{
    size_t count = job_part_count(job, work);
    struct ranges ranges = {size, MIN(count, size), run, context};
    if (ranges.count)
        job_split(job, ranges.count, run_range, NULL, &ranges);
    else
        run(context, 0, size, job);
}

void job_copy(struct job *job, void *target, const void *source, size_t size)
{
    for (size_t at = 0; at < size; at += JOB_COPY_PIECE) {
        size_t piece = MIN(size - at, JOB_COPY_PIECE);
        memcpy((char *)target + at, (const char *)source + at, piece);
        job_spend(job, work_of_bytes(piece));
    }
}

void job_zero(struct job *job, void *target, size_t size)
{
    for (size_t at = 0; at < size; at += JOB_COPY_PIECE) {
        size_t piece = MIN(size - at, JOB_COPY_PIECE);
        memset((char *)target + at, 0, piece);
        job_spend(job, 1 + work_of_bytes(piece));
    }
}

void job_populate(struct job *job, void *target, size_t size)
{
    for (size_t at = 0; at < size; at += POPULATED_PIECE) {
        size_t piece = MIN(size - at, POPULATED_PIECE);
        memory_populate((char *)target + at, piece);
        job_spend(job, 1 + work_of_bytes(piece));
    }
}

void job_destroy(struct job *job)
{
    struct job_state *state = CONTAINER_OF(job, struct job_state, job);
    REQUIRE(state->ended);
    if (__tsan_destroy_fiber)
        __tsan_destroy_fiber(state->own_calls);
    munmap(state->memory, mapped_size());
    memory_count(-USUAL_STACK_SIZE);
    memory_free(state);
}
