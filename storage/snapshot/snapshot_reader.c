#include "storage/snapshot/snapshot_reader.h"

#include "base/background.h"

#include <inttypes.h>
#include <sched.h>

#define KEPT_SCRATCH_SIZE MIB
#define LARGE_BLOB_SIZE (2 * MIB)

enum {
    CHUNKS_WORTH_A_THREAD = 8
};

static const char *kind_name(struct blob_key key)
{
    return key.kind == BLOB_CHUNK ? "chunk" : "the manifest of generation";
}

static enum status blame_blob(const void *context, struct blob_key key, enum status status,
                              struct error *error)
{
    const struct lmdb_index *lmdb_index = context;
    if (!lmdb_index_find(lmdb_index, key))
        return status;
    status = error_wrap(error, status, "%s %" PRIu64, kind_name(key), key.id);
    return file_blame(&lmdb_index->file, lmdb_index_offset(lmdb_index, lmdb_index_find(lmdb_index, key)),
                      status, error);
}

enum status snapshot_read_blob(const struct lmdb_index *lmdb_index, struct blob_key key, struct buffer *bytes,
                               struct blob *blob, struct error *error)
{
    const struct stored_blob *stored = lmdb_index_find(lmdb_index, key);
    if (!stored) {
        const char *where = lmdb_index->file.path ? lmdb_index->file.path : "the snapshot file is gone";
        return error_set(error, STATUS_DAMAGED, "%s: %s %" PRIu64 " is missing",
                         lmdb_index->damaged ? lmdb_index->damage.text : where, kind_name(key), key.id);
    }
    enum status status = lmdb_index_read(lmdb_index, stored, bytes, error);
    if (status != STATUS_OK)
        return status;
    status = blob_parse(buffer_slice(bytes), blob, error);
    if (status == STATUS_OK && (blob->key.kind != key.kind || blob->key.id != key.id))
        status = error_set(error, STATUS_DAMAGED, "another is in its place");
    return status == STATUS_OK ? status : blame_blob(lmdb_index, key, status, error);
}

static enum status read_from_lmdb_index(const void *lmdb_index, struct blob_key key, struct buffer *bytes,
                                        struct blob *blob, struct error *error)
{
    return snapshot_read_blob(lmdb_index, key, bytes, blob, error);
}

static uint64_t measure_in_lmdb_index(const void *context, struct blob_key key)
{
    const struct lmdb_index *lmdb_index = context;
    const struct stored_blob *stored = lmdb_index_find(lmdb_index, key);
    return stored ? stored->piece_count * lmdb_index->page_size : 0;
}

