#include "server/session/jobs.h"

#include "base/memory.h"
#include "base/number.h"
#include "server/clients/answer.h"
#include "server/clients/read_ahead.h"
#include "server/session/execute.h"
#include "server/state/waiters.h"

/* A command that runs as a job. Its reply is built aside, so it never waits for its reader. */
struct client_job {
    struct link link;
    struct client *client;
    struct job *job;
    struct transaction *transaction;
    struct buffer out;
    struct reply reply;
    size_t reply_limit; /* as it was at the start */
    uint64_t lsn;
    uint64_t counted_memory; /* its part of what the memory guard has promised */
    int64_t duration_ns;
    struct call call;
};

/* A walk over everything that a request will touch. A NULL key is a whole database. */
struct walk {
    void (*visit)(struct walk *walk, unsigned database, const struct slice *key, enum access access);
    struct client *client;
    struct transaction *holder;
    bool as_job;
    bool found; /* what a check looks for */
    unsigned database;
    const struct request *request;
};

static void visit_key(void *context, size_t index, bool written)
{
    struct walk *walk = context;
    bool writes = written || (walk->request->entry->command->flags & RUNS_SCRIPT);
    walk->visit(walk, walk->database, &request_args(walk->request)[index],
                writes ? ACCESS_WRITE : ACCESS_READ);
}

static void walk_command(struct walk *walk, const struct request *request)
{
    const struct command *command = request->entry->command;
    walk->request = request;
    command_visit_keys(command, request_args(request), request_arg_count(request), visit_key, walk);
    if (command->stays_within_keys &&
        command->stays_within_keys(request_args(request), request_arg_count(request)))
        return;
    if (command->flags & READS_DATABASE)
        walk->visit(walk, walk->database, NULL, ACCESS_READ);
    for (unsigned database = 0; (command->flags & WRITES_DATABASES) && database < DATABASE_COUNT; database++)
        walk->visit(walk, database, NULL, ACCESS_WRITE);
}

static void walk_request(struct walk *walk, const struct request *request)
{
    const struct client_multi *multi = &walk->client->multi;
    walk->database = walk->client->database;
    if (!(request->entry->command->flags & RUNS_QUEUE)) {
        walk_command(walk, request);
        return;
    }
    for (struct link *link = multi->watches.first; link; link = link->next) {
        const struct subscribed_name *subscribed = CONTAINER_OF(link, struct subscription, in_client)->name;
        walk->visit(walk, subscribed->database, &subscribed->text, ACCESS_READ);
    }
    for (size_t i = 0; i < multi->count; i++) {
        const struct request *queued = multi->queue[i];
        walk_command(walk, queued);
        int64_t selected;
        if ((queued->entry->command->flags & SELECTS) && integer_parse(queued->words[1], &selected) &&
            selected >= 0 && selected < DATABASE_COUNT)
            walk->database = (unsigned)selected;
    }
}

static void check_lock(struct walk *walk, unsigned database, const struct slice *key, enum access access)
{
    struct engine *engine = walk->client->server->engine;
    walk->found = walk->found || engine_must_wait(engine, database, key, access, walk->as_job);
}

static void take_lock(struct walk *walk, unsigned database, const struct slice *key, enum access access)
{
    transaction_hold(walk->holder, database, key, access);
}

/* Two keys may share a bit, which only makes a job wait when it need not. */
static void note_key(struct walk *walk, unsigned database, const struct slice *key, enum access access)
{
    struct client_waiting *waiting = &walk->client->waiting;
    const struct hash_key hash_key = {{database}};
    uint64_t bits = key ? UINT64_C(1) << (hash_bytes(&hash_key, *key) % 64) : UINT64_MAX;
    /* A job on a whole database runs alone, so it counts as a writer of everything. */
    *(access == ACCESS_WRITE || !key ? &waiting->writes : &waiting->reads) |= bits;
}

