#include "server/replication/primary/replica_link.h"

#include "base/log.h"
#include "base/memory.h"
#include "engine/persistence/store_access.h"
#include "server/replication/primary/quorum.h"
#include "server/replication/state/own_log.h"

#include "engine/replica/replication.h"
#include <inttypes.h>

/* What one background task reads, and what may be unsent before more is fetched. */
#define LOAD_SIZE MIB
/* A copy keeps the log from being trimmed. It may grow by this much more than history or the data take. */
#define PIN_ALLOWANCE (64 * MIB)

static void free_replica_link(struct replica_link *replica)
{
    linked_list_remove(&replica->link);
    replica_reader_unpin(&replica->reader);
    buffer_free(&replica->frames);
    memory_free(replica);
}

/* It is freed by a later replica_links_receive. */
static void close_replica_link(struct replica_link *replica, const char *why)
{
    struct replication *replication = replica->replication;
    if (replica->pace.awaited && replication->switchover.stage != SWITCHOVER_HANDING_OVER)
        quorum_drop(replica, why);
    else if (replica->stage != REPLICA_LINK_GREETED)
        log_notice("The replica %s port %" PRId64 " has gone: %s", replica->address.host,
                   replica->address.port, why);
    wire_close(&replica->wire);
    linked_list_remove(&replica->link);
    linked_list_append(&replication->ending_replica_links, &replica->link);
    replication->stirred = true;
    if (replication->replica_links.count == 0)
        log_tail_keep(engine_log_tail(replication->server->engine), false);
}

size_t replica_links_close_all(struct replication *replication, const char *why)
{
    size_t count = replication->replica_links.count;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        close_replica_link(replica, why);
    return count;
}

void replica_links_destroy(struct replication *replication)
{
    for (struct link *link; (link = linked_list_pop(&replication->replica_links));)
        linked_list_append(&replication->ending_replica_links, link);
    FOR_EACH_REPLICA_LINK (replica, &replication->ending_replica_links) {
        wire_close(&replica->wire);
        background_task_await(&replica->task);
        free_replica_link(replica);
    }
}

/* Returns whether this is the first time that the process has connected. */
static bool note_run(struct replication *replication, int64_t run_id)
{
    for (size_t i = 0; i < KNOWN_RUN_LIMIT; i++)
        if (replication->known_runs[i] == run_id)
            return false;
    replication->known_runs[replication->known_run_count++ % KNOWN_RUN_LIMIT] = run_id;
    return true;
}

/* A connection can outlive its process, and then one replica would count twice. Clones of a whole disk share
 * an id, though. So a process displaces its like only when it is new: one that was alive comes back, and
 * stays. */
bool replica_links_make_room(struct replication *replication, const struct introduction *introduction)
{
    bool is_new = note_run(replication, introduction->run_id);
    FOR_EACH_REPLICA_LINK (other, &replication->replica_links)
        if (is_new ? other->introduction.id == introduction->id
                   : other->introduction.run_id == introduction->run_id)
            close_replica_link(other, "it has connected again");
    return replication->replica_links.count < REPLICA_LIMIT;
}

static void greet(struct replica_link *replica)
{
    struct greeting greeting;
    own_log_greet(replica->replication, &greeting);
    frame_append(&replica->wire.out, &(struct stream_frame){FRAME_GREETING, .greeting = &greeting});
    replica->owes_greeting = false;
    replica->told_group_id = greeting.group.id;
    replica->told_group_version = greeting.group.version;
}

void replica_link_start(struct replication *replication, struct transport transport,
                        const struct introduction *introduction)
{
    struct replica_link *replica = memory_zeroed(1, sizeof *replica);
    replica->replication = replication;
    replica->introduction = *introduction;
    replica->address = introduction_address(introduction);
    replica->capacity = (struct capacity){UINT64_MAX, UINT64_MAX};
    replica->wire = wire_open(replication->server, transport);
    linked_list_append(&replication->replica_links, &replica->link);
    log_tail_keep(engine_log_tail(replication->server->engine), true);
    buffer_append(&replica->wire.out, SLICE("+OK\r\n"));
    greet(replica);
}

/* Background tasks. */

static enum status seek(void *context, struct error *error)
{
    struct replica_link *replica = context;
    return replica_reader_begin_after(&replica->reader, replica->replication->disk,
                                      replica->replication->directory, replica->resume_lsn, replica->log_end,
                                      error);
}

/* STATUS_NOT_FOUND with the last of them. */
static enum status read_blobs(void *context, struct error *error)
{
    struct replica_link *replica = context;
    enum status status = STATUS_OK;
    if (replica->reader.blobs_read == 0)
        status = replica_reader_begin_copy(&replica->reader, replica->replication->disk,
                                           replica->replication->directory, error);
    if (status != STATUS_OK)
        return STATUS_IO;
    while (status == STATUS_OK && replica->frames.size < LOAD_SIZE) {
        struct stream_frame frame = {.kind = FRAME_BLOB};
        status = replica_reader_next_blob(&replica->reader, &frame.bytes, error);
        if (status == STATUS_OK)
            frame_append(&replica->frames, &frame);
    }
    if (status == STATUS_NOT_FOUND)
        frame_append(&replica->frames, &(struct stream_frame){.kind = FRAME_COPY_END});
    return status;
}

