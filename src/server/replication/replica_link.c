#include "server/replication/replica_link.h"

#include "base/log.h"
#include "base/memory.h"
#include "engine/persistence/store_access.h"
#include "server/loop.h"
#include "server/replication/quorum.h"

#include <inttypes.h>

/* What one background task reads, and what may be unsent before more is fetched. */
#define LOAD_SIZE MIB
/* A copy keeps the log from being trimmed. It may grow by this much more than history or the data take. */
#define PIN_ALLOWANCE (64 * MIB)

static void free_replica_link(struct replica_link *replica_link)
{
    linked_list_remove(&replica_link->link);
    replica_reader_unpin(&replica_link->replica_reader);
    buffer_free(&replica_link->frames);
    memory_free(replica_link);
}

/* It is freed by a later replica_links_receive. */
static void close_replica_link(struct replica_link *replica_link, const char *why)
{
    struct replication *replication = replica_link->replication;
    if (replica_link->pace.awaited)
        quorum_drop(replica_link, why);
    else if (replica_link->stage != REPLICA_LINK_GREETED)
        log_notice("The replica %s port %" PRId64 " has gone: %s", replica_link->host, replica_link->port,
                   why);
    wire_close(&replica_link->wire);
    linked_list_remove(&replica_link->link);
    linked_list_append(&replication->ending_replica_links, &replica_link->link);
    replication->stirred = true;
    if (replication->replica_links.count == 0)
        log_tail_keep(engine_log_tail(replication->server->engine), false);
}

size_t replica_links_close_all(struct replication *replication, const char *why)
{
    size_t count = replication->replica_links.count;
    FOR_EACH_REPLICA_LINK (replica_link, &replication->replica_links)
        close_replica_link(replica_link, why);
    return count;
}

void replica_links_destroy(struct replication *replication)
{
    for (struct link *link; (link = linked_list_pop(&replication->replica_links));)
        linked_list_append(&replication->ending_replica_links, link);
    FOR_EACH_REPLICA_LINK (replica_link, &replication->ending_replica_links) {
        wire_close(&replica_link->wire);
        background_task_await(&replica_link->background_task);
        free_replica_link(replica_link);
    }
}

/* An address is "host:port", with an IPv6 host in brackets. */
static void take_host(char host[ADDRESS_SIZE], const char *address)
{
    bool bracketed = address[0] == '[';
    size_t size = (size_t)(strrchr(address, ':') - address) - (bracketed ? 2 : 0);
    *slice_copy(host, slice_of(address + bracketed, size)) = '\0';
}

/* Returns whether this is the first time that the process has connected. */
static bool note_run(struct replication *replication, int64_t run_id)
{
    if (run_id == 0)
        return true;
    for (size_t i = 0; i < KNOWN_RUN_LIMIT; i++)
        if (replication->known_runs[i] == run_id)
            return false;
    replication->known_runs[replication->known_run_count++ % KNOWN_RUN_LIMIT] = run_id;
    return true;
}

static bool may_be_same_replica(const struct replica_link *a, const struct replica_link *b)
{
    if (a->introduction.id && b->introduction.id)
        return a->introduction.id == b->introduction.id;
    return a->introduction.port == b->introduction.port && strcmp(a->peer, b->peer) == 0;
}

/* A connection can outlive its process, and then one replica would count twice. Clones of a whole disk share
 * an id, though. So a process displaces its like only when it is new: one that was alive comes back, and
 * stays. */
static void close_predecessors(struct replication *replication, const struct replica_link *replica_link)
{
    int64_t run_id = replica_link->introduction.run_id;
    bool is_new = note_run(replication, run_id);
    FOR_EACH_REPLICA_LINK (other, &replication->replica_links)
        if (is_new ? may_be_same_replica(replica_link, other) : other->introduction.run_id == run_id)
            close_replica_link(other, "it has connected again");
}

