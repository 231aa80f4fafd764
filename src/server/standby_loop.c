#include "server/standby_loop.h"

#include "base/memory.h"
#include "storage/io/worker.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    WATCH_INTERVAL_MS = 2
};

struct understudy {
    bool (*turn)(void *context);
    void *context;
    int recall;
    pthread_mutex_t baton;
    _Atomic uint64_t moves; /* of the loop's thread, out and back: odd while it is away */
    atomic_bool dozing;
    uint64_t moves_seen;
    struct worker worker;
};

static void stand_in(struct understudy *understudy, uint64_t moves)
{
    if (pthread_mutex_trylock(&understudy->baton) != 0)
        return;
    while (understudy->moves == moves && understudy->turn(understudy->context))
        continue;
    pthread_mutex_unlock(&understudy->baton);
}

static int watch(void *context)
{
    struct understudy *understudy = context;
    uint64_t moves = understudy->moves;
    if (moves != understudy->moves_seen) {
        understudy->moves_seen = moves;
    } else if (moves % 2 == 1) {
        stand_in(understudy, moves);
    } else {
        /* Either this sees the next move, or that move sees the flag. */
        understudy->dozing = true;
        return understudy->moves == moves ? WORKER_IDLE : WORKER_AGAIN;
    }
    return WATCH_INTERVAL_MS;
}

enum status understudy_create(bool (*turn)(void *context), void *context, struct understudy **created,
                              struct error *error)
{
    int recall = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (recall < 0)
        return error_system(error, errno, "cannot create an eventfd");
    struct understudy *understudy = memory_allocate(sizeof *understudy);
    *understudy = (struct understudy){
        .turn = turn, .context = context, .recall = recall, .baton = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_lock(&understudy->baton);
    enum status status = worker_start(&understudy->worker, "venn-understudy", 0, watch, understudy, error);
    if (status == STATUS_OK)
        *created = understudy;
    else
        understudy_destroy(understudy);
    return status;
}

void understudy_destroy(struct understudy *understudy)
{
    worker_stop(&understudy->worker);
    pthread_mutex_unlock(&understudy->baton);
    close(understudy->recall);
    memory_free(understudy);
}

int understudy_fd(const struct understudy *understudy)
{
    return understudy->recall;
}

void understudy_leave(struct understudy *understudy)
{
    understudy->moves++;
    pthread_mutex_unlock(&understudy->baton);
    if (atomic_exchange(&understudy->dozing, false))
        worker_wake(&understudy->worker);
}

void understudy_return(struct understudy *understudy)
{
    understudy->moves++;
    if (pthread_mutex_trylock(&understudy->baton) == 0)
        return;
    eventfd_write(understudy->recall, 1);
    pthread_mutex_lock(&understudy->baton);
    eventfd_t count;
    eventfd_read(understudy->recall, &count);
}
