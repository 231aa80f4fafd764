#include "server/standby_loop.h"

#include "base/memory.h"
#include "storage/io/worker.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    WATCH_INTERVAL_MS = 2
};

struct standby_loop {
    bool (*turn)(void *context);
    void *context;
    int recall;
    pthread_mutex_t baton;
    _Atomic uint64_t moves; /* of the loop's thread, out and back: odd while it is away */
    atomic_bool dozing;
    uint64_t moves_seen;
    struct worker worker;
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
        return standby_loop->moves == moves ? WORKER_IDLE : WORKER_AGAIN;
    }
    return WATCH_INTERVAL_MS;
}

enum status standby_loop_create(bool (*turn)(void *context), void *context, struct standby_loop **created,
                                struct error *error)
{
    int recall = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (recall < 0)
        return error_system(error, errno, "cannot create an eventfd");
    struct standby_loop *standby_loop = memory_allocate(sizeof *standby_loop);
    *standby_loop = (struct standby_loop){
        .turn = turn, .context = context, .recall = recall, .baton = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_lock(&standby_loop->baton);
    enum status status =
        worker_start(&standby_loop->worker, "venn-understudy", 0, watch, standby_loop, error);
    if (status == STATUS_OK)
        *created = standby_loop;
    else
        standby_loop_destroy(standby_loop);
    return status;
}

void standby_loop_destroy(struct standby_loop *standby_loop)
{
    worker_stop(&standby_loop->worker);
    pthread_mutex_unlock(&standby_loop->baton);
    close(standby_loop->recall);
    memory_free(standby_loop);
}

int standby_loop_fd(const struct standby_loop *standby_loop)
{
    return standby_loop->recall;
}

void standby_loop_leave(struct standby_loop *standby_loop)
{
    standby_loop->moves++;
    pthread_mutex_unlock(&standby_loop->baton);
    if (atomic_exchange(&standby_loop->dozing, false))
        worker_wake(&standby_loop->worker);
}

void standby_loop_return(struct standby_loop *standby_loop)
{
    standby_loop->moves++;
    if (pthread_mutex_trylock(&standby_loop->baton) == 0)
        return;
    eventfd_write(standby_loop->recall, 1);
    pthread_mutex_lock(&standby_loop->baton);
    eventfd_t count;
    eventfd_read(standby_loop->recall, &count);
}
