/* A function that runs on a thread of its own while its caller goes on, or at once if there is none to be
 * had. What it uses is its own until it is awaited. */
#pragma once

#include "base/require.h"
#include "base/threads/background.h"

/* All zeros is one that is not running. */
struct side_task {
    bool has_thread;
    pthread_t thread;
};

static inline void side_task_start(struct side_task *task, void *(*run)(void *), void *context)
{
    task->has_thread = thread_start(&task->thread, run, context) == 0;
    if (!task->has_thread)
        run(context);
}

static inline void side_task_await(struct side_task *task)
{
    if (task->has_thread)
        REQUIRE(pthread_join(task->thread, NULL) == 0);
    task->has_thread = false;
}
