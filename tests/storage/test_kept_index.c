/* The server checks the snapshot file once, and from then on only what it is about to change. */
#include "base/random.h"
#include "storage/common/names.h"
#include "tests/storage/rig.h"

#include <stdio.h>

enum {
    LARGE_CHUNK_SIZE = 256 * 1024,
    SMALL_CHUNK_SIZE = 100,
};

struct counting_rig {
    struct rig rig;
    uint64_t read_size;
};

static int read_counted(struct disk *disk, int handle, uint64_t offset, void *bytes, size_t size,
                        size_t *done)
{
    CONTAINER_OF(disk, struct counting_rig, rig.disk)->read_size += size;
    return disk_of_system().read(disk, handle, offset, bytes, size, done);
}

/* What the first few snapshots after a start read, with their collections. */
static uint64_t read_by_small_snapshots(size_t large_chunks)
{
    struct counting_rig counting;
    struct rig *rig = &counting.rig;
    rig_prepare(rig);
    counting.read_size = 0;
    rig->disk.read = read_counted;
    rig->options.settings.history_ms = 0;
    rig_open(rig);
    assert_int_equal(rig_try_snapshot(rig, 0, 4, SMALL_CHUNK_SIZE), STATUS_OK);
    assert_int_equal(rig_try_snapshot(rig, 0, large_chunks, LARGE_CHUNK_SIZE), STATUS_OK);
    rig_settle(rig);
    rig_expect_recovery(rig, 0);
    counting.read_size = 0;
    for (int i = 0; i < 4; i++)
        rig_snapshot(rig, 1, 1);
    uint64_t size = counting.read_size;
    assert_int_equal(rig_stats(rig).snapshot_count, 1);
    assert_false(store_wants_snapshot(rig->store));
    rig_close(rig);
    return size;
}

static void a_small_snapshot_reads_no_more_of_a_larger_file(void **state)
{
    (void)state;
    uint64_t of_small = read_by_small_snapshots(20);
    assert_in_range(read_by_small_snapshots(200), 1, of_small + of_small / 4);
}

static void expect_no_garbage(struct rig *rig)
{
    struct source source;
    assert_int_equal(source_open(&source, NULL, rig->options.directory, &rig->error), STATUS_OK);
    assert_false(source.index.damaged);
    assert_int_equal(source.snapshots.count, rig_stats(rig).snapshot_count);
    for (size_t i = 0; i < source.index.blob_count; i++) {
        struct blob_key key = source.index.blobs[i].key;
        bool is_used = false;
        for (size_t j = 0; j < source.snapshots.count; j++) {
            const struct snapshot *snapshot = &source.snapshots.items[j];
            is_used |= key.kind == BLOB_CHUNK ? snapshot_uses(snapshot, key.id) : snapshot->number == key.id;
        }
        assert_true(is_used);
    }
    for (size_t j = 0; j < source.snapshots.count; j++) {
        const struct snapshot *snapshot = &source.snapshots.items[j];
        for (size_t i = 0; i < snapshot->chunk_count; i++)
            assert_non_null(
                lmdb_index_find(&source.index, (struct blob_key){BLOB_CHUNK, snapshot->chunks[i].id}));
    }
    source_close(&source);
}

static void the_file_keeps_exactly_what_history_uses(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    struct rig rig;
    rig_prepare(&rig);
    rig_open(&rig);
    /* A reader lists snapshot 0 for as long as segment 1 is there, so no other may need that. */
    rig_write(&rig, 4, RIG_SEGMENT_SIZE / 2);
    rig_snapshot(&rig, 0, 100);
    for (int64_t round = test_setting("VENN_ROUNDS", 60); round > 0; round--) {
        size_t changed = random_below(&random, random_below(&random, 4) ? 10 : 100);
        rig_pass_time(&rig, (int64_t)random_below(&random, 10) * MS_PER_MINUTE);
        rig_write(&rig, 2, RIG_SEGMENT_SIZE / 2);
        rig_snapshot(&rig, changed, changed);
        expect_no_garbage(&rig);
        if (random_below(&random, 8) == 0) {
            uint64_t history_size = rig_stats(&rig).history_size;
            rig_expect_recovery(&rig, store_last_lsn(rig.store));
            rig_settle(&rig);
            assert_int_equal(rig_stats(&rig).history_size, history_size);
        }
    }
    store_scrub(rig.store);
    assert_false(store_wants_snapshot(rig.store));
    rig_close(&rig);
}

/* A file with a tree of several leaves, and a free list. */
static void open_with_trees(struct rig *rig)
{
    rig_prepare(rig);
    rig->options.settings.history_ms = 0;
    rig_open(rig);
    rig_snapshot(rig, 0, 250);
    rig_snapshot(rig, 10, 10);
    rig_snapshot(rig, 1, 1);
}

