#include "server/replication/primary_link.h"

#include "base/log.h"
#include "base/memory.h"
#include "engine/persistence/store_access.h"
#include "server/loop.h"
#include "server/replication/initial_sync.h"
#include "server/session/jobs.h"
#include "storage/snapshot/blob.h"

#include <inttypes.h>

#define RETRY_NS (100 * NS_PER_MS)
/* After a failure that trying again is unlikely to cure. */
#define SLOW_RETRY_NS NS_PER_SECOND

enum {
    RECORDS_A_CLOCK_READING = 16,
};

struct dialing {
    struct link link;
    struct background_task background_task;
    struct dial dial;
};

struct primary_link *primary_link_create(struct replication *replication)
{
    struct primary_link *primary_link = memory_zeroed(1, sizeof *primary_link);
    primary_link->replication = replication;
    primary_link->wire.socket = -1;
    primary_link->down_since_ns = replication->server->now_ns;
    return primary_link;
}

static void free_dialing(struct dialing *dialing)
{
    linked_list_remove(&dialing->link);
    wire_close(&(struct wire){.socket = dialing->dial.socket});
    memory_free(dialing);
}

static void hang_up(struct primary_link *primary_link)
{
    if (primary_link_is_up(primary_link))
        primary_link->down_since_ns = primary_link->replication->server->now_ns;
    if (primary_link->dialing)
        linked_list_append(&primary_link->old_dialings, &primary_link->dialing->link);
    primary_link->dialing = NULL;
    wire_close(&primary_link->wire);
    unpacker_free(&primary_link->unpacker);
    primary_link->unpacker = (struct unpacker){0};
    primary_link->standing = (struct standing){0};
    primary_link->in_run = primary_link->has_more = false;
    primary_link->abandons_copy = primary_link->copy != NULL;
    primary_link->stage = PRIMARY_LINK_IDLE;
    primary_link->replication->stirred = true;
}

void primary_link_destroy(struct primary_link *primary_link)
{
    hang_up(primary_link);
    for (struct link *link; (link = linked_list_pop(&primary_link->old_dialings));) {
        struct dialing *dialing = CONTAINER_OF(link, struct dialing, link);
        background_task_await(&dialing->background_task);
        free_dialing(dialing);
    }
    if (primary_link->copy)
        copy_destroy(primary_link->copy);
    memory_free(primary_link);
}

/* With no primary to ask, readers see all that is here, unless `sync-replicas` was above 1. */
static void part(struct primary_link *primary_link)
{
    struct replication *replication = primary_link->replication;
    if (primary_link->stage == PRIMARY_LINK_FOLLOWING && !replication->strict)
        replication_confirm(replication, UINT64_MAX, false);
    hang_up(primary_link);
}

void primary_link_restart(struct primary_link *primary_link)
{
    if (!replication_is_replica(primary_link->replication))
        primary_link->down_since_ns = primary_link->replication->server->now_ns;
    part(primary_link);
    primary_link->shortage.must_drop = false;
    primary_link->retry_at_ns = 0;
    primary_link->trouble.text[0] = '\0';
}

static void give_up(struct primary_link *primary_link, enum status status, const struct error *why)
{
    const struct replication *replication = primary_link->replication;
    struct error refused;
    if (primary_link->copy && (status == STATUS_NO_SPACE || status == STATUS_TOO_BIG)) {
        shortage_note_failed_copy(&primary_link->shortage, status);
    } else if (primary_link->stage == PRIMARY_LINK_COPYING && !primary_link->copy &&
               primary_link->shortage.has_asked) {
        /* The primary hangs up if its data would not fit. */
        status =
            error_set(&refused, STATUS_NO_SPACE,
                      "this server has too little disk or memory for its log, and for a copy of its data");
        why = &refused;
    }
    if (strcmp(why->text, primary_link->trouble.text) != 0)
        log_warning("Not following %s port %" PRId64 ": %s", replication->role.primary.host,
                    replication->role.primary.port, why->text);
    primary_link->trouble = *why;
    bool may_pass = status == STATUS_IO && !primary_link->copy;
    primary_link->retry_at_ns = replication->server->now_ns + (may_pass ? RETRY_NS : SLOW_RETRY_NS);
    part(primary_link);
}

/* Connecting. */

static void start_dialing(struct primary_link *primary_link)
{
    const struct replication *replication = primary_link->replication;
    const struct settings *settings = &replication->server->settings;
    struct dialing *dialing = memory_zeroed(1, sizeof *dialing);
    dialing->dial = (struct dial){replication->role.primary, .introduction = replication->introduction,
                                  .timeout_ms = settings->replica_timeout_ms, .socket = -1};
    memcpy(dialing->dial.password, settings->masterauth, sizeof settings->masterauth);
    background_task_start(&dialing->background_task, &replication->wakeup, dial_primary, &dialing->dial);
    primary_link->dialing = dialing;
    primary_link->stage = PRIMARY_LINK_DIALING;
}

