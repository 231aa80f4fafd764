/* What a release has stored, every later one must open. Each folder here is a release: files.tar.gz holds a
 * `store` and a `backup` of it with two points, first.txt lists the data at the first point and last.txt
 * that at the second, which is the store's end. */
#include "base/memory.h"
#include "engine/format1/format1.h"
#include "heap/heap_snapshot.h"
#include "tests/released/contents.h"
#include "tests/support/program.h"
#include "tests/support/servers.h"
#include "tools/common/key_walk.h"
#include "tools/common/source/tool_source.h"

#include "engine/changes/record.h"
#include <glob.h>
#include <inttypes.h>

enum {
    PAGE_KIND_OFFSET = 8
};

static const char *const SOURCES[] = {"store", "backup"};

struct release {
    const char *archive, *first, *last;
};

/* The path of a new copy. */
static const char *unpack(const struct release *release, const char *source)
{
    const char *folder = test_directory();
    RUN_OK("tar", "--extract", "--gzip", "--no-same-owner", "--touch", "--file", release->archive,
           "--directory", folder, source);
    return test_format("%s/%s", folder, source);
}

static void expect_restored(const char *source, const char *option, uint64_t value, const char *contents)
{
    const char *directory = test_directory();
    RUN_OK(test_built("venn-backup"), "restore", source, directory, option, test_format("%" PRIu64, value));
    struct served served = served_from(directory);
    expect_contents(served.client, contents);
    served_finish(served);
}

static void open_tool_source(struct tool_source *tool_source, const char *path)
{
    struct error error;
    if (tool_source_open(tool_source, path, &error) != STATUS_OK)
        FAIL("%s", error.text);
}

static void the_server_opens_the_store_and_builds_on_it(void **state)
{
    for (const struct release *release = *state; release->archive; release++) {
        struct served served = served_from(unpack(release, "store"));
        expect_contents(served.client, release->last);
        expect(served.client, "SET newer 1", "OK");
        expect(served.client, "SAVE", "OK");
        expect(served.client, "DEL newer", "1");
        node_crash_and_restart(served.node, &served.client);
        expect_contents(served.client, release->last);
        served_finish(served);
    }
}

static void a_converted_value_keeps_its_encoding(void **state)
{
    static const char *const encodings[][2] = {
        {"string:text", "embstr"},  {"string:integer", "int"},   {"string:edited", "raw"},
        {"string:sparse", "raw"},   {"list:flat", "listpack"},   {"list:paged", "quicklist"},
        {"set:64", "intset"},       {"set:packed", "hashtable"}, {"set:paged", "hashtable"},
        {"zset:flat", "ziplist"},   {"zset:paged", "skiplist"},  {"hash:flat", "listpack"},
        {"hash:table", "hashtable"}};
    struct served served = served_from(unpack(*state, "store"));
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        expect(served.client, test_format("OBJECT ENCODING %s", encodings[i][0]), encodings[i][1]);
    served_finish(served);
}

static void both_points_are_restored_from_the_backup_and_from_history(void **state)
{
    for (const struct release *release = *state; release->archive; release++) {
        const char *store = unpack(release, "store"), *backup = unpack(release, "backup");
        const char *contents[] = {release->first, release->last};
        RUN_OK(test_built("venn-backup"), "verify", store);
        RUN_OK(test_built("venn-backup"), "verify", backup);
        struct tool_source tool_source;
        open_tool_source(&tool_source, backup);
        assert_int_equal(tool_source.range_count, COUNT_OF(contents));
        for (size_t i = 0; i < COUNT_OF(contents); i++) {
            expect_restored(backup, "--point", i + 1, contents[i]);
            expect_restored(store, "--until-lsn", tool_source.ranges[i].last.lsn, contents[i]);
        }
        tool_source_close(&tool_source);
    }
}

static void expect_dumped(const char *source, const char *contents)
{
    RUN_OK(test_built("venn-inspect"), "verify", source);
    struct outcome dump = RUN_OK(test_built("venn-inspect"), "dump", source, "--format", "resp");
    struct served served = served_start("");
    post_bytes(served.client, slice_of(dump.output, dump.output_size));
    post(served.client, "ECHO end");
    for (struct response *reply; !slice_is((reply = next_response(served.client))->text, "end");)
        assert_int_not_equal(reply->kind, RESPONSE_ERROR);
    expect_contents(served.client, contents);
    served_finish(served);
}

static void the_inspector_dumps_the_store_and_the_backup(void **state)
{
    for (const struct release *release = *state; release->archive; release++)
        for (size_t i = 0; i < COUNT_OF(SOURCES); i++)
            expect_dumped(unpack(release, SOURCES[i]), release->last);
}

/* What a server meets when it opens the stores: their newest snapshots, and the logs after those. */
struct coverage {
    _Atomic bool page_kinds[PAGE_KIND_LIMIT];
    bool encodings[VALUE_TYPE_LIMIT][VALUE_ENCODING_LIMIT];
    bool ops[UINT8_MAX + 1];
    bool has_current_format;
};