static bool meets_lock(struct client *client, const struct request *request, bool as_job)
{
    struct walk walk = {.visit = check_lock, .client = client, .as_job = as_job};
    walk_request(&walk, request);
    return walk.found;
}

static void note_keys(struct client *client, const struct request *request)
{
    client->waiting.reads = client->waiting.writes = 0;
    walk_request(&(struct walk){.visit = note_key, .client = client}, request);
}

static void make_wait(struct client *client, const struct request *request)
{
    client_suspend(client, request, client->state == CLIENT_BLOCKED ? CLIENT_BLOCKED : CLIENT_WAITING);
    linked_list_append(&client->server->jobs.waiting, &client->waiting.link);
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
        struct jobs *jobs = &client->server->jobs;
        if (!jobs->retry_at_ns || client->input.pouring_until_ns < jobs->retry_at_ns)
            jobs->retry_at_ns = client->input.pouring_until_ns;
        note_keys(client, request);
        make_wait(client, request);
    }
    return presence != CLIENT_PRESENT;
}

static bool must_wait_for_disk(struct client *client, const struct request *request)
{
    const struct client_multi *multi = &client->multi;
    unsigned flags = request->entry->command->flags;
    if (flags & RUNS_QUEUE)
        return (multi->flags & (WRITES | MAY_WRITE)) &&
               engine_write_must_wait(client->server->engine, multi->log_size, !multi->grows);
    return (flags & (WRITES | MAY_WRITE)) &&
           engine_write_must_wait(client->server->engine, request_log_size(request), flags & ONLY_REMOVES);
}

static bool hold_back(struct client *client, const struct request *request)
{
    struct server *server = client->server;
    /* A woken client takes what is there at once, or a later pop would pass it. */
    if (client->state != CLIENT_BLOCKED && must_wait_for_disk(client, request))
        server->jobs.waiting_for_log = true;
    else if ((server->jobs.running.count == 0 && !server->jobs.replaying) ||
             !meets_lock(client, request, false))
        return false;
    note_keys(client, request);
    make_wait(client, request);
    return true;
}

static void check_expiry(struct walk *walk, unsigned database, const struct slice *key, enum access access)
{
    (void)access;
    walk->found =
        walk->found || (key && engine_expiry_is_heavy(walk->client->server->engine, database, *key));
}

bool jobs_intercept(struct client *client, const struct request *request)
{
    bool may_wait_to_pop = (request->entry->command->flags & (BLOCKS | WRITES)) == (BLOCKS | WRITES);
    if ((may_wait_to_pop && doubts_presence(client, request)) || hold_back(client, request))
        return true;
    /* Scripts, EXEC and WATCH work on the client itself, and cannot be jobs. */
    if (!engine_has_member_deadlines(client->server->engine) ||
        (request->entry->command->flags & (MAY_WRITE | NOT_QUEUED | NO_SCRIPT)))
        return false;
    struct walk walk = {.visit = check_expiry, .client = client};
    walk_request(&walk, request);
    if (walk.found)
        jobs_start(client, request);
    return walk.found;
}

static bool would_pass_waiter(const struct client *client)
{
    const struct client_waiting *own = &client->waiting;
    for (struct link *link = client->server->jobs.waiting.first; link; link = link->next) {
        const struct client_waiting *other = CONTAINER_OF(link, struct client_waiting, link);
        if ((own->writes & (other->reads | other->writes)) || (own->reads & other->writes))
            return true;
    }
    return false;
}

static void count_promise(struct client_job *running, uint64_t size)
{
    running->client->server->memory.promised += size - running->counted_memory;
    running->counted_memory = size;
}

/* It commits by itself: the engine may finish a job on the spot to be rid of its key locks. */
static void run_job(struct job *job, void *argument)
{
    struct client_job *running = argument;
    running->call = (struct call){.transaction = running->transaction,
                                  .reply = &running->reply,
                                  .job = job,
                                  .client = running->client,
                                  .memory_left = memory_guard_left,
                                  .may_block = true};
    execute_call(&running->call, running->client->suspended);
    running->call.promised_memory = 0;
    count_promise(running, 0);
    running->lsn = transaction_commit(running->transaction);
}