bool replica_link_start(struct replication *replication, struct client *client,
                        const struct introduction *introduction)
{
    struct server *server = replication->server;
    struct replica_link *replica_link = memory_zeroed(1, sizeof *replica_link);
    replica_link->introduction = *introduction;
    take_host(replica_link->peer, client->address);
    close_predecessors(replication, replica_link);
    if (replication->replica_links.count == REPLICA_LIMIT) {
        memory_free(replica_link);
        return false;
    }
    replica_link->replication = replication;
    replica_link->capacity = (struct capacity){UINT64_MAX, UINT64_MAX};
    const struct endpoint *announced = &replica_link->introduction.announced;
    replica_link->host = announced->host[0] ? announced->host : replica_link->peer;
    replica_link->port = announced->port ? announced->port : introduction->port;
    replica_link->wire = wire_open(client_surrender(client), server->now_ns);
    loop_watch_replication(server->loop, replica_link->wire.socket);
    linked_list_append(&replication->replica_links, &replica_link->link);
    log_tail_keep(engine_log_tail(replication->server->engine), true);

    struct log_identity greeting;
    replication_describe_store(replication, &greeting);
    buffer_append(&replica_link->wire.out, SLICE("+OK\r\n"));
    frame_append(&replica_link->wire.out, &(struct frame){FRAME_GREETING, .greeting = &greeting});
    return true;
}

/* Background tasks. */

static enum status seek(void *context, struct error *error)
{
    struct replica_link *replica_link = context;
    return replica_reader_begin_after(&replica_link->replica_reader, replica_link->replication->directory,
                                      replica_link->resume_lsn, replica_link->log_end, error);
}

/* STATUS_NOT_FOUND with the last of them. */
static enum status read_blobs(void *context, struct error *error)
{
    struct replica_link *replica_link = context;
    enum status status = STATUS_OK;
    if (replica_link->replica_reader.blobs_read == 0)
        status = replica_reader_begin_copy(&replica_link->replica_reader,
                                           replica_link->replication->directory, error);
    if (status != STATUS_OK)
        return STATUS_IO;
    while (status == STATUS_OK && replica_link->frames.size < LOAD_SIZE) {
        struct frame frame = {.kind = FRAME_BLOB};
        status = replica_reader_next_blob(&replica_link->replica_reader, &frame.bytes, error);
        if (status == STATUS_OK)
            frame_append(&replica_link->frames, &frame);
    }
    if (status == STATUS_NOT_FOUND)
        frame_append(&replica_link->frames, &(struct frame){.kind = FRAME_COPY_END});
    return status;
}

static void frame_run(void *out, struct log_run run)
{
    frame_append(out, &(struct frame){FRAME_LOG, .run = run});
}

static enum status read_log(void *context, struct error *error)
{
    struct replica_link *replica_link = context;
    return replica_reader_read_log(&replica_link->replica_reader, replica_link->log_end, LOAD_SIZE, frame_run,
                                   &replica_link->frames, error);
}

static void send_background_task(struct replica_link *replica_link, background_task_body *body)
{
    replica_link->log_end = log_tail_end(engine_log_tail(replica_link->replication->server->engine));
    background_task_start(&replica_link->background_task, &replica_link->replication->wakeup, body,
                          replica_link);
}

/* A fresh snapshot costs what has changed, and spares the replica a replay. */
static void begin_copy(struct replica_link *replica_link, const char *why)
{
    struct engine *engine = replica_link->replication->server->engine;
    log_notice("The replica %s port %" PRId64 " gets a full copy: %s", replica_link->host, replica_link->port,
               why);
    struct engine_stats stats;
    engine_stats(engine, &stats);
    replica_link->snapshot_number = stats.records_since_snapshot ? engine_request_snapshot(engine) : 0;
    replica_link->stage = REPLICA_LINK_AWAITING_SNAPSHOT;
    replica_link->replication->full_copies++;
}

/* It is asked by an estimate before a snapshot is taken for the copy, and again once that has its size. */
static enum status check_capacity(const struct replica_link *replica_link, bool has_snapshot,
                                  struct error *error)
{
    struct engine_stats stats;
    engine_stats(replica_link->replication->server->engine, &stats);
    uint64_t disk_size = has_snapshot
                             ? engine_store_space(replica_link->replication->server->engine, false).snapshot
                             : stats.data_disk_size;
    if (disk_size > replica_link->capacity.disk_size || stats.data_size > replica_link->capacity.memory_size)
        return error_set(error, STATUS_NO_SPACE, "it has no room for a copy");
    return STATUS_OK;
}

