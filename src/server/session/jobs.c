#include "server/session/jobs.h"

#include "base/memory.h"
#include "engine/changes/temporary_keys.h"
#include "server/clients/answer.h"
#include "server/clients/push_queue.h"
#include "server/session/execute.h"
#include "server/state/multi.h"
#include "server/state/waiters.h"

#define PIECE_SIZE (64 * KIB)
/* A client with a lower limit has little to gain, and a reply that passes it gets none of it sent. */
#define LEAST_STREAMING_LIMIT (64 * MIB)

enum {
    LIGHT_SLICES = 2
};

struct client_job {
    struct call call;
    struct reply reply;
    struct buffer out;
    size_t limit; /* for `out`: what the client's was at the start, less the pieces that have gone */
    bool only_reads;
    bool streams;
    bool has_streamed;
    struct messages messages;
    unsigned shape; /* of a block */
    struct key_table temporary_keys;
    int64_t duration_ns;   /* but for standing by */
    int64_t counted_at_ns; /* or 0 while it stands by */

    /* During a slice. */
    struct client *interrupted;
    size_t memory_before;
};

static void visit_keys(struct work *work, access_visitor *visit, void *context)
{
    const struct client *client = client_of_work(work);
    const struct request *request = CONTAINER_OF(work, struct client_work, work)->request;
    if (request->entry->command->flags & RUNS_QUEUE)
        multi_visit_keys(client, visit, context);
    else
        request_visit_keys(request, client->database, visit, context);
}

static void run(struct work *work)
{
    struct client *client = client_of_work(work);
    struct client_job *job = client->work->job;
    job->call.job = work->job;
    execute_call(&job->call, client->suspended);
    job->call.promised_memory = 0;
    if (job->temporary_keys.count > 0)
        transaction_drop_temporary_keys(work->transaction, &job->temporary_keys);
}

/* A server that stops does not wait for the reader of a long reply. */
static bool is_given_up(const struct client *client, const struct client_job *job)
{
    return client->closed || (job->has_streamed && client->server->stop != STOP_NOT_ASKED);
}

static void enter(struct work *work)
{
    struct client *client = client_of_work(work);
    struct server *server = client->server;
    struct client_job *job = client->work->job;
    job->interrupted = server->running;
    server->running = client;
    push_queue_swap(&server->push_queue, &job->messages);
    server->memory.promised -= job->call.promised_memory;
    /* Memory comes and goes meanwhile. But the reply of a write may be the only copy of what it has taken. */
    if (job->only_reads) {
        job->reply.limit = MIN(job->limit, job->out.size + memory_guard_buffer_room(server));
        job->reply.overflowed |= is_given_up(client, job);
    }
    job->memory_before = memory_used();
    if (!job->counted_at_ns)
        job->counted_at_ns = clock_steady_ns();
}

static void send_piece(struct client *client, struct client_job *job)
{
    struct work *work = &client->work->work;
    uint64_t position = client_reply_begin(client);
    job->limit -= MIN(job->limit, job->out.size);
    job->has_streamed = true;
    output_adopt(&client->output, &job->out);
    client_reply_end(client, position, MAX(work->lsn, transaction_awaited_lsn(work->transaction)));
    /* One that has more to send may be unable to read until it has. And the limits on clients see a reply,
     * but not the scratch memory that it is made from. */
    bool may_stand_by = !client->closed && !client_has_unread_input(client) && !client->wants_whole_replies &&
                        job->call.scratch < STREAM_WINDOW;
    if (may_stand_by && output_unsent(&client->output) >= STREAM_WINDOW && scheduler_stand_by(work))
        job->counted_at_ns = 0;
}

static void leave(struct work *work)
{
    struct client *client = client_of_work(work);
    struct server *server = client->server;
    struct client_job *job = client->work->job;
    size_t used = memory_used();
    job->call.promised_memory -= MIN(job->call.promised_memory, used - MIN(used, job->memory_before));
    server->memory.promised += job->call.promised_memory;
    push_queue_swap(&server->push_queue, &job->messages);
    server->running = job->interrupted;
    int64_t now_ns = clock_steady_ns();
    job->duration_ns += now_ns - job->counted_at_ns;
    job->counted_at_ns = now_ns;
    if (job->streams && job->out.size >= PIECE_SIZE && !job->reply.is_marked && !job->reply.overflowed &&
        !server->running)
        send_piece(client, job);
}

static const struct work_type client_work_type = {visit_keys, run, enter, leave};

static bool is_low(uint64_t limit)
{
    return limit > 0 && limit < LEAST_STREAMING_LIMIT;
}

/* Nothing else may be written to the client between the pieces. */
static bool can_stream(const struct client *client)
{
    const struct output_limit *limit = client_output_limit(client);
    return client->reply_mode == REPLIES_ON && !client_is_subscribed(client) &&
           !client->monitoring.linked_list && !client->backlog && !is_low(limit->hard) &&
           !is_low(limit->soft) && !is_low(client->server->settings.max_client_memory);
}

