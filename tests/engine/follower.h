/* A replica in the test's own process, which gets its primary's records when the test says so. */
#pragma once

#include "storage/log/log_tail.h"
#include "tests/support/workbench.h"

struct follower {
    struct workbench bench;
    struct workbench *primary;
    struct log_cursor cursor;
    /* Optional. Called after each record. */
    void (*applied)(struct follower *follower);
};

/* The primary must be empty. */
void follower_open(struct follower *follower, struct workbench *primary);
/* After a restart of the primary, before which the follower had caught up. */
void follower_reconnect(struct follower *follower);
void follower_catch_up(struct follower *follower);
