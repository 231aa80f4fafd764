#include "tests/storage/rig.h"

#include "base/random.h"
#include "base/require.h"
#include "storage/common/names.h"

#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 9000,
    MASK_SIZE_BITS = 32,
    PATIENCE_MS = 30 * 1000,
};

/* Even seeds give bytes that compress, and odd ones bytes that don't. */
static void fill(struct buffer *bytes, uint64_t seed, size_t size)
{
    struct random random = random_seeded(seed);
    uint8_t *at = buffer_extend(bytes, size);
    random_fill(&random, at, size);
    for (size_t i = 0; i < size && seed % 2 == 0; i++)
        at[i] &= 3;
}

/* It runs on the loader's threads too, where a test can't fail in the usual way. */
static void check_filling(struct slice bytes, uint64_t seed, size_t size)
{
    struct buffer expected = {0};
    fill(&expected, seed, size);
    REQUIRE(slice_equal(bytes, buffer_slice(&expected)));
    buffer_free(&expected);
}

static enum status begin(void *context, const struct snapshot *snapshot, unsigned thread_count,
                         struct error *error)
{
    (void)error;
    struct delivery *delivery = context;
    assert_in_range(thread_count, 1, STORE_LOAD_THREAD_LIMIT);
    assert_int_equal(snapshot->root.size, sizeof(uint64_t));
    assert_int_equal(load_u64(snapshot->root.data), snapshot->lsn);
    assert_in_range(snapshot->chunk_count, 0, RIG_CHUNK_LIMIT);
    *delivery = (struct delivery){
        .loads = delivery->loads + 1,
        .snapshot = snapshot->number,
        .snapshot_lsn = snapshot->lsn,
        .last_lsn = snapshot->lsn,
        .last_time_us = snapshot->time_us,
        .chunk_count = snapshot->chunk_count,
    };
    return STATUS_OK;
}

static enum status chunk(void *context, unsigned thread, size_t index, struct chunk_use use,
                         struct slice bytes, struct error *error)
{
    (void)thread, (void)error;
    struct delivery *delivery = context;
    check_filling(bytes, use.live_mask >> MASK_SIZE_BITS, (uint32_t)use.live_mask);
    delivery->chunks[index] = use;
    delivery->chunks_seen++;
    return STATUS_OK;
}

static enum status loaded(void *context, struct error *error)
{
    (void)error;
    struct delivery *delivery = context;
    assert_int_equal(delivery->chunks_seen, delivery->chunk_count);
    return STATUS_OK;
}

/* A record's size is in its seed, so one that lost its end does not pass. */
static uint64_t record_seed(uint64_t lsn, size_t size)
{
    return lsn + ((uint64_t)size << MASK_SIZE_BITS);
}

static enum status record(void *context, const struct log_record *record, struct error *error)
{
    (void)error;
    struct delivery *delivery = context;
    assert_int_equal(record->lsn, delivery->last_lsn + 1);
    assert_true(record->time_us >= delivery->last_time_us);
    check_filling(record->bytes, record_seed(record->lsn, record->bytes.size), record->bytes.size);
    delivery->last_lsn = record->lsn;
    delivery->last_time_us = record->time_us;
    delivery->last_place = record->place;
    delivery->last_size = record->bytes.size;
    return STATUS_OK;
}

struct store_consumer rig_consumer(struct delivery *delivery)
{
    *delivery = (struct delivery){0};
    return (struct store_consumer){delivery, begin, chunk, loaded, record, NULL};
}

static int64_t read_clock(const struct clock *clock)
{
    return ((const struct rig_clock *)clock)->now_us;
}

static int skip_sync(struct disk *disk, int handle)
{
    (void)disk, (void)handle;
    return 0;
}

/* Through the page cache, for the same reason. */
static int open_buffered(struct disk *disk, const char *path, enum disk_mode mode, int *handle)
{
    return disk_of_system().open(disk, path, mode == DISK_DIRECT ? DISK_WRITE : mode, handle);
}

void rig_prepare(struct rig *rig)
{
    static const uint64_t first_lsn = 0;
    static const int64_t start_us = 1800000000000000;
    const char *parent = test_directory();
    *rig = (struct rig){.clock = {{read_clock}, start_us}, .disk = disk_of_system()};
    rig->disk.sync = skip_sync;
    rig->disk.open = open_buffered;
    rig->options = (struct store_options){
        .directory = test_format("%s/store", parent),
        .settings = {.history_ms = MS_PER_HOUR, .history_max_size = GIB},
        .first_root = slice_of(&first_lsn, sizeof first_lsn),
        .clock = &rig->clock.clock,
        .disk = &rig->disk,
        .without_threads = true,
        .segment_size = RIG_SEGMENT_SIZE,
    };
}