static void end_dialing(struct primary_link *primary_link)
{
    struct server *server = primary_link->replication->server;
    struct dialing *dialing = primary_link->dialing;
    primary_link->dialing = NULL;
    if (dialing->background_task.status == STATUS_OK) {
        primary_link->wire = wire_open(dialing->dial.socket, server->now_ns);
        loop_watch_replication(server->loop, primary_link->wire.socket);
        primary_link->stage = PRIMARY_LINK_AWAITING_GREETING;
    } else {
        give_up(primary_link, dialing->background_task.status, &dialing->background_task.error);
    }
    memory_free(dialing);
}

static void tend_background_tasks(struct primary_link *primary_link)
{
    const struct replication *replication = primary_link->replication;
    for (struct link *link = primary_link->old_dialings.first, *next; link; link = next) {
        next = link->next;
        struct dialing *dialing = CONTAINER_OF(link, struct dialing, link);
        if (background_task_collect(&dialing->background_task))
            free_dialing(dialing);
    }
    if (primary_link->abandons_copy && copy_abandon(primary_link->copy)) {
        copy_destroy(primary_link->copy);
        primary_link->copy = NULL;
        primary_link->abandons_copy = false;
    }
    if (primary_link->dialing && background_task_collect(&primary_link->dialing->background_task))
        end_dialing(primary_link);
    if (primary_link->stage != PRIMARY_LINK_IDLE || !replication_is_replica(replication) ||
        primary_link->copy)
        return;
    if (primary_link->shortage.must_drop)
        initial_sync_drop_data(primary_link);
    else if (replication->server->now_ns >= primary_link->retry_at_ns)
        start_dialing(primary_link);
}

/* Receiving. A failure ends the connection, and sets `*final` if it is the store's. */

/* The old data is given up before a copy is loaded, so one that cannot fit must not be taken. */
static enum status take_blob(struct primary_link *primary_link, struct slice bytes, struct error *error)
{
    struct blob blob;
    enum status status = blob_parse(bytes, &blob, error);
    if (status != STATUS_OK)
        return status;
    primary_link->copy_raw_size = (primary_link->copy ? primary_link->copy_raw_size : 0) + blob.raw_size;
    /* Up to a quarter of a snapshot's pages are dead. */
    if (primary_link->copy_raw_size / 4 * 3 > memory_guard_capacity(primary_link->replication->server))
        return error_set(error, STATUS_TOO_BIG, "this server has no memory for a copy of its data");
    initial_sync_take_blob(primary_link, bytes);
    return STATUS_OK;
}

static enum status take_frame(struct primary_link *primary_link, const struct frame *frame, bool *final,
                              struct error *error)
{
    enum primary_link_stage stage = primary_link->stage;
    if (frame->kind == FRAME_GREETING && stage == PRIMARY_LINK_AWAITING_GREETING)
        return initial_sync_answer(primary_link, frame, final, error);
    if (frame->kind == FRAME_STANDING && stage != PRIMARY_LINK_AWAITING_GREETING) {
        initial_sync_take_standing(primary_link, frame->standing);
    } else if (frame->kind == FRAME_BLOB && stage != PRIMARY_LINK_AWAITING_GREETING) {
        return take_blob(primary_link, frame->bytes, error);
    } else if (frame->kind == FRAME_COPY_END && primary_link->copy) {
        primary_link->copy->ended = true;
    } else if (frame->kind == FRAME_LOG && stage == PRIMARY_LINK_FOLLOWING) {
        primary_link->run = frame->run;
        primary_link->in_run = true;
    } else {
        return error_set(error, STATUS_INVALID, "it sent a frame of kind %d that does not fit", frame->kind);
    }
    return STATUS_OK;
}

static enum status take_record(struct primary_link *primary_link, bool *final, struct error *error)
{
    struct engine *engine = primary_link->replication->server->engine;
    struct log_record record;
    enum status status = stream_next_record(&primary_link->unpacker, &primary_link->run,
                                            engine_received_lsn(engine), &record, error);
    primary_link->in_run = status == STATUS_OK;
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    status = shortage_check_memory(primary_link->replication->server, record.bytes.size, error);
    if (status == STATUS_OK)
        status = engine_receive(engine, record.bytes, record.time_us, error);
    bool lacks_room = status == STATUS_NO_SPACE || status == STATUS_TOO_BIG;
    if (lacks_room)
        primary_link->shortage.record_size = record.bytes.size;
    *final = status != STATUS_OK && status != STATUS_INVALID && !lacks_room;
    return status;
}

static bool wants_input(const struct primary_link *primary_link)
{
    if (primary_link->copy)
        return primary_link->stage == PRIMARY_LINK_COPYING && copy_has_room(primary_link->copy);
    return primary_link->stage >= PRIMARY_LINK_AWAITING_GREETING &&
           engine_can_receive(primary_link->replication->server->engine);
}

