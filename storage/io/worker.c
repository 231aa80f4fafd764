#include "storage/io/worker.h"

#include "base/time_units.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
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

static void rest(struct worker *worker, int delay_ms)
{
    pthread_mutex_lock(&worker->mutex);
    if (!worker->woken && delay_ms == WORKER_IDLE) {
        pthread_cond_wait(&worker->changed, &worker->mutex);
    } else if (!worker->woken) {
        struct timespec until = moment_after(delay_ms);
        pthread_cond_timedwait(&worker->changed, &worker->mutex, &until);
    }
    worker->woken = false;
    pthread_mutex_unlock(&worker->mutex);
}

static void *work(void *context)
{
    struct worker *worker = context;
    if (worker->niceness != 0) {
        id_t self = (id_t)gettid();
        setpriority(PRIO_PROCESS, self, getpriority(PRIO_PROCESS, self) + worker->niceness);
    }
    while (!worker->stop) {
        int delay_ms = worker->step(worker->context);
        if (delay_ms != WORKER_AGAIN)
            rest(worker, delay_ms);
    }
    return NULL;
}

enum status worker_start(struct worker *worker, const char *name, int niceness, worker_step *step,
                         void *context, struct error *error)
{
    *worker = (struct worker){.started = true,
                              .step = step,
                              .context = context,
                              .niceness = niceness,
                              .mutex = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    int code = thread_start(&worker->thread, work, worker);
    if (code != 0) {
        worker->stop = true;
        return error_system(error, code, "cannot start the thread %s", name);
    }
    pthread_setname_np(worker->thread, name);
    return STATUS_OK;
}

void worker_wake(struct worker *worker)
{
    if (!worker->started)
        return;
    pthread_mutex_lock(&worker->mutex);
    worker->woken = true;
    pthread_mutex_unlock(&worker->mutex);
    pthread_cond_signal(&worker->changed);
}

void worker_stop(struct worker *worker)
{
    if (!worker->started || atomic_exchange(&worker->stop, true))
        return;
    worker_wake(worker);
    pthread_join(worker->thread, NULL);
}

enum status notifier_open(struct notifier *notifier, struct error *error)
{
    *notifier = (struct notifier){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .claimed = ATOMIC_FLAG_INIT};
    return notifier->fd < 0 ? error_system(error, errno, "cannot create an eventfd") : STATUS_OK;
}

void notifier_close(struct notifier *notifier)
{
    if (notifier->fd >= 0)
        close(notifier->fd);
}

void notifier_post(struct notifier *notifier)
{
    if (!atomic_exchange(&notifier->pending, true))
        eventfd_write(notifier->fd, 1);
}

void notifier_fail(struct notifier *notifier, enum status status, const struct error *error)
{
    if (atomic_flag_test_and_set(&notifier->claimed))
        return;
    notifier->error = *error;
    notifier->failure = status;
    notifier_post(notifier);
}

void notifier_clear(struct notifier *notifier)
{
    /* If the write has not arrived yet the flag stays, or nobody would ever read it. */
    eventfd_t count;
    if (notifier->pending && eventfd_read(notifier->fd, &count) == 0)
        notifier->pending = false;
}

enum status notifier_failure(const struct notifier *notifier, struct error *error)
{
    enum status status = notifier->failure;
    if (status != STATUS_OK)
        *error = notifier->error;
    return status;
}