static void pin_history(struct replica_link *replica_link)
{
    struct store_stats stats;
    engine_store_stats(replica_link->replication->server->engine, &stats);
    uint64_t history_size = replica_link->replication->server->settings.engine.history_max_size;
    replica_link->pins_history = true;
    replica_link->pin_limit =
        stats.log_written_bytes + MAX(history_size, stats.snapshot_size) + PIN_ALLOWANCE;
}

static enum status conclude_background_task(struct replica_link *replica_link, struct error *error)
{
    enum status status = replica_link->background_task.status;
    wire_adopt(&replica_link->wire, &replica_link->frames);
    if (replica_link->stage == REPLICA_LINK_SEEKING && status == STATUS_NOT_FOUND) {
        begin_copy(replica_link, replica_link->background_task.error.text);
    } else if (replica_link->stage == REPLICA_LINK_SEEKING && status == STATUS_OK) {
        log_notice("The replica %s port %" PRId64 " resumes after LSN %" PRIu64, replica_link->host,
                   replica_link->port, replica_link->resume_lsn);
        replica_link->replication->resumptions++;
        replica_link->stage = REPLICA_LINK_SHIPPING;
    } else if (replica_link->stage == REPLICA_LINK_COPYING && status == STATUS_NOT_FOUND) {
        replica_link->stage = REPLICA_LINK_SHIPPING;
    } else if (status != STATUS_OK) {
        return error_set(error, status, "what it needs cannot be read: %s",
                         replica_link->background_task.error.text);
    }
    return STATUS_OK;
}

/* Receiving. */

static enum status take_frame(struct replica_link *replica_link, const struct frame *frame,
                              struct error *error)
{
    uint64_t last_lsn = engine_last_lsn(replica_link->replication->server->engine);
    bool greeted = replica_link->stage == REPLICA_LINK_GREETED;
    if (frame->kind == FRAME_RESUME && greeted && frame->resume_lsn <= last_lsn) {
        replica_link->stage = REPLICA_LINK_SEEKING;
        replica_link->resume_lsn = frame->resume_lsn;
        send_background_task(replica_link, seek);
    } else if (frame->kind == FRAME_COPY && greeted) {
        begin_copy(replica_link, "it asks for one");
    } else if (frame->kind == FRAME_COPY_WITHIN && greeted) {
        replica_link->capacity = frame->capacity;
        if (check_capacity(replica_link, false, error) != STATUS_OK)
            return STATUS_NO_SPACE;
        begin_copy(replica_link, "it has run out of room, and a copy takes less");
    } else if (frame->kind == FRAME_PROGRESS && !greeted && frame->progress.durable_lsn <= last_lsn) {
        quorum_note_progress(replica_link, frame->progress);
    } else if (frame->kind != FRAME_PULSE) {
        return error_set(error, STATUS_INVALID, "it sent a frame of kind %d that does not fit", frame->kind);
    }
    return STATUS_OK;
}

static enum status check_limits(const struct replica_link *replica_link, struct error *error)
{
    const struct server *server = replica_link->replication->server;
    int64_t silent_ms = (server->now_ns - replica_link->wire.heard_at_ns) / NS_PER_MS;
    if (silent_ms >= server->settings.replica_timeout_ms)
        return error_set(error, STATUS_IO, "it has not answered for %" PRId64 " ms", silent_ms);
    if (!replica_link->pins_history)
        return STATUS_OK;
    struct store_stats stats;
    engine_store_stats(replica_link->replication->server->engine, &stats);
    if (stats.log_written_bytes > replica_link->pin_limit)
        return error_set(error, STATUS_TOO_BIG, "the log has outgrown history-max-size during its copy");
    return STATUS_OK;
}

static enum status receive(struct replica_link *replica_link, bool pulse, struct error *error)
{
    enum status status = wire_receive(&replica_link->wire, replica_link->replication->server->now_ns, error);
    for (struct frame frame; status == STATUS_OK;) {
        status = wire_take(&replica_link->wire, false, &frame, error);
        if (status == STATUS_OK)
            status = take_frame(replica_link, &frame, error);
    }
    if (status != STATUS_BUSY)
        return status;
    status = background_task_collect(&replica_link->background_task)
                 ? conclude_background_task(replica_link, error)
                 : STATUS_OK;
    if (status != STATUS_OK || !pulse)
        return status;
    replica_link->owes_pulse = true;
    status = check_limits(replica_link, error);
    if (status == STATUS_OK)
        quorum_check_pace(replica_link);
    return status;
}

