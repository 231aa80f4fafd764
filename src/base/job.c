#include "base/job.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"

#include "base/worker_pool.h"
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

/* The sanitizers must be told when the stack changes. They define these; other builds leave them NULL. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom,
                                                           size_t *size);
/* NOLINTEND(bugprone-reserved-identifier) */

/* About 20 microseconds of work, against 20 nanoseconds for reading the clock. */
enum {
    WORK_BETWEEN_CLOCK_READS = 2000,
    PARTS_AHEAD_A_WORKER = 4,
    /* What is counted as taken of a stack. Few jobs touch more. */
    USUAL_STACK_SIZE = 64 * 1024,
};

struct fiber {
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
    uint8_t *memory; /* a guard page, then the stack */
};

static void leaving_for(void **fake_stack, const void *stack, size_t size)
{
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(fake_stack, stack, size);
}

static void arrived_from(void *fake_stack, const void **stack, size_t *size)
{
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(fake_stack, stack, size);
}

/* makecontext passes only ints, so the pointer comes in halves. */
static void enter(unsigned high, unsigned low)
{
    struct fiber *fiber = (struct fiber *)((uintptr_t)high << 32 | low);
    arrived_from(NULL, &fiber->caller_stack, &fiber->caller_stack_size);
    fiber->body(&fiber->job, fiber->argument);
    fiber->ended = true;
    leaving_for(NULL, fiber->caller_stack, fiber->caller_stack_size);
}

static size_t mapped_size(void)
{
    return (size_t)getpagesize() + JOB_STACK_SIZE;
}

struct job *job_create(job_body *body, void *argument)
{
    struct fiber *fiber = memory_zeroed(1, sizeof *fiber);
    fiber->memory = memory_map_stack(mapped_size());
    memory_count(USUAL_STACK_SIZE);
    fiber->ended = true;
    REQUIRE(getcontext(&fiber->own) == 0);
    job_restart(&fiber->job, body, argument);
    return &fiber->job;
}

void job_restart(struct job *job, job_body *body, void *argument)
{
    struct fiber *fiber = CONTAINER_OF(job, struct fiber, job);
    REQUIRE(fiber->ended);
    fiber->ended = false;
    fiber->body = body;
    fiber->argument = argument;
    fiber->own.uc_stack = (stack_t){.ss_sp = fiber->memory + getpagesize(), .ss_size = JOB_STACK_SIZE};
    fiber->own.uc_link = &fiber->caller;
    makecontext(&fiber->own, (void (*)(void))enter, 2, (unsigned)((uintptr_t)fiber >> 32),
                (unsigned)(uintptr_t)fiber);
}

bool job_can_run(struct job *job)
{
    struct split *awaited = CONTAINER_OF(job, struct fiber, job)->awaited;
    return !awaited || split_has_arrived(job->workers, awaited, false);
}

static void renew_credit(struct job *job)
{
    job->credit =
        job->pauses ? (int64_t)random_below(job->pauses, WORK_BETWEEN_CLOCK_READS) : WORK_BETWEEN_CLOCK_READS;
}

static bool run_until(struct fiber *fiber, int64_t pause_at_ns)
{
    if (fiber->ended)
        return true;
    REQUIRE(!fiber->running);
    if (fiber->awaited)
        split_has_arrived(fiber->job.workers, fiber->awaited, true);
    void *fake_stack = NULL;
    fiber->running = true;
    fiber->pause_at_ns = pause_at_ns;
    renew_credit(&fiber->job);
    leaving_for(&fake_stack, fiber->memory + getpagesize(), JOB_STACK_SIZE);
    REQUIRE(swapcontext(&fiber->caller, &fiber->own) == 0);
    arrived_from(fake_stack, NULL, NULL);
    fiber->running = false;
    return fiber->ended;
}

bool job_run(struct job *job, int64_t slice_ns)
{
    return run_until(CONTAINER_OF(job, struct fiber, job), clock_steady_ns() + slice_ns);
}

void job_finish(struct job *job)
{
    while (!run_until(CONTAINER_OF(job, struct fiber, job), INT64_MAX))
        continue;
}

bool job_ended(const struct job *job)
{
    return CONTAINER_OF(job, const struct fiber, job)->ended;
}

void job_pause(struct job *job)
{
    struct fiber *fiber = CONTAINER_OF(job, struct fiber, job);
    void *fake_stack = NULL;
    leaving_for(&fake_stack, fiber->caller_stack, fiber->caller_stack_size);
    REQUIRE(swapcontext(&fiber->own, &fiber->caller) == 0);
    arrived_from(fake_stack, &fiber->caller_stack, &fiber->caller_stack_size);
}

void job_check_clock(struct job *job)
{
    renew_credit(job);
    if (job->pauses ? random_below(job->pauses, 2)
                    : clock_steady_ns() >= CONTAINER_OF(job, struct fiber, job)->pause_at_ns)
        job_pause(job);
}

unsigned job_width(struct job *job)
{
    return job && job->workers ? MAX(worker_pool_start(job->workers), 1) : 1;
}

static void await_parts(struct job *job, struct split *split)
{
    struct fiber *fiber = CONTAINER_OF(job, struct fiber, job);
    if (split_has_arrived(job->workers, split, false))
        return;
    fiber->awaited = split;
    job_pause(job);
    fiber->awaited = NULL;
}

void job_split(struct job *job, size_t count, part_runner *run, part_collector *collect, void *context)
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
    struct split split = {.run = run, .context = context, .count = count};
    for (size_t next = 0; next < count;) {
        size_t awaited = collect ? next + 1 : count;
        split_advance(job->workers, &split, awaited + width * PARTS_AHEAD_A_WORKER, awaited);
        await_parts(job, &split);
        if (collect && !collect(context, next))
            break;
        next = awaited;
    }
    split_stop(job->workers, &split);
    await_parts(job, &split);
    split_close(&split);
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

void job_destroy(struct job *job)
{
    struct fiber *fiber = CONTAINER_OF(job, struct fiber, job);
    REQUIRE(fiber->ended);
    munmap(fiber->memory, mapped_size());
    memory_count(-USUAL_STACK_SIZE);
    memory_free(fiber);
}
