/* Servers that follow one another, each with a connection to it. */
#pragma once

#include "tests/support/servers.h"

/* Returns at once; see member_await_link. */
struct served member_start_replica(const struct served *primary, const char *flags);

void member_crash(struct served *member);
/* For one that is not running. It does not wait for reads to be answered. */
void member_revive(struct served *member);

void member_follow(struct served *replica, const struct served *primary);
void member_await_link(struct served *replica);
/* Waits until a field of INFO is there and holds `part`. */
void member_await_info(struct served *member, const char *field, const char *part);

/* Waits for the replica, and compares all that the two hold. */
void assert_same_data(struct served *primary, struct served *replica);
