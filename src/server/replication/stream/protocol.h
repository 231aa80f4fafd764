/* The frames that a primary and a replica exchange; docs/format/replication.md has the bytes. No I/O. */
#pragma once

#include "engine/replica/role.h"
#include "storage/log/batch.h"
#include "storage/log/log_tail.h"

enum {
    STREAM_VERSION = 3,
    FRAME_HEADER_SIZE = 16,
};

enum frame_kind {
    /* From the primary. */
    FRAME_GREETING = 1,
    FRAME_BLOB,
    FRAME_COPY_END,
    FRAME_LOG,
    FRAME_STANDING,
    /* From the replica. */
    FRAME_RESUME,
    FRAME_COPY,
    FRAME_PROGRESS,
    FRAME_PULSE,
    FRAME_COPY_WITHIN,
    FRAME_KIND_LIMIT,
};

/* What a server tells another of itself. */
struct greeting {
    uint64_t features; /* of its store; base/features.h */
    struct log_identity log;
    uint64_t member_id;
    bool serves;  /* it is a primary, and may take writes */
    bool fences;  /* it is a candidate, and asks for the promise that it has made to itself */
    bool is_held; /* by a candidate that fences */
    struct promise promise;
    struct endpoint primary; /* that it follows */
    struct group group;
};

/* What a primary tells a replica of where it stands. */
struct standing {
    uint64_t confirmed_lsn; /* its readers may see records up to here */
    bool caught_up;
    bool strict;       /* that limit holds even if the primary is lost */
    bool takes_over;   /* the primary has paused its writers, and asks it to promote itself */
    uint64_t taken_id; /* another replica has this member id too, or 0 */
};

struct progress {
    uint64_t durable_lsn;
    uint64_t applied_lsn;
    uint64_t member_id;
    uint64_t group_id; /* of the group that it has stored */
    uint32_t group_version;
    uint16_t wants_vote;     /* 1 or 0 */
    uint16_t wants_handover; /* 1 or 0: it is a candidate, and has found a majority */
};

/* What a replica could hold. */
struct capacity {
    uint64_t disk_size;
    uint64_t memory_size;
};

struct stream_frame {
    enum frame_kind kind;
    union {
        const struct greeting *greeting; /* to send; frame_read_greeting parses one */
        struct slice bytes;              /* of a blob, or of a greeting that was received */
        struct log_run run;
        struct standing standing;
        uint64_t resume_lsn;
        struct progress progress;
        struct capacity capacity;
    };
};

void frame_append(struct buffer *out, const struct stream_frame *frame);

/* Takes the first frame off `input`, into which it then points. STATUS_BUSY if it is not all there yet,
 * and STATUS_DAMAGED if it is no frame from that side. Blobs and batches have checksums of their own. */
MUST_USE enum status frame_take(struct slice *input, bool from_primary, struct stream_frame *frame,
                                struct error *error);
/* STATUS_TOO_NEW if the other store has a feature that this release lacks. */
MUST_USE enum status frame_read_greeting(const struct stream_frame *frame, struct greeting *greeting,
                                         struct error *error);

/* Gives the record after `lsn`, from what is left of the last batch or from the batches of `run`, which it
 * verifies and takes. Earlier records are skipped. STATUS_NOT_FOUND when the run is used up. The run's bytes
 * must last until then, and the record lasts until the next call. */
MUST_USE enum status stream_next_record(struct unpacker *unpacker, struct log_run *run, uint64_t lsn,
                                        struct log_record *record, struct error *error);
