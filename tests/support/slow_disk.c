#include "tests/support/slow_disk.h"

#include "tests/support/test.h"
#include "tools/harness/files.h"

#include <unistd.h>

void slow_disk_attach(struct slow_disk *disk, struct instance *node, int delay_us)
{
    const char *gate = test_format("%s/gate", node->root);
    *disk =
        (struct slow_disk){gate,
                           {test_format("LD_PRELOAD=%s", test_built("tests/support/sync_shim.so")),
                            "ASAN_OPTIONS=verify_asan_link_order=0", test_format("VENN_SYNC_GATE=%s", gate),
                            test_format("VENN_SYNC_DELAY_US=%d", delay_us), NULL}};
    node->environment = disk->environment;
}

void slow_disk_hold(const struct slow_disk *disk)
{
    assert_true(files_write(disk->gate, SLICE("")));
}

void slow_disk_release(const struct slow_disk *disk)
{
    assert_int_equal(unlink(disk->gate), 0);
}
