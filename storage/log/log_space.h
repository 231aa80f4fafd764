/* The log's share of the disk: its segments, and the spare files that will become the next ones.
 *
 * Records are charged their worst-case size against a limit that only existing files can raise, so what
 * was admitted can always be written. The last part of the room is kept for records that remove data.
 * Each call says which thread it is for. */
#pragma once

#include "base/clock.h"
#include "storage/log/log_files.h"
#include "storage/log/segment.h"

struct log_space {
    const struct folder *folder;
    const struct clock *clock;
    uint64_t file_set;
    uint64_t smallest_size;
    uint64_t largest_size;
    uint64_t reserve;
    uint64_t last_erased; /* a segment that values were erased from, or 0 */

    _Atomic uint64_t limit; /* on the sum of all charges since the store was opened */
    atomic_bool full;       /* the last try to grow failed */
    atomic_bool pressed;    /* history is to be given up; whoever keeps the snapshots clears this */
    atomic_bool has_surplus;
    _Atomic uint64_t available; /* on the file system */
    _Atomic uint64_t kept;      /* of that, for snapshots */
    pthread_mutex_t measuring;  /* so that no older figure replaces a newer one */

    /* Held while space is on its way: being made into a spare, or being freed. */
    pthread_mutex_t preparing;
    pthread_mutex_t trimming;

    pthread_mutex_t mutex; /* guards the rest, and is never held during I/O */
    struct log_files segments;
    struct log_files spares;
    struct log_files unwanted; /* spares to remove */
    uint64_t next_spare;
    uint64_t next_size;
    int64_t taken_us;
    uint64_t settled;        /* the charges of what was written */
    uint64_t needed_segment; /* the ones before it are history */
};

/* Takes stock of the directory. `fixed_size` may be 0. Close it even after a failure. */
MUST_USE enum status log_space_open(struct log_space *space, const struct folder *folder,
                                    const struct clock *clock, const struct identity *identity,
                                    uint64_t fixed_size, struct error *error);
void log_space_close(struct log_space *space);

/* The data thread. `charged` is the sum of its charges, with the one that it wants to make. */

enum {
    LOG_BATCH_CHARGE = 2 * BATCH_HEADER_SIZE,
    LOG_LENGTH_CHARGE = 8,
    LOG_LAST_RESORT = 2048,         /* room that no reservation gets */
    LOG_BYTES_PER_SPARE_BYTE = 256, /* pays for the headers where a long run is cut into batches */
};

/* The most that a record can take in the log. Each flush adds LOG_BATCH_CHARGE. */
static inline uint64_t log_space_charge(size_t record_size)
{
    return record_size + record_size / LOG_BYTES_PER_SPARE_BYTE + LOG_LENGTH_CHARGE;
}

/* The room that must be left after a record. */
static inline uint64_t log_space_kept_room(const struct log_space *space, bool only_removes)
{
    return only_removes ? LOG_LAST_RESORT : space->reserve;
}

static inline bool log_space_has_room(const struct log_space *space, uint64_t charged)
{
    return charged <= atomic_load_explicit(&space->limit, memory_order_relaxed);
}

/* Lets go of spares that were made in a hurry and have been replaced. */
void log_space_shed(struct log_space *space, uint64_t charged);

/* The space thread. Makes spares until the limit is at least `wanted`, giving up history if it must. Returns
 * by how much it has fallen short. */
MUST_USE uint64_t log_space_extend(struct log_space *space, uint64_t wanted);

/* The log's writer. */

/* Hands over a spare, to become the segment `number`; makes one if there is none. */
MUST_USE enum status log_space_take(struct log_space *space, uint64_t number, struct log_file *spare,
                                    struct error *error);
/* Records with these charges were written, and the open segment has `unused` bytes left. */
void log_space_settle(struct log_space *space, uint64_t charges, uint64_t unused);

/* The upkeep thread. Prepares or removes one spare, and returns false if there was nothing that it could
 * do. It gives up early once `stop` is set. */
bool log_space_tend(struct log_space *space, const atomic_bool *stop);

/* Any thread that may wait for the disk. */

/* Updates `available`, unless the file system does not answer. Call it after taking or freeing space. */
void log_space_measure(struct log_space *space);
/* Removes the segments before this one, oldest first. */
void log_space_trim(struct log_space *space, uint64_t segment);

/* Any thread. */

/* What is available and not kept. */
uint64_t log_space_slack(const struct log_space *space);
void log_space_need(struct log_space *space, uint64_t segment);
/* The oldest segment from which the log is unbroken, and has all its values. */
uint64_t log_space_first_segment(struct log_space *space);
/* The size of the segments in [from, to). */
uint64_t log_space_size_between(struct log_space *space, uint64_t from, uint64_t to);
void log_space_stats(struct log_space *space, uint64_t *segments, uint64_t *size);
