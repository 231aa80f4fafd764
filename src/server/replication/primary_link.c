#include "server/replication/primary_link.h"

#include "base/log.h"
#include "base/memory.h"
#include "server/loop.h"
#include "server/replication/initial_sync.h"
#include "server/session/jobs.h"
#include "storage/snapshot/blob.h"
#include "storage/store.h"

#include <inttypes.h>

#define RETRY_NS (100 * NS_PER_MS)
/* After a failure that trying again is unlikely to cure. */
#define SLOW_RETRY_NS NS_PER_SECOND

enum {
    RECORDS_A_CLOCK_READING = 16,
};

struct dialing {
    struct link link;
    struct errand errand;
    struct dial dial;
};

struct upstream *upstream_create(struct replication *replication)
{
    struct upstream *upstream = memory_zeroed(1, sizeof *upstream);
    upstream->replication = replication;
    upstream->wire.socket = -1;
    upstream->down_since_ns = replication->server->now_ns;
    return upstream;
}

static void free_dialing(struct dialing *dialing)
{
    chain_remove(&dialing->link);
    wire_close(&(struct wire){.socket = dialing->dial.socket});
    memory_free(dialing);
}

static void hang_up(struct upstream *upstream)
{
    if (upstream_is_up(upstream))
        upstream->down_since_ns = upstream->replication->server->now_ns;
    if (upstream->dialing)
        chain_append(&upstream->old_dialings, &upstream->dialing->link);
    upstream->dialing = NULL;
    wire_close(&upstream->wire);
    unpacker_free(&upstream->unpacker);
    upstream->unpacker = (struct unpacker){0};
    upstream->standing = (struct standing){0};
    upstream->in_run = upstream->has_more = false;
    upstream->abandons_copy = upstream->copy != NULL;
    upstream->stage = UPSTREAM_IDLE;
    upstream->replication->stirred = true;
}

void upstream_destroy(struct upstream *upstream)
{
    hang_up(upstream);
    for (struct link *link; (link = chain_pop(&upstream->old_dialings));) {
        struct dialing *dialing = CONTAINER_OF(link, struct dialing, link);
        errand_await(&dialing->errand);
        free_dialing(dialing);
    }
    if (upstream->copy)
        copy_destroy(upstream->copy);
    memory_free(upstream);
}

/* With no primary to ask, readers see all that is here, unless `sync-replicas` was above 1. */
static void part(struct upstream *upstream)
{
    struct replication *replication = upstream->replication;
    if (upstream->stage == UPSTREAM_FOLLOWING && !replication->strict)
        replication_confirm(replication, UINT64_MAX, false);
    hang_up(upstream);
}

void upstream_restart(struct upstream *upstream)
{
    if (!replication_is_replica(upstream->replication))
        upstream->down_since_ns = upstream->replication->server->now_ns;
    part(upstream);
    upstream->shortage.must_drop = false;
    upstream->retry_at_ns = 0;
    upstream->trouble.text[0] = '\0';
}

static void give_up(struct upstream *upstream, enum status status, const struct error *why)
{
    const struct replication *replication = upstream->replication;
    struct error refused;
    if (upstream->copy && (status == STATUS_NO_SPACE || status == STATUS_TOO_BIG)) {
        shortage_note_failed_copy(&upstream->shortage, status);
    } else if (upstream->stage == UPSTREAM_COPYING && !upstream->copy && upstream->shortage.has_asked) {
        /* The primary hangs up if its data would not fit. */
        status =
            error_set(&refused, STATUS_NO_SPACE,
                      "this server has too little disk or memory for its log, and for a copy of its data");
        why = &refused;
    }
    if (strcmp(why->text, upstream->trouble.text) != 0)
        log_warning("Not following %s port %" PRId64 ": %s", replication->role.primary.host,
                    replication->role.primary.port, why->text);
    upstream->trouble = *why;
    bool may_pass = status == STATUS_IO && !upstream->copy;
    upstream->retry_at_ns = replication->server->now_ns + (may_pass ? RETRY_NS : SLOW_RETRY_NS);
    part(upstream);
}

/* Connecting. */

static void start_dialing(struct upstream *upstream)
{
    const struct replication *replication = upstream->replication;
    const struct settings *settings = &replication->server->settings;
    struct dialing *dialing = memory_zeroed(1, sizeof *dialing);
    dialing->dial = (struct dial){replication->role.primary, .introduction = replication->introduction,
                                  .timeout_ms = settings->replica_timeout_ms, .socket = -1};
    memcpy(dialing->dial.password, settings->masterauth, sizeof settings->masterauth);
    errand_start(&dialing->errand, replication->wakeup, dial_primary, &dialing->dial);
    upstream->dialing = dialing;
    upstream->stage = UPSTREAM_DIALING;
}

