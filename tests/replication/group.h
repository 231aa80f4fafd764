/* Servers that follow one another, each with a connection to it. */
#pragma once

#include "tests/support/servers.h"

enum {
    SILENCE_MS = 100
};

/* Returns at once; see member_await_link. */
struct served member_start_replica(const struct served *primary, const char *flags);

void member_crash(struct served *member);
/* For one that is not running. It does not wait for reads to be answered. */
void member_revive(struct served *member);

void member_follow(struct served *replica, const struct served *primary);
void member_await_link(struct served *replica);
/* Waits until a field of INFO is there and holds `part`. */
void member_await_info(struct served *member, const char *field, const char *part);

/* Posts a write that is expected to be held, and waits until it has been made. */
struct remote *member_post_write(struct served *primary, const char *line);
struct remote *member_post_held_read(struct served *member, const char *line);
/* Expects the client's next reply, and closes it. */
void expect_last(struct remote *client, const char *pattern);

/* A primary and its replicas, which are all ready. The flags are for each. */
void group_start(struct served *members, size_t count, const char *flags);
/* Stops those that are running. */
void group_finish(struct served *members, size_t count);

/* Waits for the replica, and compares all that the two hold. */
void assert_same_data(struct served *primary, struct served *replica);
