#include "server/replication/replica/primary_link.h"

#include "base/log.h"
#include "base/memory.h"
#include "engine/persistence/store_access.h"
#include "server/replication/replica/initial_sync_internal.h"
#include "server/replication/state/own_log.h"
#include "storage/snapshot/blob.h"

#include "server/replication/replica/rewinding_internal.h"
#include <inttypes.h>

#define RETRY_NS (100 * NS_PER_MS)
/* After a failure that trying again is unlikely to cure. */
#define SLOW_RETRY_NS NS_PER_SECOND

enum {
    RECORDS_A_CLOCK_READING = 16,
};

struct primary_link *primary_link_create(struct replication *replication)
{
    struct primary_link *link = memory_zeroed(1, sizeof *link);
    link->replication = replication;
    link->down_since_ns = link->greeted_at_ns = replication->server->now_ns;
    return link;
}

static void hang_up(struct primary_link *link)
{
    if (primary_link_is_up(link))
        link->down_since_ns = link->replication->server->now_ns;
    dial_abandon(link->replication, &link->dial);
    wire_close(&link->wire);
    unpacker_free(&link->unpacker);
    link->unpacker = (struct unpacker){0};
    link->standing = (struct standing){0};
    link->in_run = link->has_more = false;
    link->abandons_copy = link->copy != NULL;
    link->stage = PRIMARY_LINK_IDLE;
    link->replication->stirred = true;
}

void primary_link_destroy(struct primary_link *link)
{
    hang_up(link);
    buffer_free(&link->rewinding.note);
    if (link->copy)
        copy_destroy(link->copy);
    memory_free(link);
}

/* With no primary to ask, readers see all that is here, unless `sync-replicas` was above 1. */
static void part(struct primary_link *link)
{
    struct replication *replication = link->replication;
    if (link->stage == PRIMARY_LINK_FOLLOWING && !replication->strict)
        own_log_confirm(replication, UINT64_MAX, false);
    hang_up(link);
}

void primary_link_restart(struct primary_link *link)
{
    if (!replication_is_replica(link->replication))
        link->down_since_ns = link->replication->server->now_ns;
    part(link);
    link->shortage.must_drop = false;
    link->retry_at_ns = 0;
    link->trouble.text[0] = '\0';
}

static void give_up(struct primary_link *link, enum status status, const struct error *why)
{
    const struct replication *replication = link->replication;
    struct error refused;
    if (link->copy && (status == STATUS_NO_SPACE || status == STATUS_TOO_BIG)) {
        shortage_note_failed_copy(&link->shortage, status);
    } else if (link->stage == PRIMARY_LINK_COPYING && !link->copy && link->shortage.has_asked) {
        /* The primary hangs up if its data would not fit. */
        status =
            error_set(&refused, STATUS_NO_SPACE,
                      "this server has too little disk or memory for its log, and for a copy of its data");
        why = &refused;
    }
    if (strcmp(why->text, link->trouble.text) != 0)
        log_warning("Not following %s port %" PRId64 ": %s", link->target.host, link->target.port, why->text);
    link->trouble = *why;
    /* A voter that is short of room must leave its group before the primary's writers lose patience. */
    bool must_leave = link->stage == PRIMARY_LINK_FOLLOWING && link->shortage.record_size > 0 &&
                      group_has_voter(&replication->role.group, replication->role.member_id);
    bool may_pass = (status == STATUS_IO && !link->copy) || must_leave;
    link->retry_at_ns = replication->server->now_ns + (may_pass ? RETRY_NS : SLOW_RETRY_NS);
    part(link);
}

/* Connecting. */

static void start_dial(struct primary_link *link)
{
    link->target = *primary_link_target(link);
    link->dial = dial_start(link->replication, &link->target, INTRODUCE_REPLICA,
                            link->replication->server->settings.replica_timeout_ms);
    link->stage = PRIMARY_LINK_CONNECTING;
}

static void tend_dial(struct primary_link *link)
{
    struct error error;
    enum status status = dial_finish(link->replication, &link->dial, &link->wire, &error);
    if (status == STATUS_OK)
        link->stage = PRIMARY_LINK_AWAITING_GREETING;
    else if (status != STATUS_BUSY)
        give_up(link, status, &error);
}