static void frame_run(void *out, struct log_run run)
{
    frame_append(out, &(struct stream_frame){FRAME_LOG, .run = run});
}

static enum status read_log(void *context, struct error *error)
{
    struct replica_link *replica = context;
    return replica_reader_read_log(&replica->reader, replica->log_end, LOAD_SIZE, frame_run, &replica->frames,
                                   error);
}

static void start_task(struct replica_link *replica, background_task_body *body)
{
    replica->log_end = log_tail_end(engine_log_tail(replica->replication->server->engine));
    background_task_start(&replica->task, &replica->replication->wakeup, body, replica);
}

/* A fresh snapshot costs what has changed, and spares the replica a replay. */
static void begin_copy(struct replica_link *replica, const char *why)
{
    struct engine *engine = replica->replication->server->engine;
    log_notice("The replica %s port %" PRId64 " gets a full copy: %s", replica->address.host,
               replica->address.port, why);
    struct engine_stats stats;
    engine_stats(engine, &stats);
    replica->snapshot_number = stats.records_since_snapshot ? engine_request_snapshot(engine) : 0;
    replica->stage = REPLICA_LINK_AWAITING_SNAPSHOT;
    replica->replication->full_copies++;
}

/* It is asked by an estimate before a snapshot is taken for the copy, and again once that has its size. */
static enum status check_capacity(const struct replica_link *replica, bool has_snapshot, struct error *error)
{
    struct engine_stats stats;
    engine_stats(replica->replication->server->engine, &stats);
    uint64_t disk_size = has_snapshot
                             ? engine_store_space(replica->replication->server->engine, false).snapshot
                             : stats.data_disk_size;
    if (disk_size > replica->capacity.disk_size || stats.data_size > replica->capacity.memory_size)
        return error_set(error, STATUS_NO_SPACE, "it has no room for a copy");
    return STATUS_OK;
}

static void pin_history(struct replica_link *replica)
{
    struct store_stats stats;
    engine_store_stats(replica->replication->server->engine, &stats);
    uint64_t history_size = replica->replication->server->settings.engine.history_max_size;
    replica->pins_history = true;
    replica->pin_limit = stats.log_written_bytes + MAX(history_size, stats.snapshot_size) + PIN_ALLOWANCE;
}

static enum status conclude_task(struct replica_link *replica, struct error *error)
{
    enum status status = replica->task.status;
    wire_adopt(&replica->wire, &replica->frames);
    if (replica->stage == REPLICA_LINK_SEEKING && status == STATUS_NOT_FOUND) {
        begin_copy(replica, replica->task.error.text);
    } else if (replica->stage == REPLICA_LINK_SEEKING && status == STATUS_OK) {
        log_notice("The replica %s port %" PRId64 " resumes after LSN %" PRIu64, replica->address.host,
                   replica->address.port, replica->resume_lsn);
        replica->replication->resumptions++;
        replica->stage = REPLICA_LINK_SHIPPING;
    } else if (replica->stage == REPLICA_LINK_COPYING && status == STATUS_NOT_FOUND) {
        replica->stage = REPLICA_LINK_SHIPPING;
    } else if (status != STATUS_OK) {
        return error_set(error, status, "what it needs cannot be read: %s", replica->task.error.text);
    }
    return STATUS_OK;
}

/* Receiving. */

static enum status take_frame(struct replica_link *replica, const struct stream_frame *frame,
                              struct error *error)
{
    const struct replication *replication = replica->replication;
    uint64_t last_lsn = engine_received_lsn(replication->server->engine);
    bool greeted = replica->stage == REPLICA_LINK_GREETED;
    if (!replication->serves && !replication->is_held)
        return error_set(error, STATUS_INVALID, "this server is no primary");
    if (frame->kind == FRAME_RESUME && greeted && frame->resume_lsn <= last_lsn) {
        replica->stage = REPLICA_LINK_SEEKING;
        replica->resume_lsn = frame->resume_lsn;
        start_task(replica, seek);
    } else if (frame->kind == FRAME_COPY && greeted) {
        begin_copy(replica, "it asks for one");
    } else if (frame->kind == FRAME_COPY_WITHIN && greeted) {
        replica->capacity = frame->capacity;
        if (check_capacity(replica, false, error) != STATUS_OK)
            return STATUS_NO_SPACE;
        begin_copy(replica, "it has run out of room, and a copy takes less");
    } else if (frame->kind == FRAME_PROGRESS && frame->progress.durable_lsn <= last_lsn) {
        quorum_note_progress(replica, frame->progress);
    } else if (frame->kind != FRAME_PULSE) {
        return error_set(error, STATUS_INVALID, "it sent a frame of kind %d that does not fit", frame->kind);
    }
    return STATUS_OK;
}