void jobs_start(struct client *client, const struct request *request)
{
    struct server *server = client->server;
    note_keys(client, request);
    if (server->jobs.running.count == JOB_LIMIT || server->jobs.paused || would_pass_waiter(client) ||
        meets_lock(client, request, true)) {
        make_wait(client, request);
        return;
    }
    waiters_remove(client);
    client_suspend(client, request, CLIENT_IN_JOB);

    struct client_job *running = memory_zeroed(1, sizeof *running);
    running->client = client;
    client_reply_begin(client); /* for its limit */
    running->reply = client->reply;
    running->reply.out = &running->out;
    running->reply.limit -= MIN(running->reply.limit, client->output.tail.size);
    running->reply_limit = running->reply.limit;
    running->job = job_create(run_job, running);
    running->transaction = transaction_create(server->engine);
    transaction_begin(running->transaction, client->database, server_wall_ms(server));
    running->transaction->job = running->job;
    walk_request(&(struct walk){.visit = take_lock, .client = client, .holder = running->transaction},
                 client->suspended);
    linked_list_append(&server->jobs.running, &running->link);
    server->counters.jobs++;
}

static void answer(struct client_job *running)
{
    struct client *client = running->client;
    execute_account(client, client->suspended, buffer_slice(&running->out), running->duration_ns);
    uint64_t position = client_reply_begin(client);
    if (client->reply_mode == REPLIES_ON && !running->reply.overflowed)
        output_adopt(&client->output, &running->out);
    client->reply.overflowed |= running->reply.overflowed;
    client_answer(client, position, running->lsn);
    client_resume(client);
}

static void conclude(struct client_job *running)
{
    /* All that it could have taken had expired. */
    if (running->call.outcome == CALL_BLOCKED)
        make_wait(running->client, running->client->suspended);
    else
        answer(running);
    buffer_free(&running->out);
    transaction_destroy(running->transaction);
    job_destroy(running->job);
    memory_free(running);
}

/* Returns whether the job has ended. */
static bool run_slice(struct server *server, struct client_job *running)
{
    count_promise(running, 0);
    /* Memory comes and goes meanwhile. But the reply of a write may be the only copy of what it has taken. */
    if (!(running->client->suspended->entry->command->flags & WRITES))
        running->reply.limit =
            MIN(running->reply_limit, running->out.size + memory_guard_buffer_room(server));
    size_t before = memory_used();
    bool ended = job_run(running->job, JOB_SLICE_NS);
    size_t after = memory_used();
    running->call.promised_memory -= MIN(running->call.promised_memory, after - MIN(after, before));
    count_promise(running, running->call.promised_memory);
    return ended;
}

void jobs_work(struct server *server)
{
    struct link *link = linked_list_pop(&server->jobs.running);
    if (!link)
        return;
    struct client_job *running = CONTAINER_OF(link, struct client_job, link);
    int64_t started_ns = clock_steady_ns();
    bool ended = job_ended(running->job) || run_slice(server, running);
    server_read_clock(server);
    running->duration_ns += server->now_ns - started_ns;
    if (!ended) {
        linked_list_append(&server->jobs.running, link);
        return;
    }
    conclude(running);
    server->jobs.retry_is_due = true;
}

bool jobs_wait_is_over(const struct server *server)
{
    const struct jobs *jobs = &server->jobs;
    return (jobs->waiting_for_log && !engine_disk_is_behind(server->engine)) ||
           (jobs->retry_at_ns && server->now_ns >= jobs->retry_at_ns);
}

void jobs_finish_all(struct server *server)
{
    for (struct link *link; (link = linked_list_pop(&server->jobs.running));) {
        struct client_job *running = CONTAINER_OF(link, struct client_job, link);
        job_finish(running->job);
        conclude(running);
    }
}