static void end_dialing(struct upstream *upstream)
{
    struct server *server = upstream->replication->server;
    struct dialing *dialing = upstream->dialing;
    upstream->dialing = NULL;
    if (dialing->errand.status == STATUS_OK) {
        upstream->wire = wire_open(dialing->dial.socket, server->now_ns);
        loop_watch_replication(server->loop, upstream->wire.socket);
        upstream->stage = UPSTREAM_AWAITING_GREETING;
    } else {
        give_up(upstream, dialing->errand.status, &dialing->errand.error);
    }
    memory_free(dialing);
}

static void tend_errands(struct upstream *upstream)
{
    const struct replication *replication = upstream->replication;
    for (struct link *link = upstream->old_dialings.first, *next; link; link = next) {
        next = link->next;
        struct dialing *dialing = CONTAINER_OF(link, struct dialing, link);
        if (errand_collect(&dialing->errand))
            free_dialing(dialing);
    }
    if (upstream->abandons_copy && copy_abandon(upstream->copy)) {
        copy_destroy(upstream->copy);
        upstream->copy = NULL;
        upstream->abandons_copy = false;
    }
    if (upstream->dialing && errand_collect(&upstream->dialing->errand))
        end_dialing(upstream);
    if (upstream->stage != UPSTREAM_IDLE || !replication_is_replica(replication) || upstream->copy)
        return;
    if (upstream->shortage.must_drop)
        joining_drop_data(upstream);
    else if (replication->server->now_ns >= upstream->retry_at_ns)
        start_dialing(upstream);
}

/* Receiving. A failure ends the connection, and sets `*final` if it is the store's. */

/* The old data is given up before a copy is loaded, so one that cannot fit must not be taken. */
static enum status take_blob(struct upstream *upstream, struct slice bytes, struct error *error)
{
    struct blob blob;
    enum status status = blob_parse(bytes, &blob, error);
    if (status != STATUS_OK)
        return status;
    upstream->copy_raw_size = (upstream->copy ? upstream->copy_raw_size : 0) + blob.raw_size;
    /* Up to a quarter of a snapshot's pages are dead. */
    if (upstream->copy_raw_size / 4 * 3 > memory_guard_capacity(upstream->replication->server))
        return error_set(error, STATUS_TOO_BIG, "this server has no memory for a copy of its data");
    joining_take_blob(upstream, bytes);
    return STATUS_OK;
}

static enum status take_frame(struct upstream *upstream, const struct frame *frame, bool *final,
                              struct error *error)
{
    enum upstream_stage stage = upstream->stage;
    if (frame->kind == FRAME_GREETING && stage == UPSTREAM_AWAITING_GREETING)
        return joining_answer(upstream, frame, final, error);
    if (frame->kind == FRAME_STANDING && stage != UPSTREAM_AWAITING_GREETING) {
        joining_take_standing(upstream, frame->standing);
    } else if (frame->kind == FRAME_BLOB && stage != UPSTREAM_AWAITING_GREETING) {
        return take_blob(upstream, frame->bytes, error);
    } else if (frame->kind == FRAME_COPY_END && upstream->copy) {
        upstream->copy->ended = true;
    } else if (frame->kind == FRAME_LOG && stage == UPSTREAM_FOLLOWING) {
        upstream->run = frame->run;
        upstream->in_run = true;
    } else {
        return error_set(error, STATUS_INVALID, "it sent a frame of kind %d that does not fit", frame->kind);
    }
    return STATUS_OK;
}

static enum status take_record(struct upstream *upstream, bool *final, struct error *error)
{
    struct engine *engine = upstream->replication->server->engine;
    struct log_record record;
    enum status status =
        stream_next_record(&upstream->unpacker, &upstream->run, engine_received_lsn(engine), &record, error);
    upstream->in_run = status == STATUS_OK;
    if (status != STATUS_OK)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    status = shortage_check_memory(upstream->replication->server, record.bytes.size, error);
    if (status == STATUS_OK)
        status = engine_receive(engine, record.bytes, record.time_us, error);
    bool lacks_room = status == STATUS_NO_SPACE || status == STATUS_TOO_BIG;
    if (lacks_room)
        upstream->shortage.record_size = record.bytes.size;
    *final = status != STATUS_OK && status != STATUS_INVALID && !lacks_room;
    return status;
}

static bool wants_input(const struct upstream *upstream)
{
    if (upstream->copy)
        return upstream->stage == UPSTREAM_COPYING && copy_has_room(upstream->copy);
    return upstream->stage >= UPSTREAM_AWAITING_GREETING &&
           engine_can_receive(upstream->replication->server->engine);
}