enum status rig_try_open(struct rig *rig)
{
    struct store_consumer consumer = rig_consumer(&rig->delivery);
    return store_open(&rig->options, &consumer, &rig->store, &rig->error);
}

static void expect_success(const struct rig *rig, enum status status)
{
    if (status != STATUS_OK)
        FAIL("status %d: %s", status, rig->error.text);
}

void rig_open(struct rig *rig)
{
    expect_success(rig, rig_try_open(rig));
}

void rig_close(struct rig *rig)
{
    if (rig->store)
        store_close(rig->store);
    rig->store = NULL;
}

void rig_expect_recovery(struct rig *rig, uint64_t last_lsn)
{
    rig_close(rig);
    rig_open(rig);
    assert_int_equal(rig->delivery.last_lsn, last_lsn);
    assert_int_equal(store_durable_lsn(rig->store), last_lsn);
}

void rig_expect_refusal(struct rig *rig, const char *text)
{
    rig_close(rig);
    uint64_t digest = rig_digest(rig);
    assert_int_equal(rig_try_open(rig), STATUS_DAMAGED);
    assert_contains(rig->error.text, text);
    assert_contains(rig->error.text, "venn-backup salvage");
    assert_int_equal(rig_digest(rig), digest);
}

enum status rig_reserve(struct rig *rig, size_t size, bool only_removes, uint64_t *held)
{
    enum status status = store_poll(rig->store, &rig->error);
    if (status != STATUS_OK)
        return status;
    while ((status = store_reserve(rig->store, size, only_removes, held)) == STATUS_BUSY)
        store_await_space(rig->store);
    return status;
}

enum status rig_append(struct rig *rig, size_t size, bool only_removes)
{
    uint64_t held = 0;
    enum status status = rig_reserve(rig, size, only_removes, &held);
    if (status == STATUS_OK) {
        uint64_t lsn = store_last_lsn(rig->store) + 1;
        struct buffer bytes = {0};
        fill(&bytes, record_seed(lsn, size), size);
        assert_int_equal(store_append_buffer(rig->store, &bytes), lsn);
        buffer_free(&bytes);
    }
    store_release(rig->store, &held);
    return status;
}

void rig_commit(struct rig *rig)
{
    if (store_write_is_quick(rig->store) && store_last_lsn(rig->store) % 2 == 0)
        store_write_log(rig->store, store_flush_quietly(rig->store));
    store_flush(rig->store);
    if (rig->options.without_threads)
        store_step(rig->store, STORE_THREAD_LOG);
    for (;;) {
        expect_success(rig, store_poll(rig->store, &rig->error));
        if (store_durable_lsn(rig->store) == store_last_lsn(rig->store))
            return;
        assert_int_equal(poll(&(struct pollfd){store_wakeup_fd(rig->store), POLLIN, 0}, 1, PATIENCE_MS), 1);
    }
}

void rig_write(struct rig *rig, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(rig_append(rig, size, false), STATUS_OK);
        rig_commit(rig);
    }
}

enum status rig_try_snapshot(struct rig *rig, size_t dropped, size_t added, size_t chunk_size)
{
    struct delivery *model = &rig->delivery;
    struct chunk_use lines[2 * RIG_CHUNK_LIMIT];
    dropped = MIN(dropped, model->chunk_count);
    size_t kept = model->chunk_count - dropped;
    assert_in_range(kept + added, 0, RIG_CHUNK_LIMIT);
    for (size_t i = 0; i < dropped; i++)
        lines[i] = (struct chunk_use){model->chunks[i].id, 0};
    uint64_t lsn = store_last_lsn(rig->store);
    store_snapshot_begin(rig->store);
    for (size_t i = 0; i < added; i++) {
        struct buffer bytes = {0};
        uint64_t seed = ++rig->chunks_made;
        fill(&bytes, seed, chunk_size);
        lines[dropped + i] =
            (struct chunk_use){store_snapshot_put(rig->store, &bytes), seed << MASK_SIZE_BITS | chunk_size};
    }
    store_snapshot_publish(rig->store, slice_of(&lsn, sizeof lsn),
                           (struct chunk_changes){lines, dropped + added, dropped});
    enum status status = store_snapshot_result(rig->store, true, &rig->error);
    if (status == STATUS_OK) {
        memmove(model->chunks, model->chunks + dropped, kept * sizeof *lines);
        memcpy(model->chunks + kept, lines + dropped, added * sizeof *lines);
        model->chunk_count = kept + added;
    }
    return status;
}

