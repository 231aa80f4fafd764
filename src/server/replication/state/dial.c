#include "server/replication/state/dial.h"

#include "base/memory.h"
#include "base/threads/background.h"
#include "server/replication/stream/handshake.h"

struct dial {
    struct link link;
    struct background_task task;
    struct handshake handshake;
};

struct dial *dial_start(struct replication *replication, const struct endpoint *target,
                        enum introduction_form form, int64_t timeout_ms)
{
    const struct settings *settings = &replication->server->settings;
    struct dial *dial = memory_zeroed(1, sizeof *dial);
    dial->handshake = (struct handshake){*target, form, .introduction = replication->introduction,
                                         .timeout_ms = timeout_ms};
    memcpy(dial->handshake.password, settings->masterauth, sizeof settings->masterauth);
    background_task_start(&dial->task, &replication->wakeup, handshake_run, &dial->handshake);
    return dial;
}

enum status dial_finish(struct replication *replication, struct dial **dial, struct wire *wire,
                        struct error *error)
{
    struct dial *ended = *dial;
    if (!background_task_collect(&ended->task))
        return STATUS_BUSY;
    enum status status = ended->task.status;
    if (status == STATUS_OK)
        *wire = wire_open(replication->server, ended->handshake.transport);
    else
        *error = ended->task.error;
    memory_free(ended);
    *dial = NULL;
    return status;
}

void dial_abandon(struct replication *replication, struct dial **dial)
{
    if (*dial)
        linked_list_append(&replication->abandoned_dials, &(*dial)->link);
    *dial = NULL;
}

void dials_collect(struct replication *replication, bool waits)
{
    for (struct link *link = replication->abandoned_dials.first, *next; link; link = next) {
        next = link->next;
        struct dial *dial = CONTAINER_OF(link, struct dial, link);
        if (waits)
            background_task_await(&dial->task);
        else if (!background_task_collect(&dial->task))
            continue;
        linked_list_remove(link);
        transport_close(&dial->handshake.transport);
        memory_free(dial);
    }
}
