/* A log that has filled its disk, so that no snapshot fits. */
#include "base/memory.h"
#include "engine/persistence/stuck_store.h"
#include "storage/recovery/data_directory.h"
#include "tests/damage/small_disk.h"
#include "tests/support/in_process.h"
#include "tests/support/program.h"
#include "tools/harness/files.h"

#include <errno.h>
#include <unistd.h>

/* An engine that is given no time for snapshots. */
struct writer {
    struct engine *engine;
    struct command_table *commands;
    struct random *random;
    struct phrase request;
    struct buffer reply;
};

static struct engine *open_engine(const struct engine_options *options)
{
    struct engine *engine = NULL;
    struct error error;
    if (engine_open(options, &engine, &error) != STATUS_OK)
        FAIL("%s", error.text);
    return engine;
}

static struct writer open_writer(const struct engine_options *options, struct random *random)
{
    return (struct writer){open_engine(options), command_table_create(NULL, 0), .random = random};
}

/* Returns the data's digest. */
static uint64_t close_writer(struct writer *writer)
{
    struct error error;
    uint64_t digest = in_process_digest(writer->engine, 0);
    assert_int_equal(engine_stop(writer->engine, false, &error), STATUS_OK);
    engine_destroy(writer->engine);
    command_table_destroy(writer->commands);
    phrase_free(&writer->request);
    buffer_free(&writer->reply);
    return digest;
}

static void run_request(struct writer *writer)
{
    struct transaction *transaction = transaction_create(writer->engine);
    transaction_begin(transaction, 0, 1);
    assert_true(in_process_run(writer->commands, transaction, &writer->request, &writer->reply));
    transaction_commit(transaction);
    transaction_destroy(transaction);
    engine_flush_log(writer->engine);
}

/* Runs the line, followed by that much noise unless it is 0. */
static void run(struct writer *writer, const char *line, size_t noise_size)
{
    phrase_clear(&writer->request);
    phrase_split(&writer->request, line);
    struct buffer noise = {0};
    if (noise_size > 0) {
        random_fill(writer->random, buffer_extend(&noise, noise_size), noise_size);
        phrase_add(&writer->request, buffer_slice(&noise));
    }
    buffer_free(&noise);
    run_request(writer);
}

/* Replaces the server's store by one with cold data of every type and then 24 MB of these writes, each with
 * one of 2,000 numbers and some noise added, and fills the rest of the disk. Returns the data's digest. */
static uint64_t get_stuck(struct small_disk *disk, const char *write, const char *trim)
{
    remote_close(disk->client);
    node_crash(disk->node);
    files_remove_tree(disk->node->directory);
    /* Sizes that adapt depend on the timing of threads, and could leave most of the log in its last segment.
     */
    struct engine_options options = {disk->node->directory, engine_default_settings(),
                                     .segment_size = 2 * MIB};
    struct writer writer = open_writer(&options, &disk->random);
    run(&writer, "SADD cold:set <names 50000>", 0);
    run(&writer, "ZADD cold:zset <pairs 20000>", 0);
    run(&writer, "HSET hash cold", 1000);
    run(&writer, "SET cold:string", MIB);
    for (int i = 0; i < 12000; i++) {
        run(&writer, test_format("%s%d", write, (int)random_below(&disk->random, 2000)), 2000);
        if (trim)
            run(&writer, trim, 0);
    }
    uint64_t digest = close_writer(&writer);
    struct disk system = disk_of_system();
    data_directory_free_placeholders(&(struct folder){&system, disk->node->directory}, false);
    small_disk_take_space(disk, 300 * KIB);
    node_start(disk->node);
    disk->client = node_connect(disk->node);
    return digest;
}

static void expect_recovery(struct small_disk *disk, const char *write, const char *trim)
{
    uint64_t digest = get_stuck(disk, write, trim);
    assert_contains(node_log(disk->node), "All the data is there");
    expect(disk->client, "SET new 1", "OK");
    expect(disk->client, "DEL new", "1");
    expect(disk->client, "SAVE", "OK");
    /* The erased log goes a moment after the snapshot that replaces it. */
    WAIT_UNTIL(info_integer(disk->client, "history_first_lsn") > 0);
    RUN_OK(test_built("venn-backup"), "verify", disk->node->directory);
    node_crash(disk->node);
    struct engine *engine =
        open_engine(&(struct engine_options){disk->node->directory, .settings = engine_default_settings()});
    assert_int_equal(in_process_digest(engine, 0), digest);
    engine_destroy(engine);
}

