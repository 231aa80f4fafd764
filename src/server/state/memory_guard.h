/* Keeps the server within maxmemory, and within what the system allows it, so that it refuses work rather
 * than be killed.
 *
 * By default maxmemory is the allowance less a margin. Each use of memory may go its own way into that
 * margin, and none reaches the end, which is left for the log and for snapshots. The distance to the end is
 * measured from the kernel's figures, so it covers what memory_used misses: stacks, libraries and
 * fragmentation. */
#pragma once

#include "base/allowance.h"
#include "commands/call.h"

struct server;

struct memory_guard {
    int meter;
    struct footprint allowance;
    uint64_t limit; /* maxmemory as it applies. With 0, nothing is ever refused */
    uint64_t margin;
    int64_t measured_at_ns;
    size_t measured_used;   /* memory_used, then */
    size_t peak;            /* of memory_used, since there was last plenty of room */
    size_t longest;         /* page of the data, which holds one long member */
    size_t settled_longest; /* at the last update, when the request that brought it is gone */
    size_t ample_room;      /* for buffers, if that was so much that no request need ask again; else 0 */
    uint64_t promised;      /* to jobs that are paused, and not yet taken */
    int64_t end;            /* what memory_used may reach */
};

/* By how much of the margin they leave, in twelfths. */
enum memory_use {
    MEMORY_FOR_DATA = 8,
    MEMORY_FOR_SMALL_WRITES = 7,
    MEMORY_FOR_SCRATCH = 6,
    MEMORY_FOR_BUFFERS = 4,
    MEMORY_FOR_REPLICATION = 3, /* so that a replica holds whatever a like primary does */
};

void memory_guard_open(struct server *server);
void memory_guard_close(struct server *server);
/* Call after a change of maxmemory, and now and then, as the system's limits can change too. */
void memory_guard_update(struct server *server);
/* Tells the log how the limit came about. */
void memory_guard_announce(const struct server *server);

/* The bytes that this use may still take, less what running jobs were promised. Negative past its share. */
int64_t memory_guard_room(struct server *server, enum memory_use use);
/* The same for a buffer that is about to be filled. A short reply always fits. */
size_t memory_guard_buffer_room(struct server *server);
/* What the data of a store could take, if it were the only thing in memory. */
uint64_t memory_guard_capacity(const struct server *server);

/* Whether commands that add data must be refused. */
bool memory_guard_is_full(struct server *server);
struct growth memory_guard_growth(struct server *server);
/* The same, for a call's `memory_left`. */
struct growth memory_guard_left(const struct call *call);
