#include "server/replication/replica_link.h"

#include "base/log.h"
#include "base/memory.h"
#include "server/loop.h"
#include "server/replication/quorum.h"
#include "storage/store.h"

#include <inttypes.h>

/* What one errand reads, and what may be unsent before more is fetched. */
#define LOAD_SIZE MIB
/* A copy keeps the log from being trimmed. It may grow by this much more than history or the data take. */
#define PIN_ALLOWANCE (64 * MIB)

static struct store *store_of(const struct replication *replication)
{
    return engine_store(replication->server->engine);
}

static void free_feed(struct feed *feed)
{
    chain_remove(&feed->link);
    shipment_unpin(&feed->shipment);
    buffer_free(&feed->frames);
    memory_free(feed);
}

/* It is freed by a later feeds_receive. */
static void close_feed(struct feed *feed, const char *why)
{
    struct replication *replication = feed->replication;
    if (feed->pace.awaited)
        quorum_drop(feed, why);
    else if (feed->stage != FEED_GREETED)
        log_notice("The replica %s port %" PRId64 " has gone: %s", feed->host, feed->port, why);
    wire_close(&feed->wire);
    chain_remove(&feed->link);
    chain_append(&replication->ending_feeds, &feed->link);
    replication->stirred = true;
    if (replication->feeds.count == 0)
        log_tail_keep(store_log_tail(store_of(replication)), false);
}

size_t feeds_close_all(struct replication *replication, const char *why)
{
    size_t count = replication->feeds.count;
    FOR_EACH_FEED (feed, &replication->feeds)
        close_feed(feed, why);
    return count;
}

