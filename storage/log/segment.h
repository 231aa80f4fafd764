/* One file of the log: its header, and a reader of the batches in it. */
#pragma once

#include "storage/common/control.h"
#include "storage/log/batch.h"

enum {
    SEGMENT_FIRST_OFFSET = DISK_BLOCK_SIZE,
    /* No more than this is ever written without a sync, which bounds a torn tail. */
    SEGMENT_WRITE_LIMIT = 1024 * 1024,
};

struct segment_header {
    struct identity identity;
    uint64_t number;
    uint64_t salt;
    uint64_t first_lsn; /* of its first batch */
    uint64_t previous_salt;
    uint64_t previous_end; /* whatever the segment before holds from this offset on is not log */
    /* Not 0 if overwritten values were erased from it. It then ends here, whatever the next one says. */
    uint64_t erased_end;
    uint64_t rewinds; /* the control file's count when it began */
};

/* Appends the first SEGMENT_FIRST_OFFSET bytes of a segment to an empty buffer. */
void segment_encode_header(const struct segment_header *header, struct buffer *block);
MUST_USE enum status segment_read_header(const struct file *file, struct segment_header *header,
                                         struct error *error);

/* All zeros is a closed one. */
struct segment_reader {
    struct file file;
    struct segment_header header;
    uint64_t size;
    struct buffer window;
    uint64_t window_offset;
};

/* STATUS_DAMAGED if the file is missing, has no valid header, or is not this segment of this store.
 * Close the reader even after a failure. */
MUST_USE enum status segment_open(struct segment_reader *reader, const struct folder *folder,
                                  const struct identity *identity, uint64_t number, struct error *error);
void segment_close(struct segment_reader *reader);

/* STATUS_NOT_FOUND, with no message, if no valid batch begins there. It lasts until the next call. */
MUST_USE enum status segment_read(struct segment_reader *reader, uint64_t offset, struct batch *batch,
                                  struct error *error);

/* Feeds one of its batches to the unpacker. STATUS_DAMAGED if it is malformed. */
MUST_USE enum status segment_unpack(const struct segment_reader *reader, const struct batch *batch,
                                    struct unpacker *unpacker, struct error *error);

/* Finds the first valid batch that begins in [from, to), or returns STATUS_NOT_FOUND with no message. */
MUST_USE enum status segment_search(struct segment_reader *reader, uint64_t from, uint64_t to,
                                    struct batch *batch, struct error *error);

/* Where the bytes that are not zero end, looking from `from` until more zeros follow than a power cut
 * can leave between two writes. */
MUST_USE enum status segment_find_written_end(struct segment_reader *reader, uint64_t from, uint64_t *end,
                                              struct error *error);

/* Drops what was read ahead, for a segment that is still being written. */
void segment_refresh(struct segment_reader *reader);