static enum status note_nothing(void *context, struct error *error)
{
    (void)context, (void)error;
    return STATUS_OK;
}

static enum status note_beginning(void *context, const struct snapshot *snapshot, unsigned thread_count,
                                  struct error *error)
{
    (void)thread_count;
    ((struct coverage *)context)->has_current_format |= !format1_is_root(snapshot->root);
    return note_nothing(context, error);
}

static enum status note_pages(void *context, unsigned thread, size_t index, struct chunk_use use,
                              struct slice bytes, struct error *error)
{
    (void)thread, (void)index, (void)error;
    struct coverage *coverage = context;
    for (size_t at = 0, page = 0; at < bytes.size; page++) {
        if (use.live_mask >> page & 1)
            coverage->page_kinds[bytes.data[at + PAGE_KIND_OFFSET]] = true;
        at += CHUNK_PAGE_HEADER_SIZE + load_u32(bytes.data + at + sizeof(uint32_t));
    }
    return STATUS_OK;
}

static enum status note_changes(void *context, const struct log_record *record, struct error *error)
{
    (void)error;
    struct coverage *coverage = context;
    struct change change;
    for (struct reader reader = {.rest = record->bytes}; reader.rest.size > 0;
         coverage->ops[change.op] = true)
        assert_true(change_next(&reader, &change));
    return STATUS_OK;
}

static enum status note_encoding(void *context, struct transaction *transaction, struct slice key,
                                 const struct key_info *info, struct error *error)
{
    (void)transaction, (void)key, (void)error;
    ((struct coverage *)context)->encodings[info->value.type][info->value.encoding] = true;
    return STATUS_OK;
}

static void note_store(struct coverage *coverage, const char *store)
{
    struct tool_source tool_source;
    struct error error;
    struct replay replay;
    struct store_consumer consumer = {coverage, note_beginning, note_pages, note_nothing, note_changes, NULL};
    open_tool_source(&tool_source, store);
    assert_int_equal(history_range_replay(tool_source.ranges, MOMENT_LATEST, &consumer, &replay, &error),
                     STATUS_OK);
    memory_free(replay.facts);

    struct loaded snapshot;
    struct source_choice request = {.until = {replay.snapshot->lsn, INT64_MAX}};
    assert_int_equal(tool_source_load(&tool_source, request, &snapshot, &error), STATUS_OK);
    assert_int_equal(key_walk(snapshot.engine, 0, note_encoding, coverage, &error), STATUS_OK);
    engine_destroy(snapshot.engine);
    tool_source_close(&tool_source);
}

static void every_change_page_and_encoding_is_in_a_release(void **state)
{
    static const unsigned encoding_counts[VALUE_TYPE_LIMIT] = {
        [VALUE_STRING] = 3, [VALUE_LIST] = 2, [VALUE_SET] = 3, [VALUE_ZSET] = 2, [VALUE_HASH] = 2};
    struct coverage coverage = {0};
    for (const struct release *release = *state; release->archive; release++)
        note_store(&coverage, unpack(release, "store"));
    for (unsigned op = 0; op <= UINT8_MAX; op++)
        if (change_kind_of((uint8_t)op) && !coverage.ops[op])
            FAIL("no release has logged `%s` after its last snapshot", change_kind_of((uint8_t)op)->name);
    /* Pages and encodings of an older format are converted, and say nothing of this one's. */
    if (!coverage.has_current_format)
        return;
    for (unsigned kind = PAGE_OVERFLOW; kind < PAGE_KIND_LIMIT; kind++)
        if (!coverage.page_kinds[kind])
            FAIL("no release has a page of kind %u", kind);
    for (unsigned type = VALUE_STRING; type < VALUE_TYPE_LIMIT; type++)
        for (unsigned encoding = 0; encoding < MAX(encoding_counts[type], 1); encoding++)
            if (!coverage.encodings[type][encoding])
                FAIL("no release has a %s of encoding %u", value_class_of(type)->name, encoding);
}

/* The state is a list that ends with zeros. */
static int find_releases(void **state)
{
    glob_t folders;
    if (glob("tests/released/*/", 0, NULL, &folders) != 0)
        return -1;
    struct release *releases = memory_zeroed(folders.gl_pathc + 1, sizeof *releases);
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        const char *folder = folders.gl_pathv[i];
        releases[i] = (struct release){test_format("%sfiles.tar.gz", folder),
                                       test_format("%sfirst.txt", folder), test_format("%slast.txt", folder)};
    }
    globfree(&folders);
    *state = releases;
    return 0;
}

static int free_releases(void **state)
{
    memory_free(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_server_opens_the_store_and_builds_on_it),
        cmocka_unit_test(a_converted_value_keeps_its_encoding),
        cmocka_unit_test(both_points_are_restored_from_the_backup_and_from_history),
        cmocka_unit_test(the_inspector_dumps_the_store_and_the_backup),
        cmocka_unit_test(every_change_page_and_encoding_is_in_a_release),
    };
    return cmocka_run_group_tests(tests, find_releases, free_releases);
}
