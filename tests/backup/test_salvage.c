#include "tests/backup/scene.h"

#include <stdlib.h>

#include "base/random.h"
#include "storage/recovery/source.h"
#include "tools/harness/files.h"

#include <stdio.h>

#define FIRST_SEGMENT "log-1-0000000001.wal"

static const char *copy_of(const char *directory)
{
    const char *copy = new_path();
    RUN_OK("cp", "-a", directory, copy);
    return copy;
}

static void damage_record(const char *directory, const char *text)
{
    const char *path = path_in(directory, FIRST_SEGMENT);
    struct slice log = test_read(path);
    const uint8_t *found = memmem(log.data, log.size, text, strlen(text));
    assert_non_null(found);
    flip_bit(path, (size_t)(found - log.data));
}

static void reports_the_lost_lsns(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory, *target = new_path();
    for (const char *const *member = LIST("first", "second", "third", "fourth", "fifth"); *member; member++)
        expect(served->client, test_format("SADD s %s", *member), "1");
    node_crash(served->node);
    damage_record(directory, "second");
    damage_record(directory, "fifth");
    assert_contains(node_refuses_to_start(served->node), "venn-backup salvage");
    assert_refused(BACKUP("restore", directory, target), FIRST_SEGMENT " at offset");
    assert_refused(BACKUP("create", directory, target), FIRST_SEGMENT " at offset");
    assert_nothing_at(target);

    const char *report = BACKUP_OK("salvage", directory, target).output;
    assert_contains(report, "lost: LSN 2 to 2,");
    assert_contains(report, "lost: LSN 5 to 5,");
    struct served copy = served_from(target);
    expect(copy.client, "SMEMBERS s", "~[first, third, fourth]");
    served_finish(copy);
    assert_contains(BACKUP_OK("salvage", directory, target, "--stop-at-gap").output,
                    "left out: 2 later writes");
    copy = served_from(target);
    expect(copy.client, "SMEMBERS s", "[first]");
    served_finish(copy);
}

static void loses_nothing_with_the_control_file_or_a_header(void **state)
{
    struct served *served = *state;
    fill_with_everything(served->client);
    expect(served->client, "SAVE", "OK");
    add_names(served->client, "tail", 0, 10);
    const char *expected = contents_of(served->client), *target = new_path();
    node_crash(served->node);

    const char *salvage_source = copy_of(served->node->directory);
    files_remove_tree(path_in(salvage_source, "control"));
    assert_contains(BACKUP_OK("salvage", salvage_source, target).output,
                    "unknown: whether there were writes after");
    assert_string_equal(contents_at(target), expected);

    salvage_source = copy_of(served->node->directory);
    flip_bit(path_in(salvage_source, FIRST_SEGMENT), 20);
    files_remove_tree(path_in(salvage_source, "snapshots-1.mdb"));
    assert_contains(BACKUP_OK("salvage", salvage_source, target).output, "Nothing was lost");
    assert_string_equal(contents_at(target), expected);
}

static void finds_the_chunks_without_lmdb_s_tree(void **state)
{
    struct served *served = *state;
    const char *store = new_path(), *target = new_path(), *file = path_in(store, "snapshots-1.mdb");
    fill_with_everything(served->client);
    BACKUP_OK("restore", served->node->directory, store);
    struct slice bytes = test_read(file);
    memset((uint8_t *)bytes.data, 0, LMDB_META_PAGES * LMDB_SMALLEST_PAGE);
    assert_true(files_write(file, bytes));
    assert_refused(BACKUP("restore", store, target), "snapshots-1.mdb");
    assert_contains(BACKUP_OK("salvage", store, target).output, "Nothing was lost");
    assert_string_equal(contents_at(target), contents_of(served->client));
}

static size_t chunk_offsets(const char *directory, size_t *offsets, size_t limit)
{
    struct source source;
    struct error error;
    assert_int_equal(source_open(&source, NULL, directory, &error), STATUS_OK);
    size_t count = 0;
    for (size_t i = 0; i < source.index.blob_count && count < limit; i++)
        if (source.index.blobs[i].key.kind == BLOB_CHUNK)
            offsets[count++] = lmdb_index_offset(&source.index, &source.index.blobs[i]) + 100;
    source_close(&source);
    return count;
}

/* Judges one salvage into `target`, and returns whether it was of the kind that the test looks for. */
typedef bool salvage_check(struct remote *original, struct outcome outcome, const char *target);

/* Salvages the server's data once for each of its chunks, with that chunk damaged. Returns how many of the
 * checks returned true. */
static size_t lose_each_chunk(const struct served *served, salvage_check *check)
{
    const char *store = new_path();
    BACKUP_OK("restore", served->node->directory, store);
    size_t offsets[16], count = chunk_offsets(store, offsets, COUNT_OF(offsets)), found = 0;
    for (size_t i = 0; i < count; i++) {
        const char *source = copy_of(store), *target = new_path();
        flip_bit(path_in(source, "snapshots-1.mdb"), offsets[i]);
        found += check(served->client, BACKUP("salvage", source, target), target);
    }
    return found;
}

static const char *const large_keys[][2] = {
    {"SCARD", "names"},      {"SCARD", "ids:1500"},  {"ZCARD", "board:1500"},
    {"HLEN", "record:1500"}, {"LLEN", "queue:1500"},
};