enum status replica_links_receive(struct replication *replication, bool stirred, bool pulse,
                                  struct error *error)
{
    FOR_EACH_REPLICA_LINK (replica_link, &replication->ending_replica_links)
        if (!replica_link->background_task.out || background_task_collect(&replica_link->background_task))
            free_replica_link(replica_link);
    bool is_followed = false;
    FOR_EACH_REPLICA_LINK (replica_link, &replication->replica_links) {
        replica_link->wire.readable |= stirred;
        replica_link->wire.writable |= stirred;
        if (receive(replica_link, pulse, error) != STATUS_OK)
            close_replica_link(replica_link, error->text);
        is_followed |= replica_link->stage != REPLICA_LINK_GREETED;
    }
    if (!is_followed || replication->role.replicated)
        return STATUS_OK;
    replication->role.replicated = true;
    return replication_save_role(replication, error);
}

/* Sending. */

static void fetch_log(struct replica_link *replica_link)
{
    struct log_tail *tail = engine_log_tail(replica_link->replication->server->engine);
    enum status status = STATUS_OK;
    while (status == STATUS_OK && wire_unsent(&replica_link->wire) < LOAD_SIZE)
        status =
            log_tail_read(tail, &replica_link->replica_reader.cursor, frame_run, &replica_link->wire.out);
    replica_link->has_more = status == STATUS_OK;
    if (status == STATUS_BUSY) {
        send_background_task(replica_link, read_log);
    } else if (replica_link->pins_history) {
        replica_reader_unpin(&replica_link->replica_reader);
        replica_link->pins_history = false;
    }
}

static enum status fetch(struct replica_link *replica_link, struct error *error)
{
    if (replica_link->stage == REPLICA_LINK_AWAITING_SNAPSHOT) {
        struct engine_stats stats;
        engine_stats(replica_link->replication->server->engine, &stats);
        if (stats.snapshots_ended < replica_link->snapshot_number)
            return STATUS_OK;
        if (check_capacity(replica_link, true, error) != STATUS_OK)
            return STATUS_NO_SPACE;
        replica_link->stage = REPLICA_LINK_COPYING;
        pin_history(replica_link);
    }
    if (replica_link->stage == REPLICA_LINK_COPYING)
        send_background_task(replica_link, read_blobs);
    else if (replica_link->stage == REPLICA_LINK_SHIPPING)
        fetch_log(replica_link);
    return STATUS_OK;
}

static void tell_standing(struct replica_link *replica_link)
{
    struct standing standing = quorum_standing(replica_link);
    if (!replica_link->owes_pulse && standing.confirmed_lsn == replica_link->told.confirmed_lsn &&
        standing.caught_up == replica_link->told.caught_up && standing.strict == replica_link->told.strict)
        return;
    frame_append(&replica_link->wire.out, &(struct frame){FRAME_STANDING, .standing = standing});
    replica_link->told = standing;
    replica_link->owes_pulse = false;
}

void replica_links_send(struct replication *replication)
{
    FOR_EACH_REPLICA_LINK (replica_link, &replication->replica_links) {
        bool has_room = wire_unsent(&replica_link->wire) < LOAD_SIZE;
        /* Before the records, which a replica must not show under an older standing. */
        if (has_room)
            tell_standing(replica_link);
        replica_link->has_more = !has_room && !replica_link->background_task.out;
        struct error error;
        if ((has_room && !replica_link->background_task.out && fetch(replica_link, &error) != STATUS_OK) ||
            wire_send(&replica_link->wire, &error) != STATUS_OK)
            close_replica_link(replica_link, error.text);
    }
}

bool replica_links_are_busy(const struct replication *replication)
{
    FOR_EACH_REPLICA_LINK (replica_link, &replication->replica_links)
        if (replica_link->wire.readable ||
            (replica_link->wire.writable && (replica_link->has_more || wire_unsent(&replica_link->wire) > 0)))
            return true;
    return false;
}
