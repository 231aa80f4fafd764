/* The control file: which store this is, and how much of it must exist. Without that, a log that was cut
 * short could not be told from one that ends there. */
#pragma once

#include "base/bytes.h"
#include "storage/common/consumer.h"
#include "storage/io/file.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    CONTROL_NOTE_LIMIT = 2944
};

struct identity {
    struct store_id id;
    /* The number in the names of the log's segments and the snapshot file. Other sets are ignored, so a whole
     * new copy can be built beside the old one and put in force by one update of the control file. */
    uint64_t file_set;
    uint64_t timeline; /* that new segments and snapshots carry */
};

struct control {
    uint64_t sequence;
    struct identity identity;
    uint64_t snapshot;    /* the newest that was published */
    uint64_t durable_lsn; /* the log reaches at least this far */
    /* How often a tail was cut from the log. LSNs repeat after that, so segments and the hint carry it too.
     */
    uint64_t rewinds;
    int64_t created_us;
    size_t root_size;
    uint8_t root[STORE_FIRST_ROOT_LIMIT]; /* of snapshot 0 */
    size_t note_size;
    uint8_t note[CONTROL_NOTE_LIMIT]; /* opaque, for a store's role and where its timelines fork */
    uint64_t features;                /* base/features.h; none in a store of Venn 0.1.0 */
};

bool store_id_equal(struct store_id a, struct store_id b);
struct store_id store_id_read(struct reader *reader);
void store_id_append(struct buffer *buffer, const struct store_id *id);
struct identity identity_read(struct reader *reader);
void identity_append(struct buffer *buffer, const struct identity *identity);

/* The file appears whole or not at all. */
MUST_USE enum status control_create(const struct folder *folder, const struct control *control,
                                    struct error *error);
/* The newer of the valid slots, with its durable LSN raised to the hint's. */
MUST_USE enum status control_read(const struct file *file, struct control *control, struct error *error);
/* For the holder of the directory, with the store closed: writes `control`, which was read from the file,
 * into the next slot, durably. Unlike a new file, that keeps the locks of readers in force. */
MUST_USE enum status control_replace(const struct folder *folder, struct control *control,
                                     struct error *error);

/* The server's side. Safe on any thread; after one failed write every update fails. */
struct control_writer {
    struct file file;
    struct identity identity;
    struct buffer hint;
    pthread_mutex_t note_mutex; /* guards the next two, and is never held during I/O */
    struct buffer next_note;
    uint64_t next_timeline;
    pthread_mutex_t mutex; /* guards the rest */
    struct control state;
    bool failed;
    atomic_bool note_changed; /* since a slot was written */
};

/* Hints at the durable LSN of `state`; the rest is written by the first advance. Close the writer even after
 * a failure. */
MUST_USE enum status control_writer_open(struct control_writer *writer, const struct folder *folder,
                                         const struct control *state, struct error *error);
void control_writer_close(struct control_writer *writer);

/* Raises both figures, durably. Does nothing if neither is higher. */
MUST_USE enum status control_advance(struct control_writer *writer, uint64_t durable_lsn, uint64_t snapshot,
                                     struct error *error);
/* Durably, and in both slots, so that damage to one cannot let an earlier release in. */
MUST_USE enum status control_add_features(struct control_writer *writer, uint64_t features,
                                          struct error *error);
/* The next advance writes both, even if it raises nothing. */
void control_set_note(struct control_writer *writer, struct slice note, uint64_t timeline);
/* What this writer has made durable so far. */
uint64_t control_durable_lsn(struct control_writer *writer);
/* Notes the durable LSN without a sync, which is enough to survive the death of the process and to
 * be seen by tools. For one thread at a time. */
MUST_USE enum status control_hint(struct control_writer *writer, uint64_t durable_lsn, struct error *error);