static bool keeps_part_of_a_key(struct remote *original, struct outcome outcome, const char *target)
{
    assert_contains(outcome.output, "pages of the snapshot at LSN 1");
    if (outcome.status != 0) {
        assert_refused(outcome, "no key");
        return false;
    }
    struct served copy = served_from(target);
    bool partial = false;
    for (size_t i = 0; i < COUNT_OF(large_keys); i++) {
        const char *count = test_format("%s %s", large_keys[i][0], large_keys[i][1]);
        int64_t left = ask_integer(copy.client, count);
        if (left > 0 && left != ask_integer(original, count)) {
            assert_contains(outcome.output, test_format("key \"%s\"", large_keys[i][1]));
            partial = true;
        }
    }
    served_finish(copy);
    return partial;
}

static void rescues_the_pages_around_a_lost_chunk(void **state)
{
    struct served *served = *state;
    fill_with_everything(served->client);
    add_names(served->client, "names", 0, 12000);
    assert_true(lose_each_chunk(served, keeps_part_of_a_key) > 0);
}

static bool thins_the_set(struct remote *original, struct outcome outcome, const char *target)
{
    (void)original;
    if (outcome.status != 0)
        return false;
    struct served copy = served_from(target);
    int64_t left = ask_integer(copy.client, "SCARD all");
    expect(copy.client, "SADD original <names 60000>", "60000");
    expect(copy.client, "SDIFF all original", "[]");
    if (left > 0 && left < 60000)
        assert_contains(outcome.output, "key \"all\"");
    served_finish(copy);
    return left > 0 && strstr(outcome.output, "damaged: key \"all\"");
}

/* Most chunks of this store hold nothing but the dictionary. */
static void a_lost_chunk_of_the_dictionary_costs_only_its_texts(void **state)
{
    struct served *served = *state;
    expect(served->client, "SADD all <names 60000>", "60000");
    expect(served->client, "SADD few <names 100>", "100");
    assert_true(lose_each_chunk(served, thins_the_set) > 0);
}

static bool loses_the_names(struct remote *original, struct outcome outcome, const char *target)
{
    const char *line = strstr(outcome.output, "damaged: key \"h");
    if (!line)
        return false;
    assert_contains(line, "a hash whose fields have lost their names");
    long number = strtol(strchr(line, '"') + 2, NULL, 10);
    struct served copy = served_from(target);
    expect(copy.client, test_format("HGETALL h%ld", number),
           test_format("['lost-name-1', '%ld', 'lost-name-2', *]", number));
    assert_true(ask_integer(copy.client, "DBSIZE") > ask_integer(original, "DBSIZE") / 2);
    served_finish(copy);
    return true;
}

static void hashes_keep_their_values_when_their_shared_names_are_lost(void **state)
{
    struct served *served = *state;
    enum {
        HASHES = 6000
    };
    for (int i = 0; i < HASHES; i++)
        post(served->client, test_format("HSET h%d number %d filler <bytes 40>", i, i));
    for (int i = 0; i < HASHES; i++)
        expect_next(served->client, "2");
    assert_int_equal(lose_each_chunk(served, loses_the_names), 1);
}

static void notices_any_damage_to_a_backup(void **state)
{
    struct served *served = *state;
    const char *directory = served->node->directory, *backup = new_path();
    fill_with_everything(served->client);
    expect(served->client, "SAVE", "OK");
    BACKUP_OK("create", directory, backup, "--no-history");
    add_names(served->client, "tail", 0, 10);
    BACKUP_OK("create", directory, backup);
    struct random random = random_seeded(test_seed());
    for (const char *const *name = LIST("catalog", "point-000002", "pack-000001", "pack-000004"); *name;
         name++) {
        for (int kind = 0; kind < 3; kind++) {
            const char *salvage_source = copy_of(backup), *path = path_in(salvage_source, *name),
                       *target = new_path();
            struct slice bytes = test_read(path);
            if (kind == 0)
                flip_bit(path, random_below(&random, bytes.size));
            else if (kind == 1)
                assert_true(files_write(path, slice_of(bytes.data, random_below(&random, bytes.size - 8))));
            else
                files_remove_tree(path);
            assert_refused(BACKUP("verify", salvage_source), *name);
            assert_refused(BACKUP("restore", salvage_source, target), *name);
            assert_refused(BACKUP("prune", salvage_source, "--keep", "1"), *name);
            assert_nothing_at(target);
            struct outcome salvage = BACKUP("salvage", salvage_source, target);
            assert_contains(salvage.output, *name);
            assert_in_range(salvage.status, 0, strcmp(*name, "pack-000001") == 0);
        }
    }

    flip_bit(path_in(backup, "pack-000001"), 100);
    assert_contains(BACKUP_OK("create", directory, backup).errors, "point 2 is damaged");
    BACKUP_OK("prune", backup, "--keep", "1");
    BACKUP_OK("verify", backup);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(reports_the_lost_lsns),
        served_test(loses_nothing_with_the_control_file_or_a_header),
        served_test(finds_the_chunks_without_lmdb_s_tree),
        served_test(rescues_the_pages_around_a_lost_chunk),
        served_test(a_lost_chunk_of_the_dictionary_costs_only_its_texts),
        served_test(hashes_keep_their_values_when_their_shared_names_are_lost),
        served_test(notices_any_damage_to_a_backup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
