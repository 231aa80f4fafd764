#include "server/state/memory_guard.h"

#include "base/log.h"
#include "base/memory.h"
#include "heap/page.h"
#include "server/state/server_state.h"

#include <inttypes.h>
#include <malloc.h>
#include <unistd.h>

#define BASE_MARGIN (48 * MIB)
#define MEASURING_STEP MIB
/* Large blocks go back to the system a moment after they are freed. */
#define MEASURING_INTERVAL_NS (10 * NS_PER_MS)
/* With less, a block that is still on its way back may be the room that a reply needs. */
#define SCARCE_ROOM (2 * BASE_MARGIN)
#define AMPLE_ROOM (2 * GIB)
#define SHORT_REPLY_SIZE (64 * KIB)
/* One command may pass maxmemory by this, and by a share of it. */
#define BASE_OVERSHOOT MIB
#define NO_END (INT64_MAX / 2)

enum {
    ALLOWANCE_PER_MARGIN = 8,
    LIMIT_PER_OVERSHOOT = 16,
    MARGIN_SHARES = 12,
    SHARES_FOR_HOLES = 2,
    /* A snapshot holds a long member in the chunk that it fills, in the one before, and compressed. */
    SNAPSHOT_COPIES = 3,
};

static uint64_t least_allowance(const struct memory_guard *guard)
{
    return MIN(guard->allowance.resident, guard->allowance.mapped);
}

static void measure(struct server *server)
{
    struct memory_guard *guard = &server->memory;
    size_t used = guard->measured_used = memory_used();
    guard->measured_at_ns = server->now_ns;
    if (guard->limit == 0) {
        guard->end = NO_END;
        guard->ample_room = NO_END;
        memory_set_scarce(false);
        return;
    }
    struct footprint taken = allowance_measure(guard->meter).taken;
    /* What was allocated and not yet touched will be resident too. */
    int64_t room = (int64_t)guard->allowance.resident - (int64_t)MAX(taken.resident, used);
    if (guard->allowance.mapped < NO_END)
        room = MIN(room, (int64_t)guard->allowance.mapped - (int64_t)MAX(taken.mapped, used));
    guard->longest = server->transaction ? heap_largest_page(server->transaction->space->heap) : 0;
    guard->end = (int64_t)used + room;
    memory_set_scarce(room < (int64_t)SCARCE_ROOM);
    int64_t spare = room - (int64_t)(guard->margin + SNAPSHOT_COPIES * guard->longest);
    guard->ample_room = spare > (int64_t)AMPLE_ROOM ? (size_t)(spare - spare / 8) : 0;
    guard->peak = spare > 0 ? used : MAX(guard->peak, used);
}

void memory_guard_open(struct server *server)
{
    server->memory.meter = allowance_open_meter();
    memory_guard_update(server);
}

void memory_guard_close(struct server *server)
{
    close(server->memory.meter);
}

void memory_guard_update(struct server *server)
{
    struct memory_guard *guard = &server->memory;
    uint64_t setting = server->settings.max_memory;
    guard->allowance = allowance_read("");
    /* Whoever asks for more than can be resident counts on swap. */
    if (setting != MAX_MEMORY_AUTO && setting > guard->allowance.resident)
        guard->allowance.resident = NO_END;
    uint64_t allowance = least_allowance(guard);
    guard->margin = MIN(allowance / ALLOWANCE_PER_MARGIN + BASE_MARGIN, allowance / 4 * 3);
    guard->limit = setting == MAX_MEMORY_AUTO ? MAX(allowance - guard->margin, 1) : setting;
    measure(server);
    guard->settled_longest = guard->longest;
    /* What scripts and buffers have freed stays with malloc, where pages cannot use it. */
    if (memory_guard_room(server, MEMORY_FOR_DATA) < (int64_t)guard->margin && malloc_trim(0))
        measure(server);
}

