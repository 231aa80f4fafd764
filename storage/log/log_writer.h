/* Writes records into segments, on the calling thread. It cuts them into batches, and moves to a new
 * segment when one is full. After any failure it may only be closed. */
#pragma once

#include "base/random.h"
#include "storage/log/log_reader.h"
#include "storage/log/log_space.h"
#include "storage/log/log_tail.h"

struct log_writer {
    struct log_space *space;
    struct identity identity;
    struct random random;
    struct codec codec;
    unsigned skim_pause; /* batches of long records that were to go as they are after the last skimming */
    unsigned unskimmed;  /* and that have */
    struct file file;
    struct segment_header header;
    uint64_t capacity; /* of the segment; at most `offset` if nothing more may go into it */
    uint64_t offset;
    uint64_t synced_offset;
    uint8_t *stage; /* the segment from the block that holds `synced_offset` on */
    uint64_t last_lsn;
    uint64_t durable_lsn;
    uint64_t written_bytes;
    struct log_tail *tail;
};

/* Goes on where a reader found the end, and makes what lies before it durable. A torn tail stays where it
 * is: the next record then begins a new segment. Close the writer even after a failure. */
MUST_USE enum status log_writer_open(struct log_writer *writer, struct log_space *space,
                                     const struct identity *identity, const struct log_end *end,
                                     uint64_t seed, struct error *error);
void log_writer_close(struct log_writer *writer);
/* Gives back the memory that large batches have touched. */
void log_writer_shrink(struct log_writer *writer);

/* `records` is a run of records as append_sized writes them. Both calls give out the next LSNs. */
MUST_USE enum status log_writer_add_run(struct log_writer *writer, struct slice records, int64_t time_us,
                                        struct error *error);
MUST_USE enum status log_writer_add_record(struct log_writer *writer, struct slice record, int64_t time_us,
                                           struct error *error);
MUST_USE enum status log_writer_sync(struct log_writer *writer, struct error *error);

/* Where the next record would be looked for, and what is left of that segment. */
struct log_place log_writer_place(const struct log_writer *writer);
uint64_t log_writer_unused(const struct log_writer *writer);
