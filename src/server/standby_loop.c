#include "server/standby_loop.h"

#include "base/memory.h"
#include "base/threads/background.h"

enum {
    WATCH_INTERVAL_MS = 2
};

struct standby_loop {
    bool (*turn)(void *context);
    void *context;
    struct notifier recall;
    pthread_mutex_t data_lock;
    _Atomic uint64_t moves; /* of the loop's thread, out and back: odd while it is away */
    atomic_bool dozing;
    uint64_t moves_seen;
    struct background_thread thread;
};

static void stand_in(struct standby_loop *standby, uint64_t moves)
{
    if (pthread_mutex_trylock(&standby->data_lock) != 0)
        return;
    while (standby->moves == moves && standby->turn(standby->context))
        continue;
    pthread_mutex_unlock(&standby->data_lock);
}

static int watch(void *context)
{
    struct standby_loop *standby = context;
    uint64_t moves = standby->moves;
    if (moves != standby->moves_seen) {
        standby->moves_seen = moves;
    } else if (moves % 2 == 1) {
        stand_in(standby, moves);
    } else {
        /* Either this sees the next move, or that move sees the flag. */
        standby->dozing = true;
        return standby->moves == moves ? BACKGROUND_IDLE : BACKGROUND_AGAIN;
    }
    return WATCH_INTERVAL_MS;
}

enum status standby_loop_create(bool (*turn)(void *context), void *context, struct standby_loop **created,
                                struct error *error)
{
    struct standby_loop *standby = memory_allocate(sizeof *standby);
    *standby =
        (struct standby_loop){.turn = turn, .context = context, .data_lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_lock(&standby->data_lock);
    enum status status = notifier_open(&standby->recall, error);
    if (status == STATUS_OK)
        status = background_thread_start(&standby->thread, "venn-standby", 0, watch, standby, error);
    if (status == STATUS_OK)
        *created = standby;
    else
        standby_loop_destroy(standby);
    return status;
}

void standby_loop_destroy(struct standby_loop *standby)
{
    background_thread_stop(&standby->thread);
    pthread_mutex_unlock(&standby->data_lock);
    notifier_close(&standby->recall);
    memory_free(standby);
}

int standby_loop_fd(const struct standby_loop *standby)
{
    return standby->recall.fd;
}

void standby_loop_leave(struct standby_loop *standby)
{
    standby->moves++;
    pthread_mutex_unlock(&standby->data_lock);
    if (atomic_exchange(&standby->dozing, false))
        background_thread_wake(&standby->thread);
}

void standby_loop_return(struct standby_loop *standby)
{
    standby->moves++;
    if (pthread_mutex_trylock(&standby->data_lock) == 0)
        return;
    notifier_post(&standby->recall);
    pthread_mutex_lock(&standby->data_lock);
    notifier_clear(&standby->recall);
}
