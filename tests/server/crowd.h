/* Several clients of one server, and a way to decide the order in which their requests arrive. */
#pragma once

#include "tests/support/servers.h"
#include "tests/support/slow_disk.h"

enum {
    CROWD_SIZE = 12
};

struct crowd {
    struct instance *node;
    struct remote *admin;
    struct remote *clients[CROWD_SIZE];
};

/* A cmocka fixture with a server of its own. The initial state, if there is one, is the flags. */
int crowd_setup(void **state);
int crowd_teardown(void **state);
#define crowd_test(function) cmocka_unit_test_setup_teardown(function, crowd_setup, crowd_teardown)
#define crowd_test_with(function, flags)                                                                     \
    cmocka_unit_test_prestate_setup_teardown(function, crowd_setup, crowd_teardown, flags)

/* Connects the crowd to a running server, which it then owns. */
struct crowd *crowd_gather(struct instance *node);

/* Starts a server whose syncs can be held. `disk` must last as long as it does. */
struct crowd *crowd_on_slow_disk(struct slow_disk *disk);

void crowd_hang_up(struct crowd *crowd, size_t index);

/* What is posted between these two reaches the server in one turn, client by client in the order posted.
 * The admin must be free to be answered. */
void crowd_freeze(struct crowd *crowd);
void crowd_thaw(struct crowd *crowd);

/* Posts a blocking command and waits until the server has one more blocked client. */
void crowd_block(struct crowd *crowd, size_t index, const char *line);
