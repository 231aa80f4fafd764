/* A client of the scheduler in the test's own process: what a server's session does, without the connection.
 */
#pragma once

#include "commands/block.h"
#include "commands/reply.h"
#include "engine/scheduler/scheduler.h"
#include "tools/harness/phrase.h"

enum act {
    ACT_COMMAND,
    ACT_BLOCK,
    ACT_SCRIPT, /* it declares no key */
};

/* All zeros is one with nothing to do. Set the first group, and add the requests. */
struct actor {
    enum act act;
    unsigned database;
    size_t straight_count; /* so many commands run straight through, and any others as a job */
    bool is_heavy;         /* it is a job from the start */

    struct work work;
    struct block block;
    struct buffer replies;
    size_t next;
    int64_t now_ms; /* when it began */
    struct key_table temporary_keys;
};

void actor_add(struct actor *actor, const struct command_table *table, const struct phrase *request);
/* After VERDICT_RUN it has its replies. After VERDICT_JOB it has once scheduler_take has given it back. */
enum verdict actor_submit(struct actor *actor, struct engine *engine, int64_t now_ms);
/* Runs its requests straight on an engine that has no jobs, at its moment, and appends the replies. */
void actor_repeat(const struct actor *actor, struct engine *engine, struct buffer *replies);
/* Leaves it all zeros. */
void actor_reset(struct actor *actor);

static inline struct actor *actor_of(struct work *work)
{
    return CONTAINER_OF(work, struct actor, work);
}
