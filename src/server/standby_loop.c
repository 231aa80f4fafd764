#include "server/standby_loop.h"

#include "base/background.h"
#include "base/memory.h"

enum {
    WATCH_INTERVAL_MS = 2
};

struct standby_loop {
    bool (*turn)(void *context);
    void *context;
    struct notifier recall;
    pthread_mutex_t baton;
    _Atomic uint64_t moves; /* of the loop's thread, out and back: odd while it is away */
    atomic_bool dozing;
    uint64_t moves_seen;
    struct background_thread thread;
};

static void stand_in(struct standby_loop *standby_loop, uint64_t moves)
{
    if (pthread_mutex_trylock(&standby_loop->baton) != 0)
        return;
    while (standby_loop->moves == moves && standby_loop->turn(standby_loop->context))
        continue;
    pthread_mutex_unlock(&standby_loop->baton);
}

static int watch(void *context)
{
    struct standby_loop *standby_loop = context;
    uint64_t moves = standby_loop->moves;
    if (moves != standby_loop->moves_seen) {
        standby_loop->moves_seen = moves;
    } else if (moves % 2 == 1) {
        stand_in(standby_loop, moves);
    } else {
        /* Either this sees the next move, or that move sees the flag. */
        standby_loop->dozing = true;
        return standby_loop->moves == moves ? BACKGROUND_IDLE : BACKGROUND_AGAIN;
    }
    return WATCH_INTERVAL_MS;
}

enum status standby_loop_create(bool (*turn)(void *context), void *context, struct standby_loop **created,
                                struct error *error)
{
    struct standby_loop *standby_loop = memory_allocate(sizeof *standby_loop);
    *standby_loop =
        (struct standby_loop){.turn = turn, .context = context, .baton = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_lock(&standby_loop->baton);
    enum status status = notifier_open(&standby_loop->recall, error);
    if (status == STATUS_OK)
        status =
            background_thread_start(&standby_loop->thread, "venn-understudy", 0, watch, standby_loop, error);
    if (status == STATUS_OK)
        *created = standby_loop;
    else
        standby_loop_destroy(standby_loop);
    return status;
}

void standby_loop_destroy(struct standby_loop *standby_loop)
{
    background_thread_stop(&standby_loop->thread);
    pthread_mutex_unlock(&standby_loop->baton);
    notifier_close(&standby_loop->recall);
    memory_free(standby_loop);
}

int standby_loop_fd(const struct standby_loop *standby_loop)
{
    return standby_loop->recall.fd;
}

void standby_loop_leave(struct standby_loop *standby_loop)
{
    standby_loop->moves++;
    pthread_mutex_unlock(&standby_loop->baton);
    if (atomic_exchange(&standby_loop->dozing, false))
        background_thread_wake(&standby_loop->thread);
}

void standby_loop_return(struct standby_loop *standby_loop)
{
    standby_loop->moves++;
    if (pthread_mutex_trylock(&standby_loop->baton) == 0)
        return;
    notifier_post(&standby_loop->recall);
    pthread_mutex_lock(&standby_loop->baton);
    notifier_clear(&standby_loop->recall);
}