static void open_index(struct rig *rig, struct lmdb_index *index)
{
    struct folder folder = {&rig->disk, rig->options.directory};
    assert_int_equal(lmdb_index_open(index, &folder, name_of_snapshots(1).text, &rig->error), STATUS_OK);
    assert_false(index->damaged);
}

/* Flips a bit of the nth page of the trees, counting the meta pages. Returns false if there is none. */
static bool damage_tree_page(struct rig *rig, size_t n, struct random *random)
{
    struct lmdb_index index;
    open_index(rig, &index);
    uint64_t page = 0;
    for (; page < index.page_count; page++)
        if ((page < LMDB_META_PAGES || index.page_sums[page]) && n-- == 0)
            break;
    bool is_found = page < index.page_count;
    /* The header and the offsets of the nodes, where LMDB would go most astray. */
    if (is_found)
        flip_bit(rig_snapshots(rig), page * index.page_size + random_below(random, LMDB_META_SIZE),
                 (unsigned)random_below(random, CHAR_BIT));
    lmdb_index_close(&index);
    return is_found;
}

/* As the engine would: after one that has lost the older chunks, it shares none. */
static void snapshot_until_stored(struct rig *rig, size_t changed)
{
    if (rig_try_snapshot(rig, changed, changed, SMALL_CHUNK_SIZE) == STATUS_DAMAGED)
        rig_snapshot(rig, RIG_CHUNK_LIMIT, 200);
    rig_settle(rig);
}

static void expect_file_to_have_been_replaced(struct rig *rig)
{
    assert_int_equal(rig_count_files(rig, "damaged-*"), 1);
    size_t chunk_count = rig->delivery.chunk_count;
    rig_expect_recovery(rig, 0);
    assert_int_equal(rig->delivery.chunk_count, chunk_count);
    assert_false(store_wants_snapshot(rig->store));
    rig_close(rig);
}

/* A page that LMDB had copied or reused unnoticed would leave nothing for the scrubbing to find. */
static void damage_to_any_page_of_the_trees_is_noticed(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    for (size_t n = 0;; n++) {
        struct rig rig;
        open_with_trees(&rig);
        if (!damage_tree_page(&rig, n, &random)) {
            assert_in_range(n, 8, 64);
            rig_close(&rig);
            return;
        }
        snapshot_until_stored(&rig, random_below(&random, 200));
        snapshot_until_stored(&rig, 1);
        store_scrub(rig.store);
        snapshot_until_stored(&rig, 1);
        expect_file_to_have_been_replaced(&rig);
    }
}

static void damage_while_lmdb_is_at_work_fails_the_snapshot(void **state)
{
    (void)state;
    struct rig rig;
    struct lmdb_index index;
    open_with_trees(&rig);
    open_index(&rig, &index);
    store_snapshot_begin(rig.store);
    struct buffer chunk = {0};
    buffer_append(&chunk, SLICE("chunk"));
    struct chunk_use use = {store_snapshot_put(rig.store, &chunk), 1};
    rig_settle(&rig);
    flip_bit(rig_snapshots(&rig), index.meta.main_tree.root * index.page_size + index.page_size / 2, 0);
    lmdb_index_close(&index);
    store_snapshot_publish(rig.store, rig.options.first_root, (struct chunk_changes){&use, 1, 0});
    assert_int_equal(store_snapshot_result(rig.store, true, &rig.error), STATUS_DAMAGED);
    assert_contains(rig.error.text, "has changed since it was checked");
    rig_snapshot(&rig, RIG_CHUNK_LIMIT, 3);
    expect_file_to_have_been_replaced(&rig);
}

static void an_older_copy_in_its_place_is_noticed(void **state)
{
    (void)state;
    struct rig rig;
    open_with_trees(&rig);
    struct slice older = test_read(rig_snapshots(&rig));
    rig_snapshot(&rig, 1, 1);
    replace_content(rig_path(&rig, "copy"), older);
    assert_int_equal(rename(rig_path(&rig, "copy"), rig_snapshots(&rig)), 0);
    snapshot_until_stored(&rig, 1);
    expect_file_to_have_been_replaced(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_snapshot_reads_no_more_of_a_larger_file),
        cmocka_unit_test(the_file_keeps_exactly_what_history_uses),
        cmocka_unit_test(damage_to_any_page_of_the_trees_is_noticed),
        cmocka_unit_test(damage_while_lmdb_is_at_work_fails_the_snapshot),
        cmocka_unit_test(an_older_copy_in_its_place_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
