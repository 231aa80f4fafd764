#include "server/replication/background_task.h"

#include "base/require.h"
#include "storage/io/worker.h"

#include <sys/eventfd.h>

static void report(struct errand *errand, enum status status)
{
    errand->status = status;
    errand->done = true;
    REQUIRE(eventfd_write(errand->wakeup, 1) == 0);
}

static void *run(void *argument)
{
    struct errand *errand = argument;
    report(errand, errand->body(errand->context, &errand->error));
    return NULL;
}

void errand_start(struct errand *errand, int wakeup, errand_body *body, void *context)
{
    REQUIRE(!errand->out);
    *errand = (struct errand){.out = true, .body = body, .context = context, .wakeup = wakeup};
    int code = thread_start(&errand->thread, run, errand);
    errand->has_thread = code == 0;
    if (code != 0)
        report(errand, error_system(&errand->error, code, "cannot start a thread"));
}

bool errand_collect(struct errand *errand)
{
    if (!errand->out || !errand->done)
        return false;
    errand_await(errand);
    return true;
}

void errand_await(struct errand *errand)
{
    if (errand->out && errand->has_thread)
        REQUIRE(pthread_join(errand->thread, NULL) == 0);
    errand->out = false;
}
