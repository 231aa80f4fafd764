/* Slows a server's syncs with tests/support/sync_shim.c. It takes effect at the next start. */
#pragma once

#include "tools/harness/instance.h"

struct slow_disk {
    const char *gate;
    const char *environment[5];
};

/* `disk` must last as long as the node. */
void slow_disk_attach(struct slow_disk *disk, struct instance *node, int delay_us);

/* No sync that starts between these two ends before the second. */
void slow_disk_hold(const struct slow_disk *disk);
void slow_disk_release(const struct slow_disk *disk);