static void take_reply(struct client *client, struct client_job *job, size_t mark)
{
    struct buffer *tail = &client->output.tail;
    /* A block that has begun has its limit already. */
    if (tail->size == mark)
        client_reply_begin(client);
    buffer_append(&job->out, written_since(&client->reply, mark));
    tail->size = mark;
    job->reply = client->reply;
    job->reply.out = &job->out;
    job->reply.is_marked = client->reply.overflowed = false;
    job->limit = job->reply.limit -= MIN(job->reply.limit, mark);
}

struct client_work *jobs_make_spare_work(struct server *server)
{
    server->jobs.spare_work = memory_zeroed(1, sizeof(struct client_work));
    server->jobs.spare_work->work.type = &client_work_type;
    return server->jobs.spare_work;
}

struct client_work *jobs_keep_work(struct client *client)
{
    if (!client->work) {
        client->work = jobs_work_for(client);
        client->server->jobs.spare_work = NULL;
    }
    return client->work;
}

void jobs_start(struct client *client, const struct request *request, size_t mark)
{
    struct server *server = client->server;
    struct work *work = &jobs_keep_work(client)->work;
    struct transaction *transaction = server->transaction;
    server->transaction = transaction_create(server->engine);
    struct client_job *job = client->work->job = memory_zeroed(1, sizeof *job);
    waiters_remove(client);
    client_suspend(client, request, CLIENT_IN_JOB);
    client->work->request = client->suspended;

    bool is_block = request->entry->command->flags & RUNS_QUEUE;
    job->call = (struct call){.transaction = transaction,
                              .reply = &job->reply,
                              .client = client,
                              .memory_left = memory_guard_left,
                              .may_block = true,
                              .promised_memory = 2 * work->cost.memory_size};
    job->only_reads = work->cost.intent == INTENT_READ && !is_block;
    job->streams = job->only_reads && can_stream(client);
    take_reply(client, job, mark);
    push_queue_swap(&server->push_queue, &job->messages);
    if (is_block) {
        const struct client_multi *multi = &client->multi;
        job->shape = block_shape(&multi->block);
        work->logs_reads =
            !block_leaves_nothing(&multi->block, multi->database, transaction, &job->temporary_keys);
    } else {
        work->logs_reads = transaction->is_last_write = !job->only_reads;
    }
    server->memory.promised += job->call.promised_memory;
    server->jobs.count++;
    server->counters.jobs++;
    work->lsn = 0;
    scheduler_start(work, transaction);
    server_read_clock(server);
}

static void answer(struct client *client, struct client_job *job)
{
    struct server *server = client->server;
    /* No command is running, so the queue has no messages of its own. */
    push_queue_free(&server->push_queue);
    push_queue_swap(&server->push_queue, &job->messages);
    execute_account(client, client->suspended, job->has_streamed ? SLICE("") : buffer_slice(&job->out),
                    job->duration_ns);
    uint64_t position = client_reply_begin(client);
    if (client->reply_mode == REPLIES_ON && !job->reply.overflowed)
        output_adopt(&client->output, &job->out);
    client->reply.overflowed |= job->reply.overflowed && !is_given_up(client, job);
    client_answer(client, position, client->work->work.lsn);
}

bool jobs_answer(struct client *client)
{
    struct client_work *scheduled = client->work;
    struct client_job *job = scheduled->job;
    /* All that it could have taken may have expired. */
    bool has_reply = job->call.outcome != CALL_BLOCKED;
    scheduled->job = NULL;
    client->server->jobs.count--;
    transaction_destroy(scheduled->work.transaction);
    if (client->suspended->entry->command->flags & RUNS_QUEUE)
        client->server->jobs.is_heavy_shape[job->shape] = scheduled->work.slices > LIGHT_SLICES;
    if (has_reply) {
        answer(client, job);
        client_resume(client);
    } else {
        client_forget_work(client);
        client->state = CLIENT_WAITING;
    }
    buffer_free(&job->out);
    key_table_free(&job->temporary_keys);
    memory_free(job);
    return has_reply;
}

void jobs_postpone(struct client *client, int64_t until_ns)
{
    struct jobs *jobs = &client->server->jobs;
    scheduler_forget(&jobs_keep_work(client)->work);
    linked_list_append(&jobs->postponed, &client->work->postponed);
    if (!jobs->retry_at_ns || until_ns < jobs->retry_at_ns)
        jobs->retry_at_ns = until_ns;
}

void jobs_finish_all(struct server *server)
{
    scheduler_finish_all(server->engine);
    for (struct work *work; (work = scheduler_take(server->engine));) {
        struct client *client = client_of_work(work);
        if (!client_has_job(client) || !jobs_answer(client))
            jobs_postpone(client, server->now_ns);
    }
}
