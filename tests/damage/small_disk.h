/* A real server on a small disk, which a ballast file can fill. The disk is a shim's, or else the file system
 * in VENN_SMALL_DISK, as `make full-disk` arranges. */
#pragma once

#include "tests/damage/contents.h"
#include "tests/support/servers.h"

#define SMALL_DISK_SIZE (64 * MIB)
#define DISK_REFUSAL "MISCONF"

enum {
    SMALL_NOISE = 20 * 1024,
    LARGE_NOISE = 1024 * 1024,
};

struct small_disk {
    struct instance *node;
    struct remote *client;
    struct random random;
    const char *environment[5];
    const char *ballast;
    int noises;
};

/* A cmocka fixture. The initial state, if there is one, is the server's flags. */
int small_disk_set_up(void **state);
int small_disk_tear_down(void **state);
#define on_small_disk_with(function, flags)                                                                  \
    cmocka_unit_test_prestate_setup_teardown(function, small_disk_set_up, small_disk_tear_down, flags)
#define on_small_disk(function) on_small_disk_with(function, NULL)

/* Grows the ballast until no more than `left` bytes are free. */
void small_disk_take_space(const struct small_disk *disk, uint64_t left);
/* Sets one more key to bytes that do not compress. False if that is refused for lack of space. */
bool small_disk_add_noise(struct small_disk *disk, size_t size);
/* Takes whatever the server frees, until nothing is left for the smallest write. */
void small_disk_fill(struct small_disk *disk);

/* After kill -9. */
void small_disk_expect_same_after_restart(struct small_disk *disk);
