#include "storage/log/space_thread.h"

enum {
    TURNS_UNUSED = 2
};

void space_thread_open(struct space_thread *thread, struct log_space *space, struct store_signal *signal)
{
    *thread = (struct space_thread){.space = space,
                                    .signal = signal,
                                    .mutex = PTHREAD_MUTEX_INITIALIZER,
                                    .answered = PTHREAD_COND_INITIALIZER};
}

bool space_thread_step(struct space_thread *thread)
{
    pthread_mutex_lock(&thread->mutex);
    bool has_question = thread->has_question;
    uint64_t wanted = thread->wanted_limit;
    pthread_mutex_unlock(&thread->mutex);
    if (!has_question)
        return false;
    uint64_t shortfall = log_space_extend(thread->space, wanted);
    log_space_measure(thread->space);
    pthread_mutex_lock(&thread->mutex);
    thread->shortfall = shortfall;
    thread->has_question = false;
    pthread_mutex_unlock(&thread->mutex);
    pthread_cond_signal(&thread->answered);
    store_signal_post(thread->signal);
    return true;
}

static int thread_step(void *context)
{
    space_thread_step(context);
    return BACKGROUND_IDLE;
}

enum status space_thread_start(struct space_thread *thread, struct error *error)
{
    return background_thread_start(&thread->thread, "venn-space", 0, thread_step, thread, error);
}

void space_thread_close(struct space_thread *thread)
{
    background_thread_stop(&thread->thread);
}

static void ask(struct space_thread *thread, uint64_t wanted_limit, uint64_t need)
{
    if (thread->is_asking)
        return;
    thread->is_asking = true;
    thread->asked_need = need;
    pthread_mutex_lock(&thread->mutex);
    thread->has_question = true;
    thread->wanted_limit = wanted_limit;
    pthread_mutex_unlock(&thread->mutex);
    background_thread_wake(&thread->thread);
}

static bool use_answer(struct space_thread *thread)
{
    thread->was_used = true;
    return thread->turns_left > 0;
}

enum status space_thread_ask_room(struct space_thread *thread, uint64_t charged, uint64_t need)
{
    if (need >= thread->refused_need && use_answer(thread))
        return STATUS_NO_SPACE;
    ask(thread, charged + need, need);
    return STATUS_BUSY;
}

bool space_thread_has_measured(struct space_thread *thread)
{
    /* A refusal beside an open question would leave its answer, which is older, for the next write. */
    if (!thread->is_asking && use_answer(thread))
        return true;
    ask(thread, 0, 0);
    return false;
}

static void take_answer(struct space_thread *thread, bool wait)
{
    pthread_mutex_lock(&thread->mutex);
    while (wait && thread->has_question)
        pthread_cond_wait(&thread->answered, &thread->mutex);
    bool has_come = !thread->has_question;
    uint64_t shortfall = thread->shortfall;
    pthread_mutex_unlock(&thread->mutex);
    if (!has_come)
        return;
    /* If not even the smallest spare could be made, no smaller record would fare better. */
    uint64_t least_refused = shortfall <= thread->space->smallest_size ? 0 : thread->asked_need;
    thread->refused_need = shortfall > 0 ? least_refused : UINT64_MAX;
    thread->turns_left = TURNS_UNUSED;
    thread->is_asking = thread->was_used = false;
}

void space_thread_end_use(struct space_thread *thread)
{
    if (thread->was_used)
        thread->turns_left = 0;
}

void space_thread_poll(struct space_thread *thread)
{
    space_thread_end_use(thread);
    if (thread->turns_left > 0)
        thread->turns_left--;
    if (thread->is_asking)
        take_answer(thread, false);
    /* An idle server takes its turns far apart. */
    if (thread->turns_left > 0)
        store_signal_post(thread->signal);
}

void space_thread_await(struct space_thread *thread)
{
    if (!thread->thread.started)
        space_thread_step(thread);
    if (thread->is_asking)
        take_answer(thread, true);
    store_signal_post(thread->signal);
}
