/* The table of docs/recovery.md: each test is named after its row. */
#include "base/random.h"
#include "storage/common/names.h"
#include "tests/storage/rig.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RECORD_SIZE = 200,
    RECORDS_IN_THREE_SEGMENTS = 120,
};

static int set_up(void **state)
{
    *state = test_malloc(sizeof(struct rig));
    rig_prepare(*state);
    return 0;
}

static int tear_down(void **state)
{
    rig_close(*state);
    test_free(*state);
    return 0;
}

static struct rig *opened_with(void **state, size_t records)
{
    rig_open(*state);
    rig_write(*state, records, RECORD_SIZE);
    return *state;
}

static void damage_record(const struct rig *rig, uint64_t lsn)
{
    struct log_place place = rig_place_of(rig, lsn);
    flip_bit(rig_segment(rig, place.segment), place.offset + BATCH_HEADER_SIZE, 0);
}

/* Leaves the control file as a power cut may: knowing nothing of what `change` wrote. */
static void unknown_to_control(struct rig *rig, void (*change)(struct rig *))
{
    struct slice control = test_read(rig_path(rig, NAME_CONTROL));
    change(rig);
    rig_close(rig);
    replace_content(rig_path(rig, NAME_CONTROL), control);
}

static void write_two_batches_in_one_sync(struct rig *rig)
{
    for (int i = 0; i < 2; i++) {
        rig_pass_time(rig, 10);
        assert_int_equal(rig_append(rig, RECORD_SIZE, false), STATUS_OK);
        store_flush(rig->store);
    }
    rig_commit(rig);
}

static void write_two_batches_in_two_syncs(struct rig *rig)
{
    rig_write(rig, 2, RECORD_SIZE);
}

static void write_across_segments(struct rig *rig)
{
    rig_write(rig, 1, 2 * RIG_SEGMENT_SIZE + 1);
}

static void expect_writes_to_survive(struct rig *rig)
{
    uint64_t lsn = store_last_lsn(rig->store);
    rig_write(rig, 2, RECORD_SIZE);
    rig_expect_recovery(rig, lsn + 2);
}

/* The directory. */

static void redis_files(void **state)
{
    struct rig *rig = *state;
    assert_int_equal(mkdir(rig->options.directory, S_IRWXU), 0);
    static const char *const names[] = {"dump.rdb", "appendonly.aof", "appendonlydir"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        replace_content(rig_path(rig, names[i]), SLICE("REDIS"));
        assert_int_equal(rig_try_open(rig), STATUS_INVALID);
        assert_contains(rig->error.text, "venn-backup import");
        assert_int_equal(rig_count_files(rig, "*"), 1);
        unlink(rig_path(rig, names[i]));
    }
}

static void restore_cut_short(void **state)
{
    struct rig *rig = *state;
    assert_int_equal(mkdir(rig->options.directory, S_IRWXU), 0);
    assert_int_equal(mkdir(rig_path(rig, ".venn-partial"), S_IRWXU), 0);
    assert_int_equal(rig_try_open(rig), STATUS_INVALID);
    assert_contains(rig->error.text, "Run that again");
    assert_int_equal(rmdir(rig_path(rig, ".venn-partial")), 0);
    assert_int_equal(rig_try_open(rig), STATUS_OK);
}

static void creation_cut_short(void **state)
{
    struct rig *rig = *state;
    assert_int_equal(mkdir(rig->options.directory, S_IRWXU), 0);
    replace_content(rig_path(rig, NAME_NEW_CONTROL), SLICE("VENN"));
    rig_expect_recovery(rig, 0);
    rig_close(rig);
    assert_int_equal(rename(rig_segment(rig, 1), rig_path(rig, "spare-9")), 0);
    rig_expect_recovery(rig, 0);
    expect_writes_to_survive(rig);
}

