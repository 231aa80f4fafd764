/* The nightly recipe, on a backup that has rotted. */
#include "base/random.h"
#include "tests/backup/scene.h"

#include <unistd.h>

enum {
    KEPT_POINTS = 4
};

struct nights {
    struct served *served;
    const char *backup;
    const char *contents[16]; /* by point */
    int count;
};

static const char *directory_of(const struct nights *nights)
{
    return nights->served->node->directory;
}

/* Returns what `create` has warned of. */
static const char *pass_night(struct nights *nights)
{
    struct remote *client = nights->served->client;
    nights->count++;
    add_names(client, test_format("day:%d", nights->count), 0, 300);
    expect(client, "SAVE", "OK");
    add_names(client, "evening", nights->count, 1);
    nights->contents[nights->count] = contents_of(client);
    const char *warnings = BACKUP_OK("create", directory_of(nights), nights->backup).errors;
    BACKUP_OK("verify", nights->backup);
    BACKUP_OK("prune", nights->backup, "--keep", test_format("%d", KEPT_POINTS));
    return warnings;
}

static struct nights pass_three_nights(void **state)
{
    struct nights nights = {*state, .backup = new_path()};
    add_names(nights.served->client, "bulk", 0, 5000);
    expect(nights.served->client, "SAVE", "OK");
    while (nights.count < 3)
        assert_string_equal(pass_night(&nights), "");
    return nights;
}

/* Returns false if it is refused. */
static bool restores(const struct nights *nights, int point)
{
    const char *target = new_path();
    if (BACKUP("restore", nights->backup, target, "--point", test_format("%d", point)).status != 0)
        return false;
    assert_string_equal(contents_at(target), nights->contents[point]);
    return true;
}

static void rot(const struct nights *nights, const char *name, size_t offset)
{
    flip_bit(path_in(nights->backup, name), offset);
    assert_int_equal(BACKUP("verify", nights->backup).status, 1);
}

static void a_chunk_that_all_points_share_is_replaced(void **state)
{
    struct nights nights = pass_three_nights(state);
    rot(&nights, "pack-000001", 1000);
    assert_contains(pass_night(&nights), "replaced by sound copies");
    for (int point = 1; point <= nights.count; point++)
        assert_true(restores(&nights, point));
    assert_string_equal(pass_night(&nights), "");
}

static void a_point_that_loses_history_keeps_its_data(void **state)
{
    struct nights nights = {*state, .backup = new_path()};
    struct remote *client = nights.served->client;
    /* Megabytes of log, and so several runs of it, that the point's snapshot does not need. */
    expect(client, "EVAL \"for i = 1, 100000 do redis.call('SET', 'a', redis.sha1hex(i)) end\" 0", "null");
    pass_night(&nights);
    rot(&nights, "pack-000002", test_read(path_in(nights.backup, "pack-000002")).size / 4);
    assert_contains(pass_night(&nights), "point 1 is damaged. It still has its data");
    assert_true(restores(&nights, 1));
}

static void whatever_is_lost_the_recipe_heals(void **state)
{
    struct random random = random_seeded(test_seed());
    for (const char *const *name =
             LIST("catalog", "point-000001", "point-000003", "pack-000001", "pack-000005");
         *name; name++) {
        served_afresh(state);
        struct nights nights = pass_three_nights(state);
        if (random_below(&random, 2))
            assert_int_equal(unlink(path_in(nights.backup, *name)), 0);
        else
            rot(&nights, *name, 40);
        assert_string_not_equal(pass_night(&nights), "");
        for (int point = 1; point < nights.count; point++) {
            bool is_aside = access(path_in(nights.backup, test_format("damaged-%06d", point)), F_OK) == 0;
            assert_true(restores(&nights, point) || is_aside);
        }
        for (int night = 1; night < KEPT_POINTS; night++)
            assert_string_equal(pass_night(&nights), "");
        assert_null(strstr(RUN_OK("ls", nights.backup).output, "damaged"));
        assert_true(restores(&nights, nights.count - KEPT_POINTS + 1));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(a_chunk_that_all_points_share_is_replaced),
        served_test(a_point_that_loses_history_keeps_its_data),
        served_test(whatever_is_lost_the_recipe_heals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
