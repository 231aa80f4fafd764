/* The file that holds a tail: the records that a rewind has taken out of the log. It has a header of its own,
 * and then batches as a segment does. */
#pragma once

#include "storage/log/segment.h"

struct tail_header {
    struct identity identity;
    uint64_t rewinds; /* the store's count, with the one that made this tail */
    uint64_t salt;
    /* The last record that stayed in the log. */
    uint64_t shared_lsn;
    int64_t shared_time_us;
    uint64_t shared_checksum; /* its tail_record_checksum, or 0 if only a snapshot had it */
    uint64_t last_lsn;
    size_t note_size;
    uint8_t note[CONTROL_NOTE_LIMIT]; /* the control file's, before the rewind */
};

/* Whether the directory holds one, sound or not, and no store. */
bool tail_is_at(const struct folder *folder);

/* Never 0. */
uint64_t tail_record_checksum(const struct log_record *record);

/* All zeros is a closed one. */
struct tail_writer {
    struct file file;
    struct tail_header header; /* its owner completes it before the end, but for `last_lsn` */
    struct buffer unwritten;
    uint64_t offset; /* of those bytes */
};

/* The header must have its salt. Close the writer even after a failure. */
MUST_USE enum status tail_writer_open(struct tail_writer *writer, const struct folder *folder,
                                      const char *name, struct error *error);
MUST_USE enum status tail_writer_add(struct tail_writer *writer, const struct batch *batch,
                                     struct error *error);
/* Writes the header and syncs the file, but not its name. */
MUST_USE enum status tail_writer_finish(struct tail_writer *writer, struct error *error);
void tail_writer_close(struct tail_writer *writer);

/* All zeros is a closed one. Take either batches or records from one reader. */
struct tail_reader {
    struct tail_header header;
    struct segment_reader batches;
    struct unpacker unpacker;
    uint64_t offset;
    uint64_t lsn; /* of the last record that ends before it */
};

/* STATUS_NOT_FOUND if there is no such file. Close the reader even after a failure. */
MUST_USE enum status tail_reader_open(struct tail_reader *reader, const struct folder *folder,
                                      const char *name, struct error *error);
void tail_reader_close(struct tail_reader *reader);
/* Both at once. */
MUST_USE enum status tail_read_header(const struct folder *folder, const char *name,
                                      struct tail_header *header, struct error *error);

/* Both return STATUS_NOT_FOUND at the end. What they give lasts until the next call. */
MUST_USE enum status tail_reader_next_batch(struct tail_reader *reader, struct batch *batch,
                                            struct error *error);
MUST_USE enum status tail_reader_next(struct tail_reader *reader, struct log_record *record,
                                      struct error *error);