static void expect_too_new(struct rig *rig, size_t offset, uint64_t field, const char *message)
{
    uint8_t slot[DISK_BLOCK_SIZE];
    memcpy(slot, test_read(rig_path(rig, NAME_CONTROL)).data, sizeof slot);
    store_u64(slot + offset, field);
    store_u64(slot + sizeof slot - 8, checksum_of(slice_of(slot, sizeof slot - 8), 0));
    overwrite(rig_path(rig, NAME_CONTROL), 0, slice_of(slot, sizeof slot));
    assert_int_equal(rig_try_open(rig), STATUS_TOO_NEW);
    assert_contains(rig->error.text, message);
}

static void newer_version(void **state)
{
    struct rig *rig = opened_with(state, 1);
    rig_close(rig);
    expect_too_new(rig, 16, 0x10000000013, "does not have (streams, slots, feature 40)");
    expect_too_new(rig, 8, 3, "control at offset 0: format version 3");
}

static void spare_damaged(void **state)
{
    struct rig *rig = opened_with(state, 3);
    rig_settle(rig);
    rig_close(rig);
    replace_content(rig_path(rig, "spare-90"), test_read(rig_segment(rig, 1)));
    replace_content(rig_path(rig, "spare-91"), SLICE("short"));
    for (uint64_t lsn = 3; lsn < 30; lsn += 3) {
        rig_expect_recovery(rig, lsn);
        rig_write(rig, 3, 20 * RECORD_SIZE);
    }
    assert_int_equal(rig_count_files(rig, "spare-9[01]"), 0);
}

/* The control file. */

static void control_slot_damaged(void **state)
{
    struct rig *rig = opened_with(state, 3);
    for (uint64_t block = 0; block < 3; block++) {
        assert_int_equal(store_sync(rig->store, &rig->error), STATUS_OK);
        rig_close(rig);
        struct slice whole = test_read(rig_path(rig, NAME_CONTROL));
        zero_range(rig_path(rig, NAME_CONTROL), block * DISK_BLOCK_SIZE, DISK_BLOCK_SIZE);
        rig_expect_recovery(rig, 3);
        replace_content(rig_path(rig, NAME_CONTROL), whole);
        rig_expect_recovery(rig, 3);
    }
}

static void control_lost(void **state)
{
    struct rig *rig = opened_with(state, 3);
    rig_close(rig);
    replace_content(rig_path(rig, NAME_CONTROL), SLICE(""));
    rig_expect_refusal(rig, "control at offset 0: neither slot is valid");
    unlink(rig_path(rig, NAME_CONTROL));
    rig_expect_refusal(rig, "control is missing");
}

static void write_and_snapshot(struct rig *rig)
{
    rig_write(rig, RECORDS_IN_THREE_SEGMENTS, RECORD_SIZE);
    rig_snapshot(rig, 1, 3);
}

static void control_older(void **state)
{
    struct rig *rig = *state;
    rig->options.settings.history_ms = 0;
    unknown_to_control(opened_with(state, 0), write_and_snapshot);
    rig_expect_recovery(rig, RECORDS_IN_THREE_SEGMENTS);
}

static void file_of_another_store(void **state)
{
    struct rig *rig = *state;
    struct rig other;
    rig_prepare(&other);
    struct rig *both[] = {rig, &other};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        both[i]->options.settings.history_ms = 0;
        rig_open(both[i]);
        write_and_snapshot(both[i]);
        rig_close(both[i]);
    }
    const char *names[] = {NAME_CONTROL, "snapshots-1.mdb", "log-1-0000000003.wal"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct slice own = test_read(rig_path(rig, names[i]));
        replace_content(rig_path(rig, names[i]), test_read(rig_path(&other, names[i])));
        rig_expect_refusal(rig, "belongs to another store");
        replace_content(rig_path(rig, names[i]), own);
    }
}

/* The log. */

static void torn_tail(void **state)
{
    struct rig *rig = opened_with(state, 3);
    unknown_to_control(rig, write_two_batches_in_one_sync);
    struct log_place place = rig_place_of(rig, 4);
    damage_record(rig, 4);
    struct slice segment = test_read(rig_segment(rig, 1));
    rig_expect_recovery(rig, 3);
    struct slice kept = test_read(rig_path(rig, name_of_torn(1, place).text));
    assert_true(kept.size > BATCH_HEADER_SIZE + RECORD_SIZE);
    assert_memory_equal(kept.data, segment.data + place.offset, kept.size);

    /* The whole batch after the torn one must not come back behind a new record of the same size. */
    rig_write(rig, 1, RECORD_SIZE);
    rig_expect_recovery(rig, 4);
    assert_true(slice_equal(test_read(rig_segment(rig, 1)), segment));
}

