#include "storage/snapshot/snapshot_reader.h"

#include "base/threads/background.h"

#include <inttypes.h>
#include <sched.h>

#define KEPT_SCRATCH_SIZE MIB
#define LARGE_BLOB_SIZE (2 * MIB)

enum {
    CHUNKS_WORTH_A_THREAD = 8
};

static const char *kind_name(struct blob_key key)
{
    return key.kind == BLOB_CHUNK ? "chunk" : "the manifest of snapshot";
}

static enum status blame_blob(const void *context, struct blob_key key, enum status status,
                              struct error *error)
{
    const struct lmdb_index *index = context;
    if (!lmdb_index_find(index, key))
        return status;
    status = error_wrap(error, status, "%s %" PRIu64, kind_name(key), key.id);
    return file_blame(&index->file, lmdb_index_offset(index, lmdb_index_find(index, key)), status, error);
}

enum status snapshot_read_blob(const struct lmdb_index *index, struct blob_key key, struct buffer *bytes,
                               struct blob *blob, struct error *error)
{
    const struct stored_blob *stored = lmdb_index_find(index, key);
    if (!stored) {
        const char *where = index->file.path ? index->file.path : "the snapshot file is gone";
        return error_set(error, STATUS_DAMAGED, "%s: %s %" PRIu64 " is missing",
                         index->damaged ? index->damage.text : where, kind_name(key), key.id);
    }
    enum status status = lmdb_index_read(index, stored, bytes, error);
    if (status != STATUS_OK)
        return status;
    status = blob_parse(buffer_slice(bytes), blob, error);
    if (status == STATUS_OK && (blob->key.kind != key.kind || blob->key.id != key.id))
        status = error_set(error, STATUS_DAMAGED, "another is in its place");
    return status == STATUS_OK ? status : blame_blob(index, key, status, error);
}

static enum status read_from_lmdb_index(const void *index, struct blob_key key, struct buffer *bytes,
                                        struct blob *blob, struct error *error)
{
    return snapshot_read_blob(index, key, bytes, blob, error);
}

static uint64_t measure_in_lmdb_index(const void *context, struct blob_key key)
{
    const struct lmdb_index *index = context;
    const struct stored_blob *stored = lmdb_index_find(index, key);
    return stored ? stored->piece_count * index->page_size : 0;
}

struct blob_source snapshot_blob_source(const struct lmdb_index *index)
{
    return (struct blob_source){index, read_from_lmdb_index, blame_blob, measure_in_lmdb_index};
}

/* One thread's working memory. */
struct scratch {
    struct codec codec;
    struct buffer stored;
    struct buffer raw;
    /* A large blob takes twice its size to read, so only the thread that holds this reads one. May be NULL.
     */
    pthread_mutex_t *large_turn;
    bool has_turn;
};

static void await_turn_if_large(struct scratch *scratch, uint64_t size)
{
    if (scratch->large_turn && !scratch->has_turn && size > LARGE_BLOB_SIZE) {
        pthread_mutex_lock(scratch->large_turn);
        scratch->has_turn = true;
    }
}

static void end_reading(struct scratch *scratch)
{
    buffer_reset(&scratch->stored, KEPT_SCRATCH_SIZE);
    buffer_reset(&scratch->raw, KEPT_SCRATCH_SIZE);
    if (scratch->has_turn)
        pthread_mutex_unlock(scratch->large_turn);
    scratch->has_turn = false;
}

static void scratch_free(struct scratch *scratch)
{
    codec_free(&scratch->codec);
    buffer_free(&scratch->stored);
    buffer_free(&scratch->raw);
}

static enum status read_raw(struct blob_source blobs, struct blob_key key, struct scratch *scratch,
                            struct blob *blob, struct slice *raw, struct error *error)
{
    await_turn_if_large(scratch, blobs.measure(blobs.context, key));
    enum status status = blobs.read(blobs.context, key, &scratch->stored, blob, error);
    if (status != STATUS_OK)
        return status;
    await_turn_if_large(scratch, blob->raw_size);
    status = blob_unpack(&scratch->codec, blob, &scratch->raw, raw, error);
    return status == STATUS_OK ? status : blobs.blame(blobs.context, key, status, error);
}

static enum status read_manifest(const struct lmdb_index *index, struct blob_key key,
                                 const struct identity *identity, struct scratch *scratch,
                                 struct snapshot_list *list, struct error *error)
{
    struct blob blob = {0};
    struct slice raw;
    enum status status = read_raw(snapshot_blob_source(index), key, scratch, &blob, &raw, error);
    if (status != STATUS_OK)
        return status;
    struct snapshot snapshot;
    status = manifest_decode(raw, identity, &snapshot, error);
    if (status != STATUS_OK)
        return blame_blob(index, key, status, error);
    snapshot_list_add(list, snapshot);
    return STATUS_OK;
}

