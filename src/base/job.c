#include "base/job.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/memory.h"
#include "base/require.h"
#include "base/work.h"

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
    WORK_BETWEEN_CLOCK_READS = 2000
};

struct fiber {
    struct job job;
    void (*body)(struct job *job, void *argument);
    void *argument;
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

struct job *job_create(void (*body)(struct job *job, void *argument), void *argument)
{
    size_t guard = (size_t)getpagesize();
    struct fiber *fiber = memory_zeroed(1, sizeof *fiber);
    fiber->body = body;
    fiber->argument = argument;
    fiber->memory = memory_aligned(guard, guard + JOB_STACK_SIZE);
    REQUIRE(mprotect(fiber->memory, guard, PROT_NONE) == 0);
    REQUIRE(getcontext(&fiber->own) == 0);
    fiber->own.uc_stack = (stack_t){.ss_sp = fiber->memory + guard, .ss_size = JOB_STACK_SIZE};
    fiber->own.uc_link = &fiber->caller;
    makecontext(&fiber->own, (void (*)(void))enter, 2, (unsigned)((uintptr_t)fiber >> 32),
                (unsigned)(uintptr_t)fiber);
    return &fiber->job;
}

static bool run_until(struct fiber *fiber, int64_t pause_at_ns)
{
    if (fiber->ended)
        return true;
    REQUIRE(!fiber->running);
    void *fake_stack = NULL;
    fiber->running = true;
    fiber->pause_at_ns = pause_at_ns;
    fiber->job.credit = WORK_BETWEEN_CLOCK_READS;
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
    run_until(CONTAINER_OF(job, struct fiber, job), INT64_MAX);
}

bool job_ended(const struct job *job)
{
    return CONTAINER_OF(job, const struct fiber, job)->ended;
}

void job_check_clock(struct job *job)
{
    struct fiber *fiber = CONTAINER_OF(job, struct fiber, job);
    job->credit = WORK_BETWEEN_CLOCK_READS;
    if (clock_steady_ns() < fiber->pause_at_ns)
        return;
    void *fake_stack = NULL;
    leaving_for(&fake_stack, fiber->caller_stack, fiber->caller_stack_size);
    REQUIRE(swapcontext(&fiber->own, &fiber->caller) == 0);
    arrived_from(fake_stack, &fiber->caller_stack, &fiber->caller_stack_size);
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
    REQUIRE(mprotect(fiber->memory, (size_t)getpagesize(), PROT_READ | PROT_WRITE) == 0);
    memory_free(fiber->memory);
    memory_free(fiber);
}