struct blob_source snapshot_shelf(const struct lmdb_index *lmdb_index)
{
    return (struct blob_source){lmdb_index, read_from_lmdb_index, blame_blob, measure_in_lmdb_index};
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

static enum status read_raw(struct blob_source shelf, struct blob_key key, struct scratch *scratch,
                            struct blob *blob, struct slice *raw, struct error *error)
{
    await_turn_if_large(scratch, shelf.measure(shelf.context, key));
    enum status status = shelf.read(shelf.context, key, &scratch->stored, blob, error);
    if (status != STATUS_OK)
        return status;
    await_turn_if_large(scratch, blob->raw_size);
    status = blob_unpack(&scratch->codec, blob, &scratch->raw, raw, error);
    return status == STATUS_OK ? status : shelf.blame(shelf.context, key, status, error);
}

static enum status read_manifest(const struct lmdb_index *lmdb_index, struct blob_key key,
                                 const struct identity *identity, struct scratch *scratch,
                                 struct generations *list, struct error *error)
{
    struct blob blob = {0};
    struct slice raw;
    enum status status = read_raw(snapshot_shelf(lmdb_index), key, scratch, &blob, &raw, error);
    if (status != STATUS_OK)
        return status;
    struct generation generation;
    status = manifest_decode(raw, identity, &generation, error);
    if (status != STATUS_OK)
        return blame_blob(lmdb_index, key, status, error);
    generations_add(list, generation);
    return STATUS_OK;
}

enum status snapshot_read_generations(struct lmdb_index *lmdb_index, const struct control *control,
                                      struct generations *list, struct error *error)
{
    struct scratch scratch = {0};
    enum status status = STATUS_OK;
    generations_add(list, generation_first(control));
    for (size_t i = 0; i < lmdb_index->blob_count && lmdb_index->blobs[i].key.kind == BLOB_MANIFEST; i++) {
        status =
            read_manifest(lmdb_index, lmdb_index->blobs[i].key, &control->identity, &scratch, list, error);
        if (status == STATUS_DAMAGED) {
            if (!lmdb_index->damaged)
                lmdb_index->damage = *error;
            lmdb_index->damaged = true;
            status = STATUS_OK;
        }
        if (status != STATUS_OK)
            break;
    }
    scratch_free(&scratch);
    return status;
}

struct load {
    struct blob_source shelf;
    const struct generation *generation;
    const struct store_consumer *consumer;
    struct chunk_fact *facts;
    atomic_size_t next;
    atomic_bool failed;
    pthread_mutex_t large_turn;
};

struct loader {
    struct load *load;
    unsigned index;
    pthread_t thread;
    enum status status;
    struct error error;
};

static enum status load_chunk(struct loader *loader, size_t index, struct scratch *scratch)
{
    const struct load *load = loader->load;
    const struct store_consumer *consumer = load->consumer;
    struct chunk_use use = load->generation->chunks[index];
    struct blob_key key = {BLOB_CHUNK, use.id};
    struct blob blob = {0};
    struct slice raw = {0};
    enum status status = read_raw(load->shelf, key, scratch, &blob, &raw, &loader->error);
    if (status != STATUS_OK)
        return status;
    load->facts[index] = (struct chunk_fact){use.id, blob.checksum, blob.whole.size};
    status = consumer->chunk(consumer->context, loader->index, index, use, raw, &loader->error);
    return status == STATUS_OK ? status : load->shelf.blame(load->shelf.context, key, status, &loader->error);
}

static void *run_loader(void *context)
{
    struct loader *loader = context;
    struct load *load = loader->load;
    const struct store_consumer *consumer = load->consumer;
    size_t count = load->generation->chunk_count;
    struct scratch scratch = {.large_turn = &load->large_turn};
    for (size_t index = load->next++; index < count && !load->failed; index = load->next++) {
        loader->status = load_chunk(loader, index, &scratch);
        end_reading(&scratch);
        if (loader->status != STATUS_OK)
            load->failed = true;
        if (loader->index == 0 && consumer->progress)
            consumer->progress(consumer->context, "loading the snapshot", index, count);
    }
    scratch_free(&scratch);
    return NULL;
}

/* The calling thread is the first loader, and does the share of any that could not be started. */
static enum status load_chunks(struct load *load, unsigned workers, struct error *error)
{
    struct loader loaders[STORE_WORKER_LIMIT];
    for (unsigned i = 0; i < STORE_WORKER_LIMIT; i++)
        loaders[i] = (struct loader){.load = load, .index = i};
    unsigned started = 1;
    while (started < workers && thread_start(&loaders[started].thread, run_loader, &loaders[started]) == 0)
        started++;
    run_loader(&loaders[0]);
    enum status status = STATUS_OK;
    for (unsigned i = 0; i < started; i++) {
        if (i > 0)
            pthread_join(loaders[i].thread, NULL);
        if (status == STATUS_OK && loaders[i].status != STATUS_OK) {
            status = loaders[i].status;
            *error = loaders[i].error;
        }
    }
    return status;
}

static unsigned count_workers(size_t chunk_count, unsigned thread_limit)
{
    cpu_set_t cores;
    size_t workers = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
    workers = MIN(workers, chunk_count / CHUNKS_WORTH_A_THREAD + 1);
    return (unsigned)MIN(workers, MIN(thread_limit, STORE_WORKER_LIMIT));
}

static enum status blame_generation(const struct load *load, enum status status, struct error *error)
{
    struct blob_key key = {BLOB_MANIFEST, load->generation->number};
    return status == STATUS_OK ? status : load->shelf.blame(load->shelf.context, key, status, error);
}

enum status snapshot_load(struct blob_source shelf, const struct generation *generation,
                          const struct store_consumer *consumer, unsigned thread_limit,
                          struct chunk_fact *facts, struct error *error)
{
    struct load load = {.shelf = shelf,
                        .generation = generation,
                        .consumer = consumer,
                        .facts = facts,
                        .large_turn = PTHREAD_MUTEX_INITIALIZER};
    unsigned workers = count_workers(generation->chunk_count, thread_limit);
    enum status status =
        blame_generation(&load, consumer->begin(consumer->context, generation, workers, error), error);
    if (status == STATUS_OK)
        status = load_chunks(&load, workers, error);
    if (status != STATUS_OK)
        return status;
    uint64_t digest = 0;
    for (size_t i = 0; i < generation->chunk_count; i++)
        digest += facts[i].checksum;
    if (digest != generation->digest)
        status = error_set(error, STATUS_DAMAGED, "its chunks are not the ones that it was made of");
    else
        status = consumer->loaded(consumer->context, error);
    return blame_generation(&load, status, error);
}
