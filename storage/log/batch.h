/* A batch: records of one time, or a piece of one large record, compressed and in a checksummed envelope.
 * No I/O. The envelope is bound to a salt and an offset; what is inside can move to another as it is. */
#pragma once

#include "storage/common/consumer.h"
#include "storage/io/codec.h"

enum {
    BATCH_HEADER_SIZE = 48,
    BATCH_TAG_OFFSET = 8,
    BATCH_RAW_LIMIT = 256 * 1024,
    BATCH_RECORD_LIMIT = UINT16_MAX,
};

/* For pieces. */
enum batch_flags {
    BATCH_RESUMES = 1,    /* the record began in the batch before */
    BATCH_UNFINISHED = 2, /* it goes on in the next */
};

struct batch {
    uint16_t flags;
    uint16_t record_count; /* 0 for a piece */
    uint32_t raw_size;
    uint64_t first_lsn;
    int64_t time_us;
    uint64_t durable_lsn; /* when it was written */
    struct slice stored;
    struct log_place place; /* not stored */
};

/* The bytes at BATCH_TAG_OFFSET of every batch with this salt, by which one is found past damage. */
uint32_t batch_tag(uint64_t salt);

/* The LSN that the next batch must have. */
uint64_t batch_next_lsn(const struct batch *batch);

/* Fills in the header before `batch->stored`, which lies at `envelope + BATCH_HEADER_SIZE`. */
void batch_seal(const struct batch *batch, uint64_t salt, uint8_t *envelope);

/* Appends the batch in an envelope for that salt and that offset in its file. */
void batch_append(struct buffer *out, struct batch batch, uint64_t salt, uint64_t offset);

/* The size of the whole envelope, or 0 if these BATCH_HEADER_SIZE bytes can't begin one. */
size_t batch_measure(const uint8_t *header, uint64_t salt);

/* False unless `bytes` begin with a valid batch for this place. `batch->stored` points into them. */
MUST_USE bool batch_parse(struct slice bytes, uint64_t salt, struct log_place place, struct batch *batch);

/* Turns a run of batches into records. All zeros is ready for use. */
struct unpacker {
    struct codec codec;
    struct buffer raw;
    struct buffer pieces;
    bool unfinished;
    struct reader records;
    uint32_t remaining;
    bool from_pieces;
    struct log_record next;
};

void unpacker_free(struct unpacker *unpacker);

/* False if the batch is malformed. Its bytes must last until its records were taken. A record that was
 * left unfinished is dropped: a crash cut it off, and its LSN was given out again. */
MUST_USE bool unpacker_feed(struct unpacker *unpacker, const struct batch *batch);
/* False when it needs another batch. The record lasts until the next feed. */
MUST_USE bool unpacker_next(struct unpacker *unpacker, struct log_record *record);