static void tend_tasks(struct primary_link *link)
{
    const struct replication *replication = link->replication;
    if (link->abandons_copy && copy_abandon(link->copy)) {
        copy_destroy(link->copy);
        link->copy = NULL;
        link->abandons_copy = false;
    }
    if (link->dial)
        tend_dial(link);
    if (link->stage != PRIMARY_LINK_IDLE || !primary_link_target(link) || link->copy)
        return;
    if (link->shortage.must_drop && replication->promotion.stage == PROMOTION_NONE)
        initial_sync_drop_data(link);
    else if (replication->server->now_ns >= link->retry_at_ns)
        start_dial(link);
}

/* Receiving. A failure ends the connection, and sets `*final` if it is the store's. */

/* The old data is given up before a copy is loaded, so one that cannot fit must not be taken. */
static enum status take_blob(struct primary_link *link, struct slice bytes, struct error *error)
{
    struct blob blob;
    enum status status = blob_parse(bytes, &blob, error);
    if (status != STATUS_OK)
        return status;
    link->copy_raw_size = (link->copy ? link->copy_raw_size : 0) + blob.raw_size;
    /* Up to a quarter of a snapshot's pages are dead. */
    if (link->copy_raw_size / 4 * 3 > memory_guard_capacity(link->replication->server))
        return error_set(error, STATUS_TOO_BIG, "this server has no memory for a copy of its data");
    initial_sync_take_blob(link, bytes);
    return STATUS_OK;
}

static enum status take_frame(struct primary_link *link, const struct stream_frame *frame,
                              struct error *error)
{
    enum primary_link_stage stage = link->stage;
    if (frame->kind == FRAME_GREETING)
        return initial_sync_take_greeting(link, frame, error);
    if (frame->kind == FRAME_STANDING && stage != PRIMARY_LINK_AWAITING_GREETING) {
        initial_sync_take_standing(link, frame->standing);
    } else if (frame->kind == FRAME_BLOB && stage >= PRIMARY_LINK_COPYING) {
        return take_blob(link, frame->bytes, error);
    } else if (frame->kind == FRAME_COPY_END && link->copy) {
        link->copy->ended = true;
    } else if (frame->kind == FRAME_LOG && stage == PRIMARY_LINK_FOLLOWING) {
        link->run = frame->run;
        link->in_run = true;
    } else {
        return error_set(error, STATUS_INVALID, "it sent a frame of kind %d that does not fit", frame->kind);
    }
    return STATUS_OK;
}

static enum status take_record(struct primary_link *link, bool *final, struct error *error)
{
    struct engine *engine = link->replication->server->engine;
    struct log_record record;
    enum status status =
        stream_next_record(&link->unpacker, &link->run, engine_received_lsn(engine), &record, error);
    link->in_run = status == STATUS_OK;
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    status = shortage_check_memory(link->replication->server, record.bytes.size, error);
    if (status == STATUS_OK)
        status = engine_receive(engine, record.bytes, record.time_us, error);
    bool lacks_room = status == STATUS_NO_SPACE || status == STATUS_TOO_BIG;
    if (lacks_room)
        link->shortage.record_size = record.bytes.size;
    *final = status != STATUS_OK && status != STATUS_INVALID && !lacks_room;
    return status;
}

static bool wants_input(const struct primary_link *link)
{
    if (link->copy)
        return link->stage == PRIMARY_LINK_COPYING && copy_has_room(link->copy);
    return link->stage >= PRIMARY_LINK_AWAITING_GREETING && link->stage != PRIMARY_LINK_REWINDING &&
           engine_can_receive(link->replication->server->engine);
}

/* Works for a slice. The wire is read only when all before was taken, as a run points into its input. */
static enum status take_input(struct primary_link *link, bool *final, struct error *error)
{
    int64_t now_ns = link->replication->server->now_ns;
    enum status status = STATUS_OK;
    link->has_more = true;
    for (unsigned steps = 1; status == STATUS_OK; steps++) {
        if (!wants_input(link)) {
            /* The primary can't be heard while nobody listens. */
            link->wire.heard_at_ns = now_ns;
            break;
        }
        if (steps % RECORDS_A_CLOCK_READING == 0 &&
            clock_steady_ns() - now_ns >= engine_share_ns(link->replication->server->engine))
            break;
        struct stream_frame frame;
        if (link->in_run) {
            status = take_record(link, final, error);
        } else if ((status = wire_take(&link->wire, true, &frame, error)) == STATUS_OK) {
            status = take_frame(link, &frame, error);
        } else if (status == STATUS_BUSY && link->wire.transport.readable) {
            status = wire_receive(&link->wire, now_ns, error);
        }
    }
    link->has_more = status == STATUS_OK;
    return status == STATUS_BUSY ? STATUS_OK : status;
}

