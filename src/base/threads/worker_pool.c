#include "base/threads/worker_pool.h"

#include "base/log.h"
#include "base/macros.h"
#include "base/memory.h"
#include "base/threads/background.h"

#include <sched.h>

struct worker {
    struct worker_pool *pool;
    struct background_thread thread;
    struct link idle;
};

struct worker_pool {
    struct notifier notifier;

    unsigned size;
    unsigned started;
    struct worker *workers[WORKER_LIMIT];

    pthread_mutex_t mutex; /* for what follows, and for the pool's fields of every split */
    pthread_cond_t arrived;
    struct linked_list runnable; /* splits with a part that may start */
    struct linked_list idle;
};

enum status worker_pool_create(struct worker_pool **created, struct error *error)
{
    struct worker_pool *pool = memory_zeroed(1, sizeof *pool);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->arrived, NULL);
    enum status status = notifier_open(&pool->notifier, error);
    if (status == STATUS_OK)
        *created = pool;
    else
        worker_pool_destroy(pool);
    return status;
}

void worker_pool_destroy(struct worker_pool *pool)
{
    worker_pool_resize(pool, 0);
    notifier_close(&pool->notifier);
    memory_free(pool);
}

/* These six run under the mutex. */

static bool has_part(const struct split *split)
{
    return split->started < split->allowed || split->repeat_count;
}

static void offer(struct worker_pool *pool, struct split *split)
{
    if (has_part(split) && split->vacancies)
        linked_list_append(&pool->runnable, &split->link);
    else
        linked_list_remove(&split->link);
}

static size_t take_part(struct worker_pool *pool, struct split *split)
{
    size_t part = split->repeat_count ? split->repeats[--split->repeat_count] : split->started++;
    offer(pool, split);
    return part;
}

/* The worker that was busy last goes first, as its cache is warm. */
static void wake_one(struct worker_pool *pool)
{
    struct link *link = pool->idle.last;
    if (!link || pool->runnable.count == 0)
        return;
    linked_list_remove(link);
    background_thread_wake(&CONTAINER_OF(link, struct worker, idle)->thread);
}

static void put_back(struct worker_pool *pool, struct split *split, size_t part)
{
    split->repeats[split->repeat_count++] = part;
    offer(pool, split);
}

static bool finish_part(struct split *split, size_t part)
{
    bool was_awaited = split->finished < split->awaited;
    split->is_done[part] = true;
    while (split->finished < split->started && split->is_done[split->finished])
        split->finished++;
    return was_awaited && split->finished >= split->awaited;
}

static int run_part(void *context)
{
    struct worker *worker = context;
    struct worker_pool *pool = worker->pool;
    pthread_mutex_lock(&pool->mutex);
    struct link *link = linked_list_pop(&pool->runnable);
    if (!link) {
        linked_list_append(&pool->idle, &worker->idle);
        pthread_mutex_unlock(&pool->mutex);
        return BACKGROUND_IDLE;
    }
    struct split *split = CONTAINER_OF(link, struct split, link);
    split->vacancies--;
    size_t part = take_part(pool, split);
    linked_list_remove(&worker->idle);
    wake_one(pool);
    pthread_mutex_unlock(&pool->mutex);

    bool has_ended = split->run(split->context, part, true);

    pthread_mutex_lock(&pool->mutex);
    split->vacancies++;
    if (has_ended)
        offer(pool, split);
    else
        put_back(pool, split, part);
    bool arrived = has_ended && finish_part(split, part);
    pthread_mutex_unlock(&pool->mutex);
    if (arrived) {
        pthread_cond_signal(&pool->arrived);
        notifier_post(&pool->notifier);
    }
    /* With as many workers as cores, whoever serves clients may be waiting for this one. */
    sched_yield();
    return BACKGROUND_AGAIN;
}

void worker_pool_resize(struct worker_pool *pool, unsigned size)
{
    pool->size = size;
    while (pool->started > size) {
        struct worker *worker = pool->workers[--pool->started];
        background_thread_stop(&worker->thread);
        pthread_mutex_lock(&pool->mutex);
        linked_list_remove(&worker->idle);
        wake_one(pool);
        pthread_mutex_unlock(&pool->mutex);
        memory_free(worker);
    }
}

unsigned worker_pool_start(struct worker_pool *pool)
{
    while (pool->started < pool->size) {
        struct worker *worker = memory_zeroed(1, sizeof *worker);
        struct error error;
        worker->pool = pool;
        if (background_thread_start(&worker->thread, "venn-worker", 0, run_part, worker, &error) !=
            STATUS_OK) {
            log_warning("Going on with %u worker threads: %s", pool->started, error.text);
            pool->size = pool->started;
            memory_free(worker);
            break;
        }
        pool->workers[pool->started++] = worker;
    }
    return pool->started;
}

int worker_pool_wakeup_fd(const struct worker_pool *pool)
{
    return pool->notifier.fd;
}

void worker_pool_clear_wakeup(struct worker_pool *pool)
{
    notifier_clear(&pool->notifier);
}

void split_advance(struct worker_pool *pool, struct split *split, size_t allowed, size_t awaited)
{
    if (!split->is_done) {
        split->is_done = memory_zeroed(split->count, sizeof *split->is_done);
        split->repeats = memory_allocate(split->count * sizeof *split->repeats);
    }
    pthread_mutex_lock(&pool->mutex);
    split->allowed = MIN(allowed, split->count);
    split->awaited = awaited;
    offer(pool, split);
    wake_one(pool);
    pthread_mutex_unlock(&pool->mutex);
}

bool split_help(struct worker_pool *pool, struct split *split)
{
    pthread_mutex_lock(&pool->mutex);
    bool helps = split->finished < split->awaited && has_part(split);
    size_t part = helps ? take_part(pool, split) : 0;
    pthread_mutex_unlock(&pool->mutex);
    if (!helps)
        return false;

    bool has_ended = split->run(split->context, part, false);

    pthread_mutex_lock(&pool->mutex);
    if (has_ended)
        finish_part(split, part);
    else
        put_back(pool, split, part);
    pthread_mutex_unlock(&pool->mutex);
    return true;
}

void split_repeat(struct worker_pool *pool, struct split *split, size_t part)
{
    pthread_mutex_lock(&pool->mutex);
    split->is_done[part] = false;
    split->finished = part;
    put_back(pool, split, part);
    wake_one(pool);
    pthread_mutex_unlock(&pool->mutex);
}

void split_stop(struct worker_pool *pool, struct split *split)
{
    pthread_mutex_lock(&pool->mutex);
    split->allowed = split->awaited = split->started;
    linked_list_remove(&split->link);
    pthread_mutex_unlock(&pool->mutex);
}

bool split_has_arrived(struct worker_pool *pool, struct split *split, bool wait)
{
    pthread_mutex_lock(&pool->mutex);
    while (wait && split->finished < split->awaited)
        pthread_cond_wait(&pool->arrived, &pool->mutex);
    bool arrived = split->finished >= split->awaited;
    pthread_mutex_unlock(&pool->mutex);
    return arrived;
}

void split_close(struct split *split)
{
    memory_free(split->is_done);
    memory_free(split->repeats);
}