static void torn_tail_at_every_length(void **state)
{
    struct rig *rig = opened_with(state, 3);
    unknown_to_control(rig, write_two_batches_in_one_sync);
    uint64_t fourth = rig_place_of(rig, 4).offset, fifth = rig_place_of(rig, 5).offset;
    struct slice control = test_read(rig_path(rig, NAME_CONTROL)), segment = test_read(rig_segment(rig, 1));
    for (uint64_t size = fourth; size < fifth + BATCH_HEADER_SIZE; size += 31) {
        replace_content(rig_path(rig, NAME_CONTROL), control);
        replace_content(rig_segment(rig, 1), slice_of(segment.data, size));
        rig_expect_recovery(rig, size < fifth ? 3 : 4);
        expect_writes_to_survive(rig);
        rig_close(rig);
        unlink(rig_segment(rig, 2));
    }
}

static void record_unfinished(void **state)
{
    struct rig *rig = opened_with(state, 4);
    unknown_to_control(rig, write_across_segments);
    assert_int_equal(unlink(rig_segment(rig, 3)), 0);
    rig_expect_recovery(rig, 4);
    expect_writes_to_survive(rig);
}

static void acknowledged_batch_damaged(void **state)
{
    struct rig *rig = opened_with(state, 5);
    struct log_place place = rig_place_of(rig, 5);
    damage_record(rig, 5);
    rig_expect_refusal(rig, test_format("log-1-0000000001.wal at offset %" PRIu64, place.offset));
}

static void recovered_batch_damaged(void **state)
{
    struct rig *rig = opened_with(state, 3);
    unknown_to_control(rig, write_two_batches_in_one_sync);
    rig_expect_recovery(rig, 5);
    damage_record(rig, 5);
    rig_expect_refusal(rig, "durable up to LSN 5");
}

static void batch_damaged_before_a_later_sync(void **state)
{
    struct rig *rig = opened_with(state, 3);
    unknown_to_control(rig, write_two_batches_in_two_syncs);
    damage_record(rig, 4);
    rig_expect_refusal(rig, "durable up to LSN 4");
}

static void earlier_segment_damaged(void **state)
{
    struct rig *rig = opened_with(state, RECORDS_IN_THREE_SEGMENTS);
    rig_close(rig);
    assert_int_equal(truncate(rig_segment(rig, 2), (off_t)rig_place_of(rig, 60).offset), 0);
    rig_expect_refusal(rig, "the batch with LSN 60");
    flip_bit(rig_segment(rig, 2), 40, 0);
    rig_expect_refusal(rig, "log-1-0000000002.wal at offset 0");
}

static void segment_missing(void **state)
{
    struct rig *rig = opened_with(state, RECORDS_IN_THREE_SEGMENTS);
    rig_close(rig);
    for (uint64_t number = 1; number <= 3; number++) {
        struct slice segment = test_read(rig_segment(rig, number));
        unlink(rig_segment(rig, number));
        rig_expect_refusal(rig, name_of_segment(1, number).text);
        replace_content(rig_segment(rig, number), segment);
    }
    for (uint64_t number = 1; number <= 3; number++)
        unlink(rig_segment(rig, number));
    rig_expect_refusal(rig, "is missing");
}

static void segment_older_or_swapped(void **state)
{
    struct rig *rig = opened_with(state, 3);
    struct slice early = test_read(rig_segment(rig, 1));
    rig_write(rig, RECORDS_IN_THREE_SEGMENTS, RECORD_SIZE);
    replace_content(rig_segment(rig, 1), early);
    rig_expect_refusal(rig, "the batch with LSN 4");
    replace_content(rig_segment(rig, 1), test_read(rig_segment(rig, 2)));
    rig_expect_refusal(rig, "it holds segment 2");
}