static enum status check_limits(const struct replica_link *replica, struct error *error)
{
    const struct server *server = replica->replication->server;
    int64_t silent_ms = (server->now_ns - replica->wire.heard_at_ns) / NS_PER_MS;
    if (silent_ms >= server->settings.replica_timeout_ms)
        return error_set(error, STATUS_IO, "it has not answered for %" PRId64 " ms", silent_ms);
    if (!replica->pins_history)
        return STATUS_OK;
    struct store_stats stats;
    engine_store_stats(replica->replication->server->engine, &stats);
    if (stats.log_written_bytes > replica->pin_limit)
        return error_set(error, STATUS_TOO_BIG, "the log has outgrown history-max-size during its copy");
    return STATUS_OK;
}

static enum status receive(struct replica_link *replica, bool pulse, struct error *error)
{
    enum status status = wire_receive(&replica->wire, replica->replication->server->now_ns, error);
    for (struct stream_frame frame; status == STATUS_OK;) {
        status = wire_take(&replica->wire, false, &frame, error);
        if (status == STATUS_OK)
            status = take_frame(replica, &frame, error);
    }
    if (status != STATUS_BUSY)
        return status;
    status = background_task_collect(&replica->task) ? conclude_task(replica, error) : STATUS_OK;
    if (status != STATUS_OK || !pulse)
        return status;
    replica->owes_pulse = true;
    status = check_limits(replica, error);
    if (status == STATUS_OK)
        quorum_check_pace(replica);
    return status;
}

void replica_links_receive(struct replication *replication, bool stirred, bool pulse)
{
    FOR_EACH_REPLICA_LINK (replica, &replication->ending_replica_links)
        if (!replica->task.out || background_task_collect(&replica->task))
            free_replica_link(replica);
    bool is_followed = false;
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        if (stirred)
            transport_assume_ready(&replica->wire.transport);
        struct error error;
        if (receive(replica, pulse, &error) != STATUS_OK)
            close_replica_link(replica, error.text);
        is_followed |= replica->stage != REPLICA_LINK_GREETED;
    }
    if (!is_followed || replication->role.replicated)
        return;
    replication->role.replicated = true;
    own_log_save_role(replication);
}

/* Sending. */

static void fetch_log(struct replica_link *replica)
{
    struct log_tail *tail = engine_log_tail(replica->replication->server->engine);
    enum status status = STATUS_OK;
    while (status == STATUS_OK && wire_unsent(&replica->wire) < LOAD_SIZE)
        status = log_tail_read(tail, &replica->reader.cursor, frame_run, &replica->wire.out);
    replica->has_more = status == STATUS_OK;
    if (status == STATUS_BUSY) {
        start_task(replica, read_log);
    } else if (replica->pins_history) {
        replica_reader_unpin(&replica->reader);
        replica->pins_history = false;
    }
}

static enum status fetch(struct replica_link *replica, struct error *error)
{
    if (replica->stage == REPLICA_LINK_AWAITING_SNAPSHOT) {
        struct engine_stats stats;
        engine_stats(replica->replication->server->engine, &stats);
        if (stats.snapshots_ended < replica->snapshot_number)
            return STATUS_OK;
        if (check_capacity(replica, true, error) != STATUS_OK)
            return STATUS_NO_SPACE;
        replica->stage = REPLICA_LINK_COPYING;
        pin_history(replica);
    }
    if (replica->stage == REPLICA_LINK_COPYING)
        start_task(replica, read_blobs);
    else if (replica->stage == REPLICA_LINK_SHIPPING)
        fetch_log(replica);
    return STATUS_OK;
}

static void tell_standing(struct replica_link *replica)
{
    const struct group *group = &replica->replication->role.group;
    if (replica->replication->serves && (replica->owes_greeting || group->id != replica->told_group_id ||
                                         group->version != replica->told_group_version))
        greet(replica);
    struct standing standing = quorum_standing(replica), *told = &replica->told;
    standing.takes_over = replica->takes_over;
    standing.taken_id = replica->taken_id;
    if (!replica->owes_pulse && standing.confirmed_lsn == told->confirmed_lsn &&
        standing.caught_up == told->caught_up && standing.strict == told->strict &&
        standing.takes_over == told->takes_over)
        return;
    frame_append(&replica->wire.out, &(struct stream_frame){FRAME_STANDING, .standing = standing});
    replica->told = standing;
    replica->owes_pulse = false;
}

void replica_links_send(struct replication *replication)
{
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links) {
        bool has_room = wire_unsent(&replica->wire) < LOAD_SIZE;
        /* Before the records, which a replica must not show under an older standing. */
        if (has_room)
            tell_standing(replica);
        replica->has_more = !has_room && !replica->task.out;
        struct error error;
        if ((has_room && !replica->task.out && fetch(replica, &error) != STATUS_OK) ||
            wire_send(&replica->wire, &error) != STATUS_OK)
            close_replica_link(replica, error.text);
    }
}

bool replica_links_are_busy(const struct replication *replication)
{
    FOR_EACH_REPLICA_LINK (replica, &replication->replica_links)
        if (replica->wire.transport.readable ||
            (replica->wire.transport.writable && (replica->has_more || wire_unsent(&replica->wire) > 0)))
            return true;
    return false;
}
