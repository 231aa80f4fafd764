/* The data thread does no I/O while it serves, and waits for none. The test's own thread plays it, on a disk
 * that counts its calls and can hold back those of all others. */
#include "base/random.h"
#include "engine/engine_internal.h"
#include "storage/store.h"
#include "tests/support/in_process.h"
#include "tests/support/test.h"

#include "engine/scheduler/admission.h"
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    VALUE_SIZE = 1000,
    GATE_POLL_US = 500,
};

struct watched_disk {
    struct disk disk;
    struct disk real;
    pthread_t data_thread;
    unsigned data_thread_calls;
    atomic_bool is_held;
    _Atomic uint64_t available;
    atomic_bool is_over_quota; /* which does not show in the free space */
};

static struct watched_disk *watch(struct disk *disk)
{
    struct watched_disk *watched = CONTAINER_OF(disk, struct watched_disk, disk);
    if (pthread_equal(pthread_self(), watched->data_thread))
        watched->data_thread_calls++;
    else
        while (watched->is_held)
            usleep(GATE_POLL_US);
    return watched;
}

static int watched_open(struct disk *disk, const char *path, enum disk_mode mode, int *handle)
{
    struct watched_disk *watched = watch(disk);
    return mode == DISK_CREATE && watched->is_over_quota ? EDQUOT
                                                         : watched->real.open(disk, path, mode, handle);
}

static int watched_write(struct disk *disk, int handle, uint64_t offset, struct slice bytes, size_t *done)
{
    return watch(disk)->real.write(disk, handle, offset, bytes, done);
}

static int watched_sync(struct disk *disk, int handle)
{
    (void)handle;
    watch(disk);
    return 0;
}

static int watched_space(struct disk *disk, const char *path, uint64_t *available)
{
    (void)path;
    *available = watch(disk)->available;
    return 0;
}

static int watched_remove(struct disk *disk, const char *path)
{
    return watch(disk)->real.remove(disk, path);
}

struct scene {
    struct watched_disk disk;
    struct engine *engine;
    struct transaction *transaction;
    struct command_table *table;
    struct random random;
};

static int open_scene(void **state)
{
    struct scene *scene = *state = test_calloc(1, sizeof *scene);
    struct watched_disk *disk = &scene->disk;
    disk->disk = disk->real = disk_of_system();
    disk->disk.open = watched_open;
    disk->disk.write = watched_write;
    disk->disk.sync = watched_sync;
    disk->disk.space = watched_space;
    disk->disk.remove = watched_remove;
    disk->data_thread = pthread_self();
    disk->available = 100 * GIB;
    struct error error;
    struct engine_options options = {
        .directory = test_directory(), .settings = engine_default_settings(), .disk = &disk->disk};
    assert_int_equal(engine_open(&options, &scene->engine, &error), STATUS_OK);
    disk->data_thread_calls = 0;
    scene->transaction = transaction_create(scene->engine);
    scene->table = command_table_create(NULL, 0);
    scene->random = random_seeded(test_seed());
    return 0;
}

static int close_scene(void **state)
{
    struct scene *scene = *state;
    scene->disk.is_held = false;
    struct error error;
    assert_int_equal(engine_stop(scene->engine, false, &error), STATUS_OK);
    transaction_destroy(scene->transaction);
    engine_destroy(scene->engine);
    command_table_destroy(scene->table);
    test_free(scene);
    return 0;
}

static struct engine_stats take_turn(struct scene *scene)
{
    struct error error;
    int64_t sleep_ms;
    struct engine_stats stats;
    engine_flush_log(scene->engine);
    assert_int_equal(engine_work(scene->engine, 0, &sleep_ms, &error), STATUS_OK);
    engine_stats(scene->engine, &stats);
    return stats;
}

static bool must_wait(struct scene *scene, size_t value_size)
{
    return admission_must_wait(scene->engine, &(struct cost){INTENT_ADD, .log_size = value_size + KIB});
}

/* Returns whether it was admitted. */
static bool set_at_once(struct scene *scene, unsigned key, size_t size)
{
    struct buffer value = {0}, reply = {0};
    struct phrase request = {0};
    random_fill(&scene->random, buffer_extend(&value, size), size);
    phrase_add(&request, SLICE("SET"));
    phrase_add_integer(&request, key);
    phrase_add(&request, buffer_slice(&value));
    transaction_begin(scene->transaction, 0, 0);
    bool is_admitted = in_process_run(scene->table, scene->transaction, &request, &reply);
    transaction_commit(scene->transaction);
    phrase_free(&request);
    buffer_free(&value);
    buffer_free(&reply);
    return is_admitted;
}