static void history_damaged(void **state)
{
    struct rig *rig = opened_with(state, 0);
    write_and_snapshot(rig);
    rig_close(rig);
    damage_record(rig, RECORDS_IN_THREE_SEGMENTS);
    unlink(rig_segment(rig, 2));
    rig_expect_recovery(rig, RECORDS_IN_THREE_SEGMENTS);
    rig_settle(rig);
    assert_int_equal(rig_stats(rig).history_lsn, RECORDS_IN_THREE_SEGMENTS);
    expect_writes_to_survive(rig);
}

/* Snapshots. */

static struct rig *with_two_snapshots(void **state, int64_t history_ms)
{
    struct rig *rig = *state;
    rig->options.settings.history_ms = history_ms;
    rig_open(rig);
    write_and_snapshot(rig);
    write_and_snapshot(rig);
    rig_write(rig, 1, RECORD_SIZE);
    return rig;
}

static void damage_newest_chunk(const struct rig *rig)
{
    struct blob_key key = {BLOB_CHUNK, rig->delivery.chunks[rig->delivery.chunk_count - 1].id};
    flip_bit(rig_snapshots(rig), rig_offset_of(rig, key) + BLOB_HEADER_SIZE, 0);
}

static void expect_healing(struct rig *rig, uint64_t from_snapshot)
{
    uint64_t lsn = store_last_lsn(rig->store);
    rig_expect_recovery(rig, lsn);
    assert_int_equal(rig->delivery.snapshot, from_snapshot);
    assert_true(store_wants_snapshot(rig->store));
    rig_snapshot(rig, 1, 1);
    assert_false(store_wants_snapshot(rig->store));
    rig_expect_recovery(rig, lsn);
    assert_int_equal(rig->delivery.loads, 1);
    assert_false(store_wants_snapshot(rig->store));
}

static void snapshot_damaged_with_history(void **state)
{
    struct rig *rig = with_two_snapshots(state, MS_PER_HOUR);
    damage_newest_chunk(rig);
    struct slice damaged = test_read(rig_snapshots(rig));
    expect_healing(rig, 1);
    assert_true(slice_equal(test_read(rig_path(rig, "damaged-1-1.mdb")), damaged));
}

static void snapshot_damaged_without_history(void **state)
{
    struct rig *rig = with_two_snapshots(state, 0);
    damage_newest_chunk(rig);
    rig_expect_refusal(rig, "snapshots-1.mdb at offset");
    unlink(rig_snapshots(rig));
    rig_expect_refusal(rig, "snapshots-1.mdb is missing");
}

static void snapshot_file_lost_or_older(void **state)
{
    struct rig *rig = opened_with(state, 0);
    write_and_snapshot(rig);
    struct slice early = test_read(rig_snapshots(rig));
    write_and_snapshot(rig);
    replace_content(rig_snapshots(rig), early);
    expect_healing(rig, 1);
    replace_content(rig_snapshots(rig), SLICE(""));
    expect_healing(rig, 0);
    unlink(rig_snapshots(rig));
    expect_healing(rig, 0);
}

static void snapshot_cut_short(void **state)
{
    struct rig *rig = with_two_snapshots(state, 0);
    uint64_t lsn = store_last_lsn(rig->store);
    store_snapshot_begin(rig->store);
    struct buffer chunk = {0};
    struct random random = random_seeded(test_seed());
    random_fill(&random, buffer_extend(&chunk, 3 * MIB), 3 * MIB);
    struct blob_key orphan = {BLOB_CHUNK, store_snapshot_put(rig->store, &chunk)};
    rig_settle(rig);
    assert_true(rig_offset_of(rig, orphan) > 0);
    rig_expect_recovery(rig, lsn);
    rig_settle(rig);
    struct source source;
    assert_int_equal(source_open(&source, NULL, rig->options.directory, &rig->error), STATUS_OK);
    assert_false(source.index.damaged);
    assert_null(lmdb_index_find(&source.index, orphan));
    source_close(&source);
}

