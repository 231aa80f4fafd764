#include "tests/damage/small_disk.h"

#include "base/memory.h"
#include "tests/support/holdings.h"
#include "tools/harness/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int small_disk_set_up(void **state)
{
    struct instance *node = venn_prepare(*state ? *state : "");
    struct small_disk *disk = *state = memory_zeroed(1, sizeof *disk);
    disk->node = node;
    const char *mount = getenv("VENN_SMALL_DISK");
    if (mount) {
        memory_free(node->directory);
        node->directory = memory_copy_text(test_format("%s/data", mount));
    } else {
        disk->environment[0] = test_format("LD_PRELOAD=%s", test_built("tests/damage/small_disk_shim.so"));
        disk->environment[1] = "ASAN_OPTIONS=verify_asan_link_order=0";
        disk->environment[2] = test_format("VENN_DISK_DIRECTORY=%s", node->directory);
        disk->environment[3] = test_format("VENN_DISK_BYTES=%zu", SMALL_DISK_SIZE);
        node->environment = disk->environment;
    }
    disk->ballast = test_format("%s/ballast", node->directory);
    disk->random = random_seeded(test_seed());
    node_start(node);
    disk->client = node_connect(node);
    return 0;
}

int small_disk_tear_down(void **state)
{
    struct small_disk *disk = *state;
    remote_close(disk->client);
    instance_kill(disk->node);
    files_remove_tree(disk->node->directory);
    instance_destroy(disk->node);
    memory_free(disk);
    return 0;
}

void small_disk_take_space(const struct small_disk *disk, uint64_t left)
{
    int descriptor = open(disk->ballast, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    off_t size = lseek(descriptor, 0, SEEK_END);
    for (off_t step = MIB; step >= (off_t)(4 * KIB); step /= 2)
        while (files_tree_bytes(disk->node->directory) + (uint64_t)step + left <= SMALL_DISK_SIZE + 4 * KIB &&
               posix_fallocate(descriptor, size, step) == 0)
            size += step;
    /* The shim cannot keep the server from taking the same space at the same moment. */
    off_t excess = (off_t)files_tree_bytes(disk->node->directory) - (off_t)(SMALL_DISK_SIZE + 4 * KIB);
    if (excess > 0)
        assert_int_equal(ftruncate(descriptor, MAX(size - excess, 0)), 0);
    close(descriptor);
}

bool small_disk_add_noise(struct small_disk *disk, size_t size)
{
    const struct response *reply =
        contents_set_noise(disk->client, test_format("noise:%d", disk->noises), size, &disk->random);
    if (reply->kind == RESPONSE_ERROR) {
        assert_contains(response_text(reply), DISK_REFUSAL);
        return false;
    }
    disk->noises++;
    return true;
}

void small_disk_fill(struct small_disk *disk)
{
    for (size_t size = SMALL_NOISE; size > 0; size /= 4) {
        do
            small_disk_take_space(disk, 0);
        while (small_disk_add_noise(disk, size) ||
               (small_disk_take_space(disk, 0), small_disk_add_noise(disk, size)));
    }
    assert_int_equal(info_integer(disk->client, "disk_full"), 1);
}

void small_disk_expect_same_after_restart(struct small_disk *disk)
{
    struct buffer before = {0}, after = {0};
    holdings_describe(disk->client, &before);
    node_crash_and_restart(disk->node, &disk->client);
    holdings_describe(disk->client, &after);
    holdings_expect_equal(&before, &after);
}