static void rewritten_strings_make_room(void **state)
{
    expect_recovery(*state, "SET key:", NULL);
}

static void so_do_the_fields_of_one_hash(void **state)
{
    expect_recovery(*state, "HSET hash field:", NULL);
}

static void and_a_queue(void **state)
{
    expect_recovery(*state, "RPUSH queue ", "LTRIM queue -4000 -1");
}

static void and_a_set_that_is_built_again_and_again(void **state)
{
    expect_recovery(*state, "SADD set ", "DEL set");
}

static void or_a_sorted_set(void **state)
{
    expect_recovery(*state, "ZADD ranking ", "UNLINK ranking");
}

static void a_log_that_is_mostly_data_is_left_alone(void **state)
{
    struct small_disk *disk = *state;
    get_stuck(disk, "RPUSH queue ", "LTRIM queue -16000 -1");
    assert_contains(node_log(disk->node), "or move the data with `venn-backup restore");
    expect(disk->client, "LLEN queue", "16000");
    RUN_OK(test_built("venn-inspect"), "summary", disk->node->directory, "--until-lsn", "6000");
    assert_int_equal(unlink(disk->ballast), 0);
    expect(disk->client, "SAVE", "OK");
    expect(disk->client, "SET new 1", "OK");
}

/* A full disk that syncs nothing, and dies at a chosen rename. */
struct dying_disk {
    struct disk disk;
    int renames_left;
};

static int has_no_space(struct disk *disk, const char *path, uint64_t *available)
{
    (void)disk, (void)path;
    *available = 100 * KIB;
    return 0;
}

static int skip_sync(struct disk *disk, int handle)
{
    (void)disk, (void)handle;
    return 0;
}

static int rename_or_die(struct disk *disk, const char *from, const char *to)
{
    bool dies = CONTAINER_OF(disk, struct dying_disk, disk)->renames_left-- <= 0;
    return dies ? EIO : disk_of_system().rename(disk, from, to);
}

/* Each key gets so few writes that the early ones matter. Most keys are never read by a later change. */
static void write_to_one_of_many_keys(struct writer *writer)
{
    static const char *const plain[] = {
        "SADD K 0",    "SADD K 1",     "SADD K 0 1", "SREM K 0",       "SREM K 1", "ZADD K 0 a",
        "ZADD K -0 a", "ZADD K 1 a",   "ZADD K 2 b", "ZREM K a",       "ZREM K b", "HSET K a 1",
        "HSET K a 2",  "HSET K b 1",   "HDEL K a",   "HDEL K b",       "SET K 1",  "SET K 2 EX 9",
        "DEL K",       "EXPIRE K 100", "PERSIST K",  "SET K 3 KEEPTTL"};
    static const char *const reading[] = {
        "APPEND K 1", "HINCRBY K a 1",          "SUNIONSTORE K:copy K",   "RENAME K K:moved",
        "MOVE K 1",   "HEXPIRE K 9 FIELDS 1 a", "SEXPIRE K 9 MEMBERS 1 0"};
    struct random *random = writer->random;
    const char *key = test_format("many:%d", (int)random_below(random, 500));
    const char *line = random_below(random, 25) ? plain[random_below(random, COUNT_OF(plain))]
                                                : reading[random_below(random, COUNT_OF(reading))];
    for (const char *at; (at = strstr(line, " K")) && strncmp(at, " KEEP", 5) != 0;)
        line = test_format("%.*s %s%s", (int)(at - line), line, key, at + 2);
    run(writer, line, 0);
}

/* The first member is gone at the end, but without it the key would have lost its deadline. */
static void write_a_change_that_only_looks_dead(struct writer *writer, int number)
{
    run(writer, test_format("SADD lease:%d old", number), 0);
    run(writer, test_format("EXPIRE lease:%d 100", number), 0);
    run(writer, test_format("SADD lease:%d new", number), 0);
    run(writer, test_format("SREM lease:%d old", number), 0);
}