static void snapshot_file_damaged_while_running(void **state)
{
    struct rig *rig = with_two_snapshots(state, 0);
    uint64_t lsn = store_last_lsn(rig->store);
    assert_int_equal(truncate(rig_snapshots(rig), 2 * DISK_BLOCK_SIZE), 0);
    assert_int_equal(rig_try_snapshot(rig, 0, 1, 100), STATUS_DAMAGED);
    rig_snapshot(rig, RIG_CHUNK_LIMIT, 4);
    rig_expect_recovery(rig, lsn);
    assert_int_equal(rig->delivery.chunk_count, 4);
}

/* The pages of LMDB's two trees: all that are neither free nor a blob's. */
static size_t find_tree_pages(struct rig *rig, uint64_t *pages, size_t capacity)
{
    struct source source;
    assert_int_equal(source_open(&source, NULL, rig->options.directory, &rig->error), STATUS_OK);
    struct lmdb_index *index = &source.index;
    for (size_t i = 0; i < index->piece_count; i++)
        index->page_uses[index->piece_pages[i]] = PAGE_USE_FREE;
    size_t count = 0;
    for (uint64_t page = 0; page < index->page_count && count < capacity; page++)
        if (index->page_uses[page] != PAGE_USE_FREE)
            pages[count++] = page * index->page_size;
    source_close(&source);
    return count;
}

/* A write that follows a wrong free list overwrites a chunk, which the second recovery would find. */
static void lmdb_pages_damaged(void **state)
{
    struct random random = random_seeded(test_seed());
    struct rig *rig = *state;
    rig->options.settings.history_ms = 0;
    rig_open(rig);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(rig_try_snapshot(rig, 20, i == 0 ? 150 : 20, 10), STATUS_OK);
    rig_settle(rig);
    rig_close(rig);
    uint64_t pages[16];
    size_t count = find_tree_pages(rig, pages, COUNT_OF(pages));
    assert_in_range(count, 6, COUNT_OF(pages) - 1);
    struct slice control = test_read(rig_path(rig, NAME_CONTROL)), file = test_read(rig_snapshots(rig));
    for (int64_t round = test_setting("VENN_LMDB_FLIPS", 60); round > 0; round--) {
        uint64_t offset;
        do
            offset = pages[random_below(&random, count)] + random_below(&random, round % 2 ? 160 : 4096);
        while (load_u32(file.data + offset - offset % 4) == 0 && random_below(&random, 50) > 0);
        flip_bit(rig_snapshots(rig), offset, (unsigned)random_below(&random, CHAR_BIT));
        enum status status = rig_try_open(rig);
        if (status == STATUS_OK) {
            rig_snapshot(rig, 5, 30);
            size_t expected = rig->delivery.chunk_count;
            rig_expect_recovery(rig, 0);
            assert_int_equal(rig->delivery.chunk_count, expected);
            assert_false(store_wants_snapshot(rig->store));
        } else {
            assert_int_equal(status, STATUS_DAMAGED);
        }
        rig_close(rig);
        unlink(rig_path(rig, "damaged-1-1.mdb"));
        replace_content(rig_path(rig, NAME_CONTROL), control);
        replace_content(rig_snapshots(rig), file);
    }
}

#define row(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        row(redis_files),
        row(restore_cut_short),
        row(creation_cut_short),
        row(newer_version),
        row(spare_damaged),
        row(control_slot_damaged),
        row(control_lost),
        row(control_older),
        row(file_of_another_store),
        row(torn_tail),
        row(torn_tail_at_every_length),
        row(record_unfinished),
        row(acknowledged_batch_damaged),
        row(recovered_batch_damaged),
        row(batch_damaged_before_a_later_sync),
        row(earlier_segment_damaged),
        row(segment_missing),
        row(segment_older_or_swapped),
        row(history_damaged),
        row(snapshot_damaged_with_history),
        row(snapshot_damaged_without_history),
        row(snapshot_file_lost_or_older),
        row(snapshot_cut_short),
        row(snapshot_file_damaged_while_running),
        row(lmdb_pages_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
