/* The latest slow commands, shortened so that the log stays small. All zeros is an empty one. */
#pragma once

#include "server/state/client.h"

struct slowlog_entry {
    struct link link;
    uint64_t id;
    int64_t time_s;
    int64_t duration_us;
    struct buffer details; /* the words, the client's address and its name, as RESP */
};

struct slowlog {
    struct linked_list entries; /* oldest first */
    uint64_t next_id;
};

void slowlog_add(struct slowlog *slowlog, const struct client *client, const struct request *request,
                 int64_t duration_us);
/* Drops the oldest until `length` are left. */
void slowlog_trim(struct slowlog *slowlog, size_t length);
/* The newest `count` entries. */
void slowlog_reply(const struct slowlog *slowlog, size_t count, struct reply *reply);
