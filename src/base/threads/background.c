#include "base/threads/background.h"

#include "base/require.h"
#include "base/time_units.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}

static struct timespec moment_after(int delay_ms)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t ns = now.tv_nsec + (int64_t)delay_ms * NS_PER_MS;
    return (struct timespec){now.tv_sec + ns / NS_PER_SECOND, ns % NS_PER_SECOND};
}

static void rest(struct background_thread *thread, int delay_ms)
{
    pthread_mutex_lock(&thread->mutex);
    if (!thread->woken && delay_ms == BACKGROUND_IDLE) {
        pthread_cond_wait(&thread->changed, &thread->mutex);
    } else if (!thread->woken) {
        struct timespec until = moment_after(delay_ms);
        pthread_cond_timedwait(&thread->changed, &thread->mutex, &until);
    }
    thread->woken = false;
    pthread_mutex_unlock(&thread->mutex);
}

static void *take_steps(void *context)
{
    struct background_thread *thread = context;
    if (thread->niceness != 0) {
        id_t self = (id_t)gettid();
        setpriority(PRIO_PROCESS, self, getpriority(PRIO_PROCESS, self) + thread->niceness);
    }
    while (!thread->stop) {
        int delay_ms = thread->step(thread->context);
        /* However low its priority, a thread that has a core keeps it until the kernel's next tick. */
        if (delay_ms != BACKGROUND_AGAIN)
            rest(thread, delay_ms);
        else if (thread->niceness > 0)
            sched_yield();
    }
    return NULL;
}

enum status background_thread_start(struct background_thread *thread, const char *name, int niceness,
                                    background_step *step, void *context, struct error *error)
{
    *thread = (struct background_thread){.started = true,
                                         .step = step,
                                         .context = context,
                                         .niceness = niceness,
                                         .mutex = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&thread->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    int code = thread_start(&thread->thread, take_steps, thread);
    if (code != 0) {
        thread->stop = true;
        return error_system(error, code, "cannot start the thread %s", name);
    }
    pthread_setname_np(thread->thread, name);
    return STATUS_OK;
}

void background_thread_wake(struct background_thread *thread)
{
    if (!thread->started)
        return;
    pthread_mutex_lock(&thread->mutex);
    thread->woken = true;
    pthread_mutex_unlock(&thread->mutex);
    pthread_cond_signal(&thread->changed);
}

void background_thread_stop(struct background_thread *thread)
{
    if (!thread->started || atomic_exchange(&thread->stop, true))
        return;
    background_thread_wake(thread);
    pthread_join(thread->thread, NULL);
}

static void report(struct background_task *task, enum status status)
{
    task->status = status;
    task->done = true;
    notifier_post(task->notifier);
}

static void *run_task(void *context)
{
    struct background_task *task = context;
    report(task, task->body(task->context, &task->error));
    return NULL;
}

void background_task_start(struct background_task *task, const struct notifier *notifier,
                           background_task_body *body, void *context)
{
    REQUIRE(!task->out);
    *task = (struct background_task){.out = true, .body = body, .context = context, .notifier = notifier};
    int code = thread_start(&task->thread, run_task, task);
    task->has_thread = code == 0;
    if (code != 0)
        report(task, error_system(&task->error, code, "cannot start a thread"));
}

bool background_task_collect(struct background_task *task)
{
    if (!task->out || !task->done)
        return false;
    background_task_await(task);
    return true;
}

void background_task_await(struct background_task *task)
{
    if (task->out && task->has_thread)
        REQUIRE(pthread_join(task->thread, NULL) == 0);
    task->out = false;
}