static bool set(struct scene *scene, unsigned key, size_t size)
{
    if (must_wait(scene, size))
        WAIT_UNTIL((take_turn(scene), !must_wait(scene, size)));
    return set_at_once(scene, key, size);
}

static bool is_at_rest(const struct engine *engine)
{
    return store_durable_lsn(engine->store) == store_last_lsn(engine->store) &&
           engine->snapshots.stage == SNAPSHOT_NONE && !store_space(engine->store).collecting;
}

static void writers_wait_for_a_snapshot_and_the_data_thread_does_not(void **state)
{
    enum {
        KEYS = 100 * 1000,
        SMALL_VALUE_SIZE = 200, /* so that it lies in the keyspace's pages */
    };
    struct scene *scene = *state;
    for (unsigned key = 0; key < KEYS; key++)
        assert_true(set(scene, key, SMALL_VALUE_SIZE));
    /* Only the snapshot may hold writers up, and its thread may have no chunk in hand when it is held. */
    WAIT_UNTIL((take_turn(scene), is_at_rest(scene->engine) && !must_wait(scene, MIB)));
    scene->disk.is_held = true;
    uint64_t ended = engine_request_snapshot(scene->engine);
    WAIT_UNTIL((take_turn(scene), scene->engine->snapshots.stage == SNAPSHOT_COPYING));

    /* Each write copies out the page that it changes, and the queue can only grow. */
    unsigned key = 0;
    for (; !must_wait(scene, 1); key++) {
        assert_in_range(key, 0, KEYS - 1);
        assert_true(set_at_once(scene, key, 1));
    }
    assert_true(store_snapshot_is_behind(scene->engine->store));
    assert_true(admission_is_behind(scene->engine));
    /* As the rest of a script would. */
    for (unsigned end = key + KEYS / 100; key < end; key++)
        assert_true(set_at_once(scene, key, 1));

    scene->disk.is_held = false;
    assert_true(set(scene, 0, 1));
    WAIT_UNTIL(take_turn(scene).snapshots_ended == ended);
    assert_null(take_turn(scene).snapshot_error);
    assert_int_equal(scene->disk.data_thread_calls, 0);
}

static void the_log_grows_while_the_data_thread_goes_on(void **state)
{
    struct scene *scene = *state;
    scene->disk.is_held = true;
    for (int turn = 0; turn < 10; turn++) {
        assert_true(must_wait(scene, 5 * MIB));
        assert_true(admission_is_behind(scene->engine));
        take_turn(scene);
    }
    scene->disk.is_held = false;
    assert_true(set(scene, 1, 5 * MIB));
    assert_int_equal(scene->disk.data_thread_calls, 0);
}

static void a_write_that_cannot_wait_is_not_refused_for_that(void **state)
{
    struct scene *scene = *state;
    assert_true(set_at_once(scene, 1, 5 * MIB));
    scene->disk.is_over_quota = true;
    assert_false(set_at_once(scene, 2, 50 * MIB));
    assert_int_equal(scene->disk.data_thread_calls, 0);
}

static void write_until_refused(struct scene *scene)
{
    for (unsigned key = 0; set(scene, key, VALUE_SIZE); key++)
        assert_in_range(key, 0, 100 * MIB / VALUE_SIZE);
}

static void a_full_disk_refuses_until_the_moment_it_has_room(void **state)
{
    struct scene *scene = *state;
    for (int round = 0; round < 3; round++) {
        scene->disk.available = 0;
        write_until_refused(scene);
        assert_false(set(scene, 0, VALUE_SIZE));
        scene->disk.available = 100 * GIB;
        engine_flush_log(scene->engine);
        assert_true(set(scene, 0, VALUE_SIZE));
    }
    assert_int_equal(scene->disk.data_thread_calls, 0);
}

static void a_quota_refuses_until_the_moment_it_is_raised(void **state)
{
    struct scene *scene = *state;
    for (int round = 0; round < 3; round++) {
        scene->disk.is_over_quota = true;
        write_until_refused(scene);
        scene->disk.is_over_quota = false;
        engine_flush_log(scene->engine);
        assert_true(set(scene, 0, VALUE_SIZE));
    }
    assert_int_equal(scene->disk.data_thread_calls, 0);
}

#define IN_SCENE(test) cmocka_unit_test_setup_teardown(test, open_scene, close_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCENE(writers_wait_for_a_snapshot_and_the_data_thread_does_not),
        IN_SCENE(the_log_grows_while_the_data_thread_goes_on),
        IN_SCENE(a_write_that_cannot_wait_is_not_refused_for_that),
        IN_SCENE(a_full_disk_refuses_until_the_moment_it_has_room),
        IN_SCENE(a_quota_refuses_until_the_moment_it_is_raised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