void rig_snapshot(struct rig *rig, size_t dropped, size_t added)
{
    expect_success(rig, rig_try_snapshot(rig, dropped, added, CHUNK_SIZE));
    if (rig->options.without_threads)
        rig_settle(rig);
}

void rig_settle(struct rig *rig)
{
    while (store_step(rig->store, STORE_THREAD_LOG) || store_step(rig->store, STORE_THREAD_SNAPSHOT) ||
           store_step(rig->store, STORE_THREAD_UPKEEP))
        expect_success(rig, store_poll(rig->store, &rig->error));
}

void rig_pass_time(struct rig *rig, int64_t duration_ms)
{
    rig->clock.now_us += duration_ms * 1000;
}

struct store_stats rig_stats(struct rig *rig)
{
    struct store_stats stats;
    store_stats(rig->store, &stats);
    return stats;
}

const char *rig_path(const struct rig *rig, const char *name)
{
    return test_format("%s/%s", rig->options.directory, name);
}

const char *rig_segment(const struct rig *rig, uint64_t number)
{
    return rig_path(rig, name_of_segment(1, number).text);
}

const char *rig_snapshots(const struct rig *rig)
{
    return rig_path(rig, name_of_snapshots(1).text);
}

size_t rig_count_files(const struct rig *rig, const char *pattern)
{
    glob_t found = {0};
    glob(rig_path(rig, pattern), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

uint64_t rig_digest(const struct rig *rig)
{
    glob_t found = {0};
    glob(rig_path(rig, "*"), 0, NULL, &found);
    uint64_t digest = 0;
    for (size_t i = 0; i < found.gl_pathc; i++)
        digest =
            checksum_of(test_read(found.gl_pathv[i]), checksum_of(slice_of_text(found.gl_pathv[i]), digest));
    globfree(&found);
    return digest;
}

struct log_place rig_place_of(const struct rig *rig, uint64_t lsn)
{
    struct source source;
    struct log_reader reader;
    struct log_record found = {0};
    struct error error;
    assert_int_equal(source_open(&source, NULL, rig->options.directory, &error), STATUS_OK);
    assert_int_equal(source_read_log(&source, source.snapshots.items, &reader, &error), STATUS_OK);
    while (found.lsn < lsn)
        assert_int_equal(log_reader_next(&reader, &found, &error), STATUS_OK);
    log_reader_close(&reader);
    source_close(&source);
    return found.place;
}

uint64_t rig_offset_of(const struct rig *rig, struct blob_key key)
{
    struct source source;
    struct error error;
    assert_int_equal(source_open(&source, NULL, rig->options.directory, &error), STATUS_OK);
    const struct stored_blob *blob = lmdb_index_find(&source.index, key);
    assert_non_null(blob);
    uint64_t offset = lmdb_index_offset(&source.index, blob) + LMDB_PAGE_HEADER_SIZE;
    source_close(&source);
    return offset;
}

static void write_at(const char *path, int flags, uint64_t offset, struct slice bytes)
{
    int file = open(path, O_WRONLY | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
    assert_int_equal(pwrite(file, bytes.data, bytes.size, (off_t)offset), bytes.size);
    close(file);
}

void overwrite(const char *path, uint64_t offset, struct slice bytes)
{
    write_at(path, 0, offset, bytes);
}

void replace_content(const char *path, struct slice bytes)
{
    write_at(path, O_CREAT | O_TRUNC, 0, bytes);
}

void flip_bit(const char *path, uint64_t offset, unsigned bit)
{
    uint8_t byte = 0;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    assert_int_equal(pread(file, &byte, 1, (off_t)offset), 1);
    close(file);
    byte ^= (uint8_t)(1u << bit);
    overwrite(path, offset, slice_of(&byte, 1));
}

void zero_range(const char *path, uint64_t offset, size_t size)
{
    struct buffer zeros = {0};
    memset(buffer_extend(&zeros, size), 0, size);
    overwrite(path, offset, buffer_slice(&zeros));
    buffer_free(&zeros);
}
