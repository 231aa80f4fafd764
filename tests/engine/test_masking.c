/* What records cost a replica that is read while many members are masked. */
#include "tests/engine/follower.h"

enum {
    EXPIRING = 6000,
    LASTING = 10,
    BATCH = 200,
    DELAY_MS = 1000,
    ROUNDS = 30,
    /* Each round names a few members, which may move out and back. */
    MOVES_A_ROUND = 8,
};

static const struct type {
    char letter;
    const char *add, *remove, *count, *list_word;
    const char *item; /* to add, from its number */
} types[] = {
    {'S', "SADD", "SREM", "SCARD", "MEMBERS", " m%d"},
    {'Z', "ZADD", "ZREM", "ZCARD", "MEMBERS", " 1 m%d"},
    {'H', "HSET", "HDEL", "HLEN", "FIELDS", " m%d v"},
};

struct scene {
    struct follower follower;
    struct workbench primary;
    const struct type *type;
};

static const char *items(const char *format, int first, int count)
{
    struct buffer text = {0};
    for (int i = first; i < first + count; i++)
        buffer_append(&text, slice_of_text(test_format(format, i)));
    const char *copy = test_format("%.*s", (int)text.size, text.data);
    buffer_free(&text);
    return copy;
}

#define WRITE(scene, ...)                                                                                    \
    (workbench_run(&(scene)->primary, 0, __VA_ARGS__), workbench_commit(&(scene)->primary))

static void expire(struct scene *scene, int first, int count, int delay_ms)
{
    WRITE(scene, "%cPEXPIRE k %d %s %d%s", scene->type->letter, delay_ms, scene->type->list_word, count,
          items(" m%d", first, count));
}

/* The key is under one of two names. */
static void poll_key(struct follower *follower)
{
    const struct type *type = CONTAINER_OF(follower, struct scene, follower)->type;
    const char *reply = workbench_run(&follower->bench, 0, "%s k", type->count);
    if (strcmp(reply, ":0\r\n") == 0)
        reply = workbench_run(&follower->bench, 0, "%s other", type->count);
    assert_string_equal(reply, test_format(":%d\r\n", LASTING));
    workbench_commit(&follower->bench);
}

static uint64_t moves_to_catch_up(struct scene *scene)
{
    uint64_t before = workbench_stats(&scene->follower.bench).masking_moves;
    follower_catch_up(&scene->follower);
    workbench_check(&scene->follower.bench);
    return workbench_stats(&scene->follower.bench).masking_moves - before;
}

/* The primary made these before the deadline. None changes what the replica shows. */
static void write_before_the_deadline(struct scene *scene, int round)
{
    const struct type *type = scene->type;
    WRITE(scene, "%s k m%d", type->remove, round);
    expire(scene, ROUNDS + round, 1, DELAY_MS / 2);
    workbench_run(&scene->primary, 0, "%s k%s", type->add, items(type->item, -1 - round, 1));
    expire(scene, -1 - round, 1, DELAY_MS / 2);
    WRITE(scene, "EXPIRE k 1000");
    WRITE(scene, "PERSIST k");
    WRITE(scene, "RENAME k other");
    WRITE(scene, "RENAME other k");
}

static void a_record_moves_only_the_members_that_it_names(void **state)
{
    struct scene scene = {.type = *state};
    workbench_open(&scene.primary);
    follower_open(&scene.follower, &scene.primary);
    WRITE(&scene, "%s k%s", scene.type->add, items(scene.type->item, EXPIRING, LASTING));
    for (int first = 0; first < EXPIRING; first += BATCH) {
        WRITE(&scene, "%s k%s", scene.type->add, items(scene.type->item, first, BATCH));
        expire(&scene, first, BATCH, DELAY_MS);
    }
    follower_catch_up(&scene.follower);
    scene.follower.bench.now_ms = scene.primary.now_ms + DELAY_MS;
    scene.follower.applied = poll_key;
    poll_key(&scene.follower);
    assert_int_equal(workbench_stats(&scene.follower.bench).masking_moves, EXPIRING);

    for (int round = 0; round < ROUNDS; round++)
        write_before_the_deadline(&scene, round);
    assert_in_range(moves_to_catch_up(&scene), ROUNDS, ROUNDS * MOVES_A_ROUND);

    scene.primary.now_ms += DELAY_MS;
    WRITE(&scene, "%s k", scene.type->count);
    assert_int_equal(moves_to_catch_up(&scene), EXPIRING);
    workbench_close(&scene.follower.bench);
    workbench_close(&scene.primary);
}

static void masked_members_outlive_all_that_were_shown(void **state)
{
    (void)state;
    struct scene scene = {.type = &types[0]};
    struct workbench *replica = &scene.follower.bench;
    workbench_open(&scene.primary);
    follower_open(&scene.follower, &scene.primary);
    WRITE(&scene, "SADD k m0 m1 m2 shown");
    expire(&scene, 0, 3, DELAY_MS);
    follower_catch_up(&scene.follower);
    replica->now_ms = scene.primary.now_ms + DELAY_MS;
    assert_string_equal(workbench_run(replica, 0, "SCARD k"), ":1\r\n");
    WRITE(&scene, "SREM k shown");
    follower_catch_up(&scene.follower);
    assert_string_equal(workbench_run(replica, 0, "EXISTS k"), ":0\r\n");
    WRITE(&scene, "SPERSIST k MEMBERS 1 m1");
    follower_catch_up(&scene.follower);
    assert_string_equal(workbench_run(replica, 0, "SMEMBERS k"), "*1\r\n$2\r\nm1\r\n");
    workbench_close(replica);
    workbench_close(&scene.primary);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(a_record_moves_only_the_members_that_it_names, (void *)&types[0]),
        cmocka_unit_test_prestate(a_record_moves_only_the_members_that_it_names, (void *)&types[1]),
        cmocka_unit_test_prestate(a_record_moves_only_the_members_that_it_names, (void *)&types[2]),
        cmocka_unit_test(masked_members_outlive_all_that_were_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