/* Values that are stored, moved, examined and replaced in every way, some larger than a segment. */
static uint64_t write_at_random(const struct engine_options *options, struct random *random,
                                bool examines_all)
{
    static const char *const stores[] = {"SET k0", "SET k1", "SET k2", "HSET h0 m1", "LPUSH l0", "SET spare"};
    struct workload workload = {random_seeded(random_next(random)), 30, 1000};
    struct writer writer = open_writer(options, random);
    for (int i = 0; i < 600; i++) {
        workload_write(&workload, &writer.request);
        struct slice name = writer.request.items[0];
        if (examines_all ||
            !(slice_is(name, "lrem") || slice_is(name, "swapdb") || slice_is(name, "flushdb")))
            run_request(&writer);
        for (int left = i < 200 ? 50 : 0; left > 0; left--)
            write_to_one_of_many_keys(&writer);
        write_a_change_that_only_looks_dead(&writer, i);
        size_t size = 1 + random_below(random, i % 50 ? 12000 : 400 * KIB);
        run(&writer, stores[random_below(random, COUNT_OF(stores))], size);
    }
    return close_writer(&writer);
}

/* With no control file it cannot be read as a sound store is. */
static void expect_exact_salvage(const char *directory)
{
    const char *place = test_directory(), *damaged = test_format("%s/damaged", place);
    RUN_OK("cp", "-r", directory, damaged);
    files_remove_tree(test_format("%s/control", damaged));
    const char *report =
        RUN_OK(test_built("venn-backup"), "salvage", damaged, test_format("%s/new", place)).output;
    assert_null(strstr(report, "lost: "));
    assert_null(strstr(report, "damaged: "));
    assert_contains(report, "erased to make room");
}

static void erasing_may_stop_after_any_segment(void **state)
{
    (void)state;
    struct random random = random_seeded(test_seed());
    for (int64_t round = test_setting("VENN_ROUNDS", 4); round > 0; round--) {
        struct dying_disk full = {disk_of_system(), 0};
        full.disk.sync = skip_sync;
        struct disk roomy = full.disk;
        full.disk.space = has_no_space;
        full.disk.rename = rename_or_die;
        const char *directory = test_format("%s/store", test_directory());
        struct engine_options options = {directory, engine_default_settings(), .disk = &roomy,
                                         .segment_size = 256 * KIB};
        uint64_t digest = write_at_random(&options, &random, round % 2);
        uint64_t size_before = files_tree_bytes(directory), last_lsn = 0;

        for (int step = 0; step < 3; step++) {
            struct error error;
            full.renames_left = 1 + (int)random_below(&random, 3);
            options.disk = &full.disk;
            enum status status = stuck_store_make_room(&options, MIB, &error);
            assert_true(status == STATUS_OK || status == STATUS_IO ||
                        (step > 0 && status == STATUS_NO_SPACE));
            options.disk = &roomy;
            struct writer writer = open_writer(&options, &random);
            last_lsn = engine_last_lsn(writer.engine);
            assert_int_equal(close_writer(&writer), digest);
        }
        assert_in_range(files_tree_bytes(directory), 0, size_before - 100 * KIB);
        struct outcome rewound = RUN(test_built("venn-inspect"), "keys", directory, "--until-lsn",
                                     test_format("%d", (int)last_lsn - 1));
        assert_int_equal(rewound.status, 1);
        assert_contains(rewound.errors, "only the latest data can be read");

        expect_exact_salvage(directory);

        /* With room again, a server ends that state by itself. */
        struct served served = served_from(directory);
        WAIT_UNTIL(info_integer(served.client, "history_first_lsn") > 0);
        RUN_OK(test_built("venn-backup"), "verify", served.node->directory);
        served_finish(served);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        on_small_disk(rewritten_strings_make_room),
        on_small_disk(so_do_the_fields_of_one_hash),
        on_small_disk(and_a_queue),
        on_small_disk(and_a_set_that_is_built_again_and_again),
        on_small_disk(or_a_sorted_set),
        on_small_disk(a_log_that_is_mostly_data_is_left_alone),
        cmocka_unit_test(erasing_may_stop_after_any_segment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