void feeds_destroy(struct replication *replication)
{
    for (struct link *link; (link = chain_pop(&replication->feeds));)
        chain_append(&replication->ending_feeds, link);
    FOR_EACH_FEED (feed, &replication->ending_feeds) {
        wire_close(&feed->wire);
        errand_await(&feed->errand);
        free_feed(feed);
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

static bool may_be_same_replica(const struct feed *a, const struct feed *b)
{
    if (a->introduction.id && b->introduction.id)
        return a->introduction.id == b->introduction.id;
    return a->introduction.port == b->introduction.port && strcmp(a->peer, b->peer) == 0;
}

/* A connection can outlive its process, and then one replica would count twice. Clones of a whole disk share
 * an id, though. So a process displaces its like only when it is new: one that was alive comes back, and
 * stays. */
static void close_predecessors(struct replication *replication, const struct feed *feed)
{
    int64_t run_id = feed->introduction.run_id;
    bool is_new = note_run(replication, run_id);
    FOR_EACH_FEED (other, &replication->feeds)
        if (is_new ? may_be_same_replica(feed, other) : other->introduction.run_id == run_id)
            close_feed(other, "it has connected again");
}

bool feed_start(struct replication *replication, struct client *client,
                const struct introduction *introduction)
{
    struct server *server = replication->server;
    struct feed *feed = memory_zeroed(1, sizeof *feed);
    feed->introduction = *introduction;
    take_host(feed->peer, client->address);
    close_predecessors(replication, feed);
    if (replication->feeds.count == REPLICA_LIMIT) {
        memory_free(feed);
        return false;
    }
    feed->replication = replication;
    feed->capacity = (struct capacity){UINT64_MAX, UINT64_MAX};
    const struct endpoint *announced = &feed->introduction.announced;
    feed->host = announced->host[0] ? announced->host : feed->peer;
    feed->port = announced->port ? announced->port : introduction->port;
    feed->wire = wire_open(client_surrender(client), server->now_ns);
    loop_watch_replication(server->loop, feed->wire.socket);
    chain_append(&replication->feeds, &feed->link);
    log_tail_keep(store_log_tail(store_of(replication)), true);

    struct pedigree greeting;
    replication_describe_store(replication, &greeting);
    buffer_append(&feed->wire.out, SLICE("+OK\r\n"));
    frame_append(&feed->wire.out, &(struct frame){FRAME_GREETING, .greeting = &greeting});
    return true;
}

/* Errands. */

static enum status seek(void *context, struct error *error)
{
    struct feed *feed = context;
    return shipment_begin_after(&feed->shipment, feed->replication->directory, feed->resume_lsn,
                                feed->log_end, error);
}

/* STATUS_NOT_FOUND with the last of them. */
static enum status read_blobs(void *context, struct error *error)
{
    struct feed *feed = context;
    enum status status = STATUS_OK;
    if (feed->shipment.blobs_read == 0)
        status = shipment_begin_copy(&feed->shipment, feed->replication->directory, error);
    if (status != STATUS_OK)
        return STATUS_IO;
    while (status == STATUS_OK && feed->frames.size < LOAD_SIZE) {
        struct frame frame = {.kind = FRAME_BLOB};
        status = shipment_next_blob(&feed->shipment, &frame.bytes, error);
        if (status == STATUS_OK)
            frame_append(&feed->frames, &frame);
    }
    if (status == STATUS_NOT_FOUND)
        frame_append(&feed->frames, &(struct frame){.kind = FRAME_COPY_END});
    return status;
}

static void frame_run(void *out, struct log_run run)
{
    frame_append(out, &(struct frame){FRAME_LOG, .run = run});
}

static enum status read_log(void *context, struct error *error)
{
    struct feed *feed = context;
    return shipment_read_log(&feed->shipment, feed->log_end, LOAD_SIZE, frame_run, &feed->frames, error);
}

static void send_errand(struct feed *feed, errand_body *body)
{
    feed->log_end = log_tail_end(store_log_tail(store_of(feed->replication)));
    errand_start(&feed->errand, feed->replication->wakeup, body, feed);
}

/* A fresh snapshot costs what has changed, and spares the replica a replay. */
static void begin_copy(struct feed *feed, const char *why)
{
    struct engine *engine = feed->replication->server->engine;
    log_notice("The replica %s port %" PRId64 " gets a full copy: %s", feed->host, feed->port, why);
    struct engine_figures figures;
    engine_figures(engine, &figures);
    feed->snapshot_number = figures.records_since_snapshot ? engine_request_snapshot(engine) : 0;
    feed->stage = FEED_AWAITING_SNAPSHOT;
    feed->replication->full_copies++;
}

/* It is asked by an estimate before a snapshot is taken for the copy, and again once that has its size. */
static enum status check_capacity(const struct feed *feed, bool has_snapshot, struct error *error)
{
    struct engine_figures figures;
    engine_figures(feed->replication->server->engine, &figures);
    uint64_t disk_size =
        has_snapshot ? store_space(store_of(feed->replication)).snapshot : figures.data_disk_size;
    if (disk_size > feed->capacity.disk_size || figures.data_size > feed->capacity.memory_size)
        return error_set(error, STATUS_NO_SPACE, "it has no room for a copy");
    return STATUS_OK;
}

static void pin_history(struct feed *feed)
{
    struct store_figures figures;
    store_figures(store_of(feed->replication), &figures);
    uint64_t history_size = feed->replication->server->settings.engine.history_max_size;
    feed->pins_history = true;
    feed->pin_limit = figures.log_written_bytes + MAX(history_size, figures.snapshot_size) + PIN_ALLOWANCE;
}

static enum status conclude_errand(struct feed *feed, struct error *error)
{
    enum status status = feed->errand.status;
    wire_adopt(&feed->wire, &feed->frames);
    if (feed->stage == FEED_SEEKING && status == STATUS_NOT_FOUND) {
        begin_copy(feed, feed->errand.error.text);
    } else if (feed->stage == FEED_SEEKING && status == STATUS_OK) {
        log_notice("The replica %s port %" PRId64 " resumes after LSN %" PRIu64, feed->host, feed->port,
                   feed->resume_lsn);
        feed->replication->resumptions++;
        feed->stage = FEED_SHIPPING;
    } else if (feed->stage == FEED_COPYING && status == STATUS_NOT_FOUND) {
        feed->stage = FEED_SHIPPING;
    } else if (status != STATUS_OK) {
        return error_set(error, status, "what it needs cannot be read: %s", feed->errand.error.text);
    }
    return STATUS_OK;
}

/* Receiving. */

static enum status take_frame(struct feed *feed, const struct frame *frame, struct error *error)
{
    uint64_t last_lsn = engine_last_lsn(feed->replication->server->engine);
    bool greeted = feed->stage == FEED_GREETED;
    if (frame->kind == FRAME_RESUME && greeted && frame->resume_lsn <= last_lsn) {
        feed->stage = FEED_SEEKING;
        feed->resume_lsn = frame->resume_lsn;
        send_errand(feed, seek);
    } else if (frame->kind == FRAME_COPY && greeted) {
        begin_copy(feed, "it asks for one");
    } else if (frame->kind == FRAME_COPY_WITHIN && greeted) {
        feed->capacity = frame->capacity;
        if (check_capacity(feed, false, error) != STATUS_OK)
            return STATUS_NO_SPACE;
        begin_copy(feed, "it has run out of room, and a copy takes less");
    } else if (frame->kind == FRAME_PROGRESS && !greeted && frame->progress.durable_lsn <= last_lsn) {
        quorum_note_progress(feed, frame->progress);
    } else if (frame->kind != FRAME_PULSE) {
        return error_set(error, STATUS_INVALID, "it sent a frame of kind %d that does not fit", frame->kind);
    }
    return STATUS_OK;
}

static enum status check_limits(const struct feed *feed, struct error *error)
{
    const struct server *server = feed->replication->server;
    int64_t silent_ms = (server->now_ns - feed->wire.heard_at_ns) / NS_PER_MS;
    if (silent_ms >= server->settings.replica_timeout_ms)
        return error_set(error, STATUS_IO, "it has not answered for %" PRId64 " ms", silent_ms);
    if (!feed->pins_history)
        return STATUS_OK;
    struct store_figures figures;
    store_figures(store_of(feed->replication), &figures);
    if (figures.log_written_bytes > feed->pin_limit)
        return error_set(error, STATUS_TOO_BIG, "the log has outgrown history-max-size during its copy");
    return STATUS_OK;
}

static enum status receive(struct feed *feed, bool pulse, struct error *error)
{
    enum status status = wire_receive(&feed->wire, feed->replication->server->now_ns, error);
    for (struct frame frame; status == STATUS_OK;) {
        status = wire_take(&feed->wire, false, &frame, error);
        if (status == STATUS_OK)
            status = take_frame(feed, &frame, error);
    }
    if (status != STATUS_BUSY)
        return status;
    status = errand_collect(&feed->errand) ? conclude_errand(feed, error) : STATUS_OK;
    if (status != STATUS_OK || !pulse)
        return status;
    feed->owes_pulse = true;
    status = check_limits(feed, error);
    if (status == STATUS_OK)
        quorum_check_pace(feed);
    return status;
}

enum status feeds_receive(struct replication *replication, bool stirred, bool pulse, struct error *error)
{
    FOR_EACH_FEED (feed, &replication->ending_feeds)
        if (!feed->errand.out || errand_collect(&feed->errand))
            free_feed(feed);
    bool is_followed = false;
    FOR_EACH_FEED (feed, &replication->feeds) {
        feed->wire.readable |= stirred;
        feed->wire.writable |= stirred;
        if (receive(feed, pulse, error) != STATUS_OK)
            close_feed(feed, error->text);
        is_followed |= feed->stage != FEED_GREETED;
    }
    if (!is_followed || replication->role.replicated)
        return STATUS_OK;
    replication->role.replicated = true;
    return replication_save_role(replication, error);
}

/* Sending. */

static void fetch_log(struct feed *feed)
{
    struct log_tail *tail = store_log_tail(store_of(feed->replication));
    enum status status = STATUS_OK;
    while (status == STATUS_OK && wire_unsent(&feed->wire) < LOAD_SIZE)
        status = log_tail_read(tail, &feed->shipment.cursor, frame_run, &feed->wire.out);
    feed->has_more = status == STATUS_OK;
    if (status == STATUS_BUSY) {
        send_errand(feed, read_log);
    } else if (feed->pins_history) {
        shipment_unpin(&feed->shipment);
        feed->pins_history = false;
    }
}

static enum status fetch(struct feed *feed, struct error *error)
{
    if (feed->stage == FEED_AWAITING_SNAPSHOT) {
        struct engine_figures figures;
        engine_figures(feed->replication->server->engine, &figures);
        if (figures.snapshots_ended < feed->snapshot_number)
            return STATUS_OK;
        if (check_capacity(feed, true, error) != STATUS_OK)
            return STATUS_NO_SPACE;
        feed->stage = FEED_COPYING;
        pin_history(feed);
    }
    if (feed->stage == FEED_COPYING)
        send_errand(feed, read_blobs);
    else if (feed->stage == FEED_SHIPPING)
        fetch_log(feed);
    return STATUS_OK;
}

static void tell_standing(struct feed *feed)
{
    struct standing standing = quorum_standing(feed);
    if (!feed->owes_pulse && standing.confirmed_lsn == feed->told.confirmed_lsn &&
        standing.caught_up == feed->told.caught_up && standing.strict == feed->told.strict)
        return;
    frame_append(&feed->wire.out, &(struct frame){FRAME_STANDING, .standing = standing});
    feed->told = standing;
    feed->owes_pulse = false;
}

void feeds_send(struct replication *replication)
{
    FOR_EACH_FEED (feed, &replication->feeds) {
        bool has_room = wire_unsent(&feed->wire) < LOAD_SIZE;
        /* Before the records, which a replica must not show under an older standing. */
        if (has_room)
            tell_standing(feed);
        feed->has_more = !has_room && !feed->errand.out;
        struct error error;
        if ((has_room && !feed->errand.out && fetch(feed, &error) != STATUS_OK) ||
            wire_send(&feed->wire, &error) != STATUS_OK)
            close_feed(feed, error.text);
    }
}

bool feeds_are_busy(const struct replication *replication)
{
    FOR_EACH_FEED (feed, &replication->feeds)
        if (feed->wire.readable || (feed->wire.writable && (feed->has_more || wire_unsent(&feed->wire) > 0)))
            return true;
    return false;
}