enum status snapshot_read_list(struct lmdb_index *index, const struct control *control,
                               struct snapshot_list *list, struct error *error)
{
    struct scratch scratch = {0};
    enum status status = STATUS_OK;
    snapshot_list_add(list, snapshot_first(control));
    for (size_t i = 0; i < index->blob_count && index->blobs[i].key.kind == BLOB_MANIFEST; i++) {
        status = read_manifest(index, index->blobs[i].key, &control->identity, &scratch, list, error);
        if (status == STATUS_DAMAGED) {
            if (!index->damaged)
                index->damage = *error;
            index->damaged = true;
            status = STATUS_OK;
        }
        if (status != STATUS_OK)
            break;
    }
    scratch_free(&scratch);
    return status;
}

struct load {
    struct blob_source blobs;
    const struct snapshot *snapshot;
    const struct store_consumer *consumer;
    struct chunk_fact *facts;
    atomic_size_t next;
    atomic_bool failed;
    pthread_mutex_t large_turn;
};

struct load_thread {
    struct load *load;
    unsigned position;
    pthread_t handle;
    enum status status;
    struct error error;
};

static enum status load_chunk(struct load_thread *thread, size_t position, struct scratch *scratch)
{
    const struct load *load = thread->load;
    const struct store_consumer *consumer = load->consumer;
    struct chunk_use use = load->snapshot->chunks[position];
    struct blob_key key = {BLOB_CHUNK, use.id};
    struct blob blob = {0};
    struct slice raw = {0};
    enum status status = read_raw(load->blobs, key, scratch, &blob, &raw, &thread->error);
    if (status != STATUS_OK)
        return status;
    load->facts[position] = (struct chunk_fact){use.id, use.live_mask, blob.checksum, blob.whole.size};
    status = consumer->chunk(consumer->context, thread->position, position, use, raw, &thread->error);
    return status == STATUS_OK ? status : load->blobs.blame(load->blobs.context, key, status, &thread->error);
}

static void *load_share(void *context)
{
    struct load_thread *thread = context;
    struct load *load = thread->load;
    const struct store_consumer *consumer = load->consumer;
    size_t count = load->snapshot->chunk_count;
    struct scratch scratch = {.large_turn = &load->large_turn};
    for (size_t position = load->next++; position < count && !load->failed; position = load->next++) {
        thread->status = load_chunk(thread, position, &scratch);
        end_reading(&scratch);
        if (thread->status != STATUS_OK)
            load->failed = true;
        if (thread->position == 0 && consumer->progress)
            consumer->progress(consumer->context, "loading the snapshot", position, count);
    }
    scratch_free(&scratch);
    return NULL;
}

/* The calling thread is the first of them, and does the share of any that could not be started. */
static enum status load_chunks(struct load *load, unsigned thread_count, struct error *error)
{
    struct load_thread threads[STORE_LOAD_THREAD_LIMIT];
    for (unsigned i = 0; i < STORE_LOAD_THREAD_LIMIT; i++)
        threads[i] = (struct load_thread){.load = load, .position = i};
    unsigned started = 1;
    while (started < thread_count &&
           thread_start(&threads[started].handle, load_share, &threads[started]) == 0)
        started++;
    load_share(&threads[0]);
    enum status status = STATUS_OK;
    for (unsigned i = 0; i < started; i++) {
        if (i > 0)
            pthread_join(threads[i].handle, NULL);
        if (status == STATUS_OK && threads[i].status != STATUS_OK) {
            status = threads[i].status;
            *error = threads[i].error;
        }
    }
    return status;
}

static unsigned count_threads(size_t chunk_count, unsigned thread_limit)
{
    cpu_set_t cores;
    size_t thread_count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
    thread_count = MIN(thread_count, chunk_count / CHUNKS_WORTH_A_THREAD + 1);
    return (unsigned)MIN(thread_count, MIN(thread_limit, STORE_LOAD_THREAD_LIMIT));
}

static enum status blame_snapshot(const struct load *load, enum status status, struct error *error)
{
    struct blob_key key = {BLOB_MANIFEST, load->snapshot->number};
    return status == STATUS_OK ? status : load->blobs.blame(load->blobs.context, key, status, error);
}

enum status snapshot_load(struct blob_source blobs, const struct snapshot *snapshot,
                          const struct store_consumer *consumer, unsigned thread_limit,
                          struct chunk_fact *facts, struct error *error)
{
    struct load load = {.blobs = blobs,
                        .snapshot = snapshot,
                        .consumer = consumer,
                        .facts = facts,
                        .large_turn = PTHREAD_MUTEX_INITIALIZER};
    unsigned thread_count = count_threads(snapshot->chunk_count, thread_limit);
    enum status status =
        blame_snapshot(&load, consumer->begin(consumer->context, snapshot, thread_count, error), error);
    if (status == STATUS_OK)
        status = load_chunks(&load, thread_count, error);
    if (status != STATUS_OK)
        return status;
    uint64_t digest = 0;
    for (size_t i = 0; i < snapshot->chunk_count; i++)
        digest += facts[i].checksum;
    if (digest != snapshot->digest)
        status = error_set(error, STATUS_DAMAGED, "its chunks are not the ones that it was made of");
    else
        status = consumer->loaded(consumer->context, error);
    return blame_snapshot(&load, status, error);
}