static enum status follow(struct primary_link *link, bool *final, struct error *error)
{
    const struct server *server = link->replication->server;
    enum status status = take_input(link, final, error);
    if (link->stage > PRIMARY_LINK_AWAITING_GREETING)
        link->greeted_at_ns = server->now_ns;
    if (status == STATUS_OK)
        status = initial_sync_work(link, error);
    if (status == STATUS_OK && !link->has_more && link->stage != PRIMARY_LINK_LOADING &&
        (server->now_ns - link->wire.heard_at_ns) / NS_PER_MS >= server->settings.replica_timeout_ms)
        return error_set(error, STATUS_IO, "it has been silent for replica-timeout");
    return status;
}

enum status primary_link_receive(struct primary_link *link, bool stirred, bool pulse, struct error *error)
{
    link->owes_pulse |= pulse;
    if (link->stage == PRIMARY_LINK_LOADING)
        return STATUS_OK;
    tend_tasks(link);
    if (link->stage == PRIMARY_LINK_LOADING)
        return STATUS_OK;
    if (stirred)
        transport_assume_ready(&link->wire.transport);
    bool final = false;
    enum status status = wire_is_open(&link->wire) ? follow(link, &final, error) : STATUS_OK;
    if (final)
        return status;
    if (status != STATUS_OK)
        give_up(link, status, error);
    return link->stage == PRIMARY_LINK_LOADING ? STATUS_OK
                                               : engine_apply_work(link->replication->server->engine, error);
}

void primary_link_take_engine(struct primary_link *link)
{
    link->wire.heard_at_ns = link->replication->server->now_ns;
    link->replication->stirred = true;
    struct error error;
    if (!link->copy) {
        rewinding_conclude(link);
        primary_link_restart(link);
    } else if (initial_sync_conclude(link, &error) != STATUS_OK) {
        give_up(link, STATUS_INVALID, &error);
    }
}

static struct progress progress_of(const struct primary_link *link)
{
    const struct replication *replication = link->replication;
    struct engine *engine = replication->server->engine;
    uint64_t durable_lsn = engine_synced_lsn(engine);
    struct progress progress = {durable_lsn, .applied_lsn = MIN(durable_lsn, engine_last_lsn(engine))};
    progress.member_id = replication->role.member_id;
    progress.group_id = replication->role.group.id;
    progress.group_version = replication->role.group.version;
    progress.wants_vote = replication->server->settings.replica_priority > 0 && !replication->stop_at_ns &&
                          link->stage == PRIMARY_LINK_FOLLOWING;
    progress.wants_handover = replication->promotion.awaits_handover;
    return progress;
}

static void report(struct primary_link *link)
{
    struct stream_frame frame = {.kind = FRAME_PULSE};
    if (link->stage == PRIMARY_LINK_FOLLOWING || link->stage == PRIMARY_LINK_LEAVING) {
        frame = (struct stream_frame){FRAME_PROGRESS, .progress = progress_of(link)};
        link->owes_pulse |= memcmp(&frame.progress, &link->reported, sizeof frame.progress) != 0;
        link->reported = frame.progress;
    }
    if (link->owes_pulse)
        frame_append(&link->wire.out, &frame);
    link->owes_pulse = false;
}

/* A lost connection is noticed by the next receive. */
void primary_link_send(struct primary_link *link)
{
    if (!wire_is_open(&link->wire))
        return;
    if (wire_unsent(&link->wire) == 0 || link->wire.transport.writable)
        report(link);
    struct error ignored;
    if (wire_send(&link->wire, &ignored) != STATUS_OK)
        link->wire.transport.writable = false;
}

bool primary_link_is_busy(const struct primary_link *link)
{
    return link->stage != PRIMARY_LINK_LOADING && link->has_more && wants_input(link);
}