void memory_guard_announce(const struct server *server)
{
    const struct memory_guard *guard = &server->memory;
    uint64_t allowance = least_allowance(guard);
    if (server->settings.max_memory == MAX_MEMORY_AUTO)
        log_notice("maxmemory is %" PRIu64 " MiB, of the %" PRIu64 " MiB that this process may use",
                   guard->limit / MIB, allowance / MIB);
    else if (guard->limit > 0 && guard->allowance.resident == NO_END)
        log_warning("maxmemory is more than this process can keep in memory. Without swap it may be killed");
    else if (guard->limit > allowance - guard->margin)
        log_warning("Writes may be refused before maxmemory is reached, as this process may use only %" PRIu64
                    " MiB",
                    allowance / MIB);
}

static int64_t share_left_by(const struct memory_guard *guard, enum memory_use use)
{
    return (int64_t)(guard->margin / MARGIN_SHARES * use);
}

int64_t memory_guard_room(struct server *server, enum memory_use use)
{
    const struct memory_guard *guard = &server->memory;
    size_t used = memory_used();
    if (used + MEASURING_STEP - guard->measured_used > 2 * MEASURING_STEP ||
        server->now_ns - guard->measured_at_ns > MEASURING_INTERVAL_NS)
        measure(server);

    /* Deleting mostly leaves holes, which the kernel still counts, and which new data will fill. */
    bool fills_holes = use >= MEMORY_FOR_SMALL_WRITES && used < guard->peak;
    uint64_t holes =
        fills_holes ? MIN(guard->peak - used, guard->margin / MARGIN_SHARES * SHARES_FOR_HOLES) : 0;
    /* A reply may borrow one of the snapshot's copies, or a full server could not send its longest member. */
    uint64_t copies = use <= MEMORY_FOR_BUFFERS ? (SNAPSHOT_COPIES - 1) * guard->settled_longest
                                                : SNAPSHOT_COPIES * guard->longest;
    return guard->end - share_left_by(guard, use) + (int64_t)holes -
           (int64_t)(used + guard->promised + copies);
}

size_t memory_guard_buffer_room(struct server *server)
{
    /* A buffer's capacity runs an eighth ahead of its size. */
    int64_t room = memory_guard_room(server, MEMORY_FOR_BUFFERS);
    return (size_t)MAX(room - room / 8, (int64_t)SHORT_REPLY_SIZE);
}

uint64_t memory_guard_capacity(const struct server *server)
{
    const struct memory_guard *guard = &server->memory;
    return guard->limit ? least_allowance(guard) - (uint64_t)share_left_by(guard, MEMORY_FOR_REPLICATION)
                        : NO_END;
}

bool memory_guard_is_full(struct server *server)
{
    const struct memory_guard *guard = &server->memory;
    size_t used = memory_used();
    if (guard->limit == 0 || used > guard->limit)
        return guard->limit > 0;
    bool is_ample =
        guard->ample_room && used < guard->measured_used + MEASURING_STEP && server->jobs.count == 0;
    return !is_ample && memory_guard_room(server, MEMORY_FOR_SMALL_WRITES) < 0;
}

struct growth memory_guard_growth(struct server *server)
{
    uint64_t limit = server->memory.limit;
    int64_t for_data = memory_guard_room(server, MEMORY_FOR_DATA);
    int64_t for_scratch = memory_guard_room(server, MEMORY_FOR_SCRATCH);
    struct growth left = {(uint64_t)MAX(for_data, 0), (uint64_t)MAX(for_scratch, (int64_t)SHORT_REPLY_SIZE)};
    if (limit > 0) {
        uint64_t below_limit = limit - MIN(limit, memory_used());
        left.kept = MIN(left.kept, below_limit + limit / LIMIT_PER_OVERSHOOT + BASE_OVERSHOOT);
    }
    return left;
}

struct growth memory_guard_left(const struct call *call)
{
    return memory_guard_growth(call->client->server);
}
