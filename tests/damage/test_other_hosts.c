/* A real server on hosts unlike the one that runs the tests: other pages, other sectors, another LMDB. */
#include "base/memory.h"
#include "storage/snapshot/lmdb_pages.h"
#include "tests/damage/contents.h"
#include "tests/support/program.h"
#include "tests/support/servers.h"

#include <fcntl.h>
#include <unistd.h>

static struct instance *prepare_on_host(const char *difference)
{
    static const char *environment[4];
    environment[0] = test_format("LD_PRELOAD=%s", test_built("tests/damage/other_host_shim.so"));
    environment[1] = "ASAN_OPTIONS=verify_asan_link_order=0";
    environment[2] = difference;
    struct instance *node = venn_prepare("--history 0");
    node->environment = environment;
    return node;
}

/* Leaves a stopped server whose data is in the snapshot file alone, and returns the data's digest. */
static uint64_t store_in_snapshot(struct instance *node)
{
    struct random random = random_seeded(test_seed());
    node_start(node);
    struct remote *client = node_connect(node);
    for (int i = 0; i < 8; i++)
        contents_set_noise(client, test_format("noise:%d", i), 200 * KIB, &random);
    expect(client, "SAVE", "OK");
    expect(client, "SAVE", "OK");
    WAIT_UNTIL(info_integer(client, "history_first_lsn") > 0);
    uint64_t digest = contents_digest(client);
    remote_close(client);
    node_crash(node);
    return digest;
}

static void spoil_meta_page(const struct instance *node, size_t number, size_t page_size)
{
    const char *path = test_format("%s/snapshots-1.mdb", node->directory);
    size_t offset = number * page_size + LMDB_PAGE_HEADER_SIZE;
    uint8_t byte = test_read(path).data[offset] ^ 1;
    int file = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(file, &byte, 1, (off_t)offset), 1);
    close(file);
}

static void expect_data(struct served served, uint64_t digest)
{
    assert_int_equal(contents_digest(served.client), digest);
    served_finish(served);
}

static void either_meta_page_may_rot_whatever_its_size(void **state)
{
    (void)state;
    for (size_t host_size = 4 * KIB; host_size <= 64 * KIB; host_size *= 4) {
        for (size_t number = 0; number < LMDB_META_PAGES; number++) {
            struct instance *node = prepare_on_host(test_format("VENN_PAGE_SIZE=%zu", host_size));
            uint64_t digest = store_in_snapshot(node);
            spoil_meta_page(node, number, MIN(host_size, (size_t)LMDB_LARGEST_PAGE));
            node_start(node);
            assert_contains(node_log(node), "is not a valid meta page");
            expect_data((struct served){node, node_connect(node)}, digest);
        }
    }
}

static void salvage_finds_large_pages_without_either(void **state)
{
    (void)state;
    struct instance *node = prepare_on_host("VENN_PAGE_SIZE=16384");
    uint64_t digest = store_in_snapshot(node);
    for (size_t number = 0; number < LMDB_META_PAGES; number++)
        spoil_meta_page(node, number, 16 * KIB);
    const char *salvaged = test_format("%s/salvaged", test_directory());
    RUN_OK(test_built("venn-backup"), "salvage", node->directory, salvaged);
    expect_data(served_from(salvaged), digest);
    node_finish(node);
}

static void sectors_may_be_larger_than_our_blocks(void **state)
{
    (void)state;
    struct instance *node = prepare_on_host("VENN_SECTOR_SIZE=16384");
    store_in_snapshot(node);
    node_start(node);
    struct served served = {node, node_connect(node)};
    expect(served.client, "SADD s a", "1");
    uint64_t digest = contents_digest(served.client);
    node_crash_and_restart(node, &served.client);
    expect_data(served, digest);
}

static void an_lmdb_with_another_format_is_refused(void **state)
{
    (void)state;
    struct instance *node = prepare_on_host("VENN_LMDB_PATCH=90");
    assert_contains(node_refuses_to_start(node), "LMDB library is version 0.9.90");
    assert_int_not_equal(access(test_format("%s/control", node->directory), F_OK), 0);
    node_finish(node);

    node = prepare_on_host("VENN_LMDB_PATCH=70");
    node_start(node);
    node_finish(node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(either_meta_page_may_rot_whatever_its_size),
        cmocka_unit_test(salvage_finds_large_pages_without_either),
        cmocka_unit_test(sectors_may_be_larger_than_our_blocks),
        cmocka_unit_test(an_lmdb_with_another_format_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