/* Works for a slice. The wire is read only when all before was taken, as a run points into its input. */
static enum status take_input(struct primary_link *primary_link, bool *final, struct error *error)
{
    int64_t now_ns = primary_link->replication->server->now_ns;
    enum status status = STATUS_OK;
    primary_link->has_more = true;
    for (unsigned steps = 1; status == STATUS_OK; steps++) {
        if (!wants_input(primary_link)) {
            /* The primary can't be heard while nobody listens. */
            primary_link->wire.heard_at_ns = now_ns;
            break;
        }
        if (steps % RECORDS_A_CLOCK_READING == 0 && clock_steady_ns() - now_ns >= JOB_SLICE_NS)
            break;
        struct frame frame;
        if (primary_link->in_run) {
            status = take_record(primary_link, final, error);
        } else if ((status = wire_take(&primary_link->wire, true, &frame, error)) == STATUS_OK) {
            status = take_frame(primary_link, &frame, final, error);
        } else if (status == STATUS_BUSY && primary_link->wire.readable) {
            status = wire_receive(&primary_link->wire, now_ns, error);
        }
    }
    primary_link->has_more = status == STATUS_OK;
    return status == STATUS_BUSY ? STATUS_OK : status;
}

static enum status follow(struct primary_link *primary_link, bool *final, struct error *error)
{
    const struct server *server = primary_link->replication->server;
    enum status status = take_input(primary_link, final, error);
    if (status == STATUS_OK && primary_link->copy)
        status = initial_sync_work(primary_link, error);
    if (status == STATUS_OK && !primary_link->has_more &&
        (server->now_ns - primary_link->wire.heard_at_ns) / NS_PER_MS >= server->settings.replica_timeout_ms)
        return error_set(error, STATUS_IO, "it has been silent for replica-timeout");
    return status;
}

static enum status apply(struct primary_link *primary_link, struct error *error)
{
    struct server *server = primary_link->replication->server;
    enum applying before = primary_link->applying;
    enum status status = engine_apply_work(server->engine, &primary_link->applying, error);
    server->jobs.replaying = primary_link->applying == APPLYING_HOLDS_KEYS;
    server->jobs.paused = primary_link->applying == APPLYING_AWAITS_JOBS;
    if (status == STATUS_OK && before != APPLYING_NOTHING && !server->jobs.replaying && !server->jobs.paused)
        jobs_retry_waiting(server);
    return status;
}

enum status primary_link_receive(struct primary_link *primary_link, bool stirred, bool pulse,
                                 struct error *error)
{
    primary_link->owes_pulse |= pulse;
    if (primary_link->stage == PRIMARY_LINK_LOADING)
        return STATUS_OK;
    tend_background_tasks(primary_link);
    if (primary_link->stage == PRIMARY_LINK_LOADING)
        return STATUS_OK;
    primary_link->wire.readable |= stirred;
    primary_link->wire.writable |= stirred;
    bool final = false;
    enum status status = primary_link->wire.socket >= 0 ? follow(primary_link, &final, error) : STATUS_OK;
    if (final)
        return status;
    if (status != STATUS_OK)
        give_up(primary_link, status, error);
    return primary_link->stage == PRIMARY_LINK_LOADING ? STATUS_OK : apply(primary_link, error);
}

void primary_link_take_engine(struct primary_link *primary_link)
{
    struct error error;
    primary_link->applying = APPLYING_NOTHING;
    primary_link->wire.heard_at_ns = primary_link->replication->server->now_ns;
    primary_link->replication->stirred = true;
    enum status status = initial_sync_conclude(primary_link, &error);
    if (status != STATUS_OK)
        give_up(primary_link, STATUS_INVALID, &error);
}

static void report(struct primary_link *primary_link)
{
    struct frame frame = {.kind = FRAME_PULSE};
    if (primary_link->stage == PRIMARY_LINK_FOLLOWING) {
        struct engine *engine = primary_link->replication->server->engine;
        uint64_t durable_lsn = engine_synced_lsn(engine);
        frame = (struct frame){FRAME_PROGRESS,
                               .progress = {durable_lsn, MIN(durable_lsn, engine_last_lsn(engine))}};
        primary_link->owes_pulse |=
            memcmp(&frame.progress, &primary_link->reported, sizeof frame.progress) != 0;
        primary_link->reported = frame.progress;
    }
    if (primary_link->owes_pulse)
        frame_append(&primary_link->wire.out, &frame);
    primary_link->owes_pulse = false;
}

/* A lost connection is noticed by the next receive. */
void primary_link_send(struct primary_link *primary_link)
{
    if (primary_link->wire.socket < 0)
        return;
    if (wire_unsent(&primary_link->wire) == 0 || primary_link->wire.writable)
        report(primary_link);
    struct error ignored;
    if (wire_send(&primary_link->wire, &ignored) != STATUS_OK)
        primary_link->wire.writable = false;
}

bool primary_link_is_busy(const struct primary_link *primary_link)
{
    return primary_link->stage != PRIMARY_LINK_LOADING &&
           (primary_link->applying != APPLYING_NOTHING ||
            (primary_link->has_more && wants_input(primary_link)));
}
