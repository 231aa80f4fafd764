#include "server/session/submit_internal.h"

#include "server/clients/connection.h"
#include "server/clients/read_ahead.h"
#include "server/session/jobs.h"

static void make_wait(struct client *client, const struct request *request)
{
    jobs_keep_work(client);
    client_suspend(client, request, client->state == CLIENT_BLOCKED ? CLIENT_BLOCKED : CLIENT_WAITING);
}

/* A close cannot be told from a shutdown of the client's own side, so neither gets an element. The kernel
 * need not be asked about a request that has just come, with nothing unread behind it. */
NOT_INLINED static bool doubts_presence(struct client *client, const struct request *request)
{
    if (!client->suspended && !client->transport.hung_up && !client_has_unread_input(client))
        return false;
    enum presence presence = read_ahead_check(client);
    if (presence == CLIENT_GONE) {
        client_leave(client);
    } else if (presence == CLIENT_STILL_SENDING) {
        make_wait(client, request);
        jobs_postpone(client, client->input.pouring_until_ns);
    }
    return presence != CLIENT_PRESENT;
}

/* A block that turns into a job halfway can no longer be made to wait its turn. Enough of those would pass
 * the limit on jobs, and leave a snapshot no moment to cut at. So the next of its shape is a job from the
 * start, whichever client sends it. */
static void describe_block(struct client *client, struct client_work *own)
{
    struct work *work = &own->work;
    struct client_multi *multi = &client->multi;
    const struct block *block = &multi->block;
    multi->database = (uint8_t)client->database;
    client->server->transaction->roams = block->flags & RUNS_SCRIPT;
    work->cost = block->cost;
    bool seems_heavy = !block->is_fast && client->server->jobs.is_heavy_shape[block_shape(block)];
    work->form = !command_may_pause(block->flags) ? WORK_STRAIGHT
                 : own->is_heavy || seems_heavy   ? WORK_HEAVY
                                                  : WORK_BLOCK;
}

enum verdict submit_request(struct client *client, const struct request *request)
{
    struct server *server = client->server;

    unsigned flags = request->entry->command->flags;
    if ((flags & (BLOCKS | WRITES)) == (BLOCKS | WRITES) && doubts_presence(client, request))
        return VERDICT_WAIT;
    transaction_begin(server->transaction, client->database, server_wall_ms(server));
    struct client_work *own = jobs_work_for(client);
    struct work *work = &own->work;
    own->request = request;
    /* A woken client takes what is there at once, or a later pop would pass it. */
    work->is_urgent = client->state == CLIENT_BLOCKED;
    if (flags & RUNS_QUEUE) {
        describe_block(client, own);
    } else {
        server->transaction->roams = flags & RUNS_SCRIPT;
        work->cost = request_cost(request);
        work->form = own->is_heavy ? WORK_HEAVY : command_may_pause(flags) ? WORK_LIGHT : WORK_STRAIGHT;
    }
    enum verdict verdict = scheduler_submit(work, server->transaction);
    if (verdict == VERDICT_WAIT)
        make_wait(client, request);
    else if (verdict == VERDICT_JOB)
        jobs_start(client, request, client->output.tail.size);
    return verdict;
}
