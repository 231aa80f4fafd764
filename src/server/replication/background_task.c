#include "server/replication/background_task.h"

#include "base/require.h"
#include "storage/io/worker.h"

#include <sys/eventfd.h>

static void report(struct background_task *background_task, enum status status)
{
    background_task->status = status;
    background_task->done = true;
    REQUIRE(eventfd_write(background_task->wakeup, 1) == 0);
}

static void *run(void *argument)
{
    struct background_task *background_task = argument;
    report(background_task, background_task->body(background_task->context, &background_task->error));
    return NULL;
}

void background_task_start(struct background_task *background_task, int wakeup, background_task_body *body,
                           void *context)
{
    REQUIRE(!background_task->out);
    *background_task =
        (struct background_task){.out = true, .body = body, .context = context, .wakeup = wakeup};
    int code = thread_start(&background_task->thread, run, background_task);
    background_task->has_thread = code == 0;
    if (code != 0)
        report(background_task, error_system(&background_task->error, code, "cannot start a thread"));
}

bool background_task_collect(struct background_task *background_task)
{
    if (!background_task->out || !background_task->done)
        return false;
    background_task_await(background_task);
    return true;
}

void background_task_await(struct background_task *background_task)
{
    if (background_task->out && background_task->has_thread)
        REQUIRE(pthread_join(background_task->thread, NULL) == 0);
    background_task->out = false;
}
