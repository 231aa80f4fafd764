/* A parsed request and the command that it names, and what those tell the scheduler: its keys and its cost.
 */
#pragma once

#include "base/work.h"
#include "commands/table.h"
#include "engine/scheduler/work.h"

struct request {
    const struct command_entry *entry; /* NULL if there is no such command */
    const struct slice *words;         /* the name first */
    size_t count;                      /* at least 1 */
    size_t size;                       /* no less than the sum of the words' sizes */
};

/* The arguments after the name, or after the subcommand's name. */
static inline const struct slice *request_args(const struct request *request)
{
    return request->words + request->entry->name_words;
}

static inline size_t request_arg_count(const struct request *request)
{
    return request->count - request->entry->name_words;
}

/* One allocation, for memory_free. Without `with_bytes` its words still point where the original's do. */
struct request *request_copy(const struct request *request, bool with_bytes);

void request_visit_keys(const struct request *request, unsigned database, access_visitor *visit,
                        void *context);

/* Whether its handler can be paused. */
static inline bool command_may_pause(unsigned flags)
{
    return !(flags & (RUNS_SCRIPT | NO_SCRIPT | ADMIN));
}

/* What its bytes alone take. Its handler knows the rest, and calls call_defer. */
static inline uint64_t request_work(const struct request *request)
{
    enum {
        PASSES = 4 /* a byte is hashed, compared, stored and logged */
    };
    const struct command *command = request->entry->command;
    /* A job that found nothing to take would block, and then be a job again. */
    bool counts = (command->keys.step || command->keys.counted) && !(command->flags & BLOCKS);
    return counts ? work_of_bytes(PASSES * request->size) : 0;
}

struct cost request_cost(const struct request *request);