/* Works for a slice. The wire is read only when all before was taken, as a run points into its input. */
static enum status take_input(struct upstream *upstream, bool *final, struct error *error)
{
    int64_t now_ns = upstream->replication->server->now_ns;
    enum status status = STATUS_OK;
    upstream->has_more = true;
    for (unsigned steps = 1; status == STATUS_OK; steps++) {
        if (!wants_input(upstream)) {
            /* The primary can't be heard while nobody listens. */
            upstream->wire.heard_at_ns = now_ns;
            break;
        }
        if (steps % RECORDS_A_CLOCK_READING == 0 && clock_steady_ns() - now_ns >= JOB_SLICE_NS)
            break;
        struct frame frame;
        if (upstream->in_run) {
            status = take_record(upstream, final, error);
        } else if ((status = wire_take(&upstream->wire, true, &frame, error)) == STATUS_OK) {
            status = take_frame(upstream, &frame, final, error);
        } else if (status == STATUS_BUSY && upstream->wire.readable) {
            status = wire_receive(&upstream->wire, now_ns, error);
        }
    }
    upstream->has_more = status == STATUS_OK;
    return status == STATUS_BUSY ? STATUS_OK : status;
}

static enum status follow(struct upstream *upstream, bool *final, struct error *error)
{
    const struct server *server = upstream->replication->server;
    enum status status = take_input(upstream, final, error);
    if (status == STATUS_OK && upstream->copy)
        status = joining_work(upstream, error);
    if (status == STATUS_OK && !upstream->has_more &&
        (server->now_ns - upstream->wire.heard_at_ns) / NS_PER_MS >= server->settings.replica_timeout_ms)
        return error_set(error, STATUS_IO, "it has been silent for replica-timeout");
    return status;
}

static enum status apply(struct upstream *upstream, struct error *error)
{
    struct server *server = upstream->replication->server;
    enum applying before = upstream->applying;
    enum status status = engine_apply_work(server->engine, &upstream->applying, error);
    server->jobs.replaying = upstream->applying == APPLYING_HOLDS_KEYS;
    server->jobs.paused = upstream->applying == APPLYING_AWAITS_JOBS;
    if (status == STATUS_OK && before != APPLYING_NOTHING && !server->jobs.replaying && !server->jobs.paused)
        jobs_retry_waiting(server);
    return status;
}

enum status upstream_receive(struct upstream *upstream, bool stirred, bool pulse, struct error *error)
{
    upstream->owes_pulse |= pulse;
    if (upstream->stage == UPSTREAM_LOADING)
        return STATUS_OK;
    tend_errands(upstream);
    if (upstream->stage == UPSTREAM_LOADING)
        return STATUS_OK;
    upstream->wire.readable |= stirred;
    upstream->wire.writable |= stirred;
    bool final = false;
    enum status status = upstream->wire.socket >= 0 ? follow(upstream, &final, error) : STATUS_OK;
    if (final)
        return status;
    if (status != STATUS_OK)
        give_up(upstream, status, error);
    return upstream->stage == UPSTREAM_LOADING ? STATUS_OK : apply(upstream, error);
}

void upstream_take_engine(struct upstream *upstream)
{
    struct error error;
    upstream->applying = APPLYING_NOTHING;
    upstream->wire.heard_at_ns = upstream->replication->server->now_ns;
    upstream->replication->stirred = true;
    enum status status = joining_conclude(upstream, &error);
    if (status != STATUS_OK)
        give_up(upstream, STATUS_INVALID, &error);
}

static void report(struct upstream *upstream)
{
    struct frame frame = {.kind = FRAME_PULSE};
    if (upstream->stage == UPSTREAM_FOLLOWING) {
        struct engine *engine = upstream->replication->server->engine;
        uint64_t durable_lsn = store_durable_lsn(engine_store(engine));
        frame = (struct frame){FRAME_PROGRESS,
                               .progress = {durable_lsn, MIN(durable_lsn, engine_last_lsn(engine))}};
        upstream->owes_pulse |= memcmp(&frame.progress, &upstream->reported, sizeof frame.progress) != 0;
        upstream->reported = frame.progress;
    }
    if (upstream->owes_pulse)
        frame_append(&upstream->wire.out, &frame);
    upstream->owes_pulse = false;
}

/* A lost connection is noticed by the next receive. */
void upstream_send(struct upstream *upstream)
{
    if (upstream->wire.socket < 0)
        return;
    if (wire_unsent(&upstream->wire) == 0 || upstream->wire.writable)
        report(upstream);
    struct error ignored;
    if (wire_send(&upstream->wire, &ignored) != STATUS_OK)
        upstream->wire.writable = false;
}

bool upstream_is_busy(const struct upstream *upstream)
{
    return upstream->stage != UPSTREAM_LOADING &&
           (upstream->applying != APPLYING_NOTHING || (upstream->has_more && wants_input(upstream)));
}
