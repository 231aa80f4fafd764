/* Redis's and Valkey's RDB files, and the payloads of DUMP and RESTORE.
 *
 * Input is never trusted: memory is taken only for bytes that have arrived, and damage gives
 * STATUS_DAMAGED with its offset. A version that is too new, or an unknown type in the newest, gives
 * STATUS_TOO_NEW. */
#pragma once

#include "base/status.h"
#include "types/value.h"

#include <stdio.h>

/* Later deadlines of fields, which some servers allow, are read as this one, in the year 4199. */
#define RDB_FIELD_DEADLINE_MAX_MS (((int64_t)1 << 46) - 1)

/* A value and, for a hash, a sorted set of its fields that have a deadline, scored in Unix
 * milliseconds. Those may have passed. */
struct rdb_value {
    struct value value;
    struct value field_deadlines;
};

/* For one that was read, and so owns both. */
void rdb_value_destroy(struct rdb_value *value, struct job *job);

/* Reading a file. */

enum rdb_item_kind {
    RDB_KEY,
    RDB_FOREIGN_KEY,  /* of a type that we lack; it was parsed and passed over */
    RDB_FOREIGN_DATA, /* likewise, but it belongs to no key: functions, or a module's own data */
    RDB_END,          /* the checksum has passed */
};

struct rdb_item {
    enum rdb_item_kind kind;
    uint64_t offset;           /* in the file */
    uint64_t database;         /* may be one that we lack */
    struct slice key;          /* lasts until the next item */
    int64_t deadline_ms;       /* 0 for none; it may have passed */
    struct rdb_value contents; /* RDB_KEY only: never an empty collection. The caller takes it over */
    char foreign_type[32];     /* such as "stream", "module ReJSON-RL" or "function library" */
};

/* The file, which may be a pipe, stays the caller's to close. Another thread reads ahead in it until the
 * reader ends. Values are built in `space`. */
struct rdb_reader *rdb_reader_create(FILE *file, struct value_space *space);
void rdb_reader_destroy(struct rdb_reader *reader);

/* Items come before the checksum is known, so keep nothing unless RDB_END is reached. No
 * item may be asked for after that or a failure. A key may come twice in a file that Redis refuses. */
MUST_USE enum status rdb_reader_next(struct rdb_reader *reader, struct rdb_item *item, struct error *error);

/* What a file says that it was written for. */
enum rdb_role {
    RDB_SNAPSHOT,
    RDB_AOF_BASE,     /* the later writes are in other files */
    RDB_AOF_PREAMBLE, /* before Redis 7: the later writes follow in the same file */
};

struct rdb_end {
    enum rdb_role role;
    uint64_t offset;
    struct slice unread; /* what was taken from the file past that offset; it lasts as long as the reader */
};

/* After the last item that is asked for. It means something only if that was RDB_END. */
struct rdb_end rdb_reader_end(struct rdb_reader *reader);

/* Writing a file. */

enum rdb_target {
    RDB_FOR_ANY,       /* Redis from 5 on and any Valkey load it; it has no deadlines of fields */
    RDB_FOR_REDIS_7_4, /* and later */
    RDB_FOR_VALKEY_9,  /* and later */
};

/* The file stays the caller's to sync and close. */
struct rdb_writer *rdb_writer_create(FILE *file, enum rdb_target target);
void rdb_writer_destroy(struct rdb_writer *writer);

/* `contents` is borrowed, and `deadline_ms` is 0 for none. Gives STATUS_INVALID, and writes nothing,
 * if there are deadlines of members that the target cannot hold, as none can for a set or sorted set:
 * the caller may then write the key without them. Any other failure is final. */
MUST_USE enum status rdb_writer_add(struct rdb_writer *writer, unsigned database, struct slice key,
                                    int64_t deadline_ms, const struct rdb_value *contents,
                                    struct error *error);
/* Ends the file and flushes it. */
MUST_USE enum status rdb_writer_finish(struct rdb_writer *writer, struct error *error);

/* Payloads. */

/* What the strings of one payload may expand to. */
#define RDB_PAYLOAD_LIMIT GIB

/* Takes a payload in pieces, in order. It may pause the job. */
typedef void rdb_sink(void *context, struct slice bytes);

/* The payload is for any Redis or Valkey, or with deadlines of fields for Redis 7.4 and later. A set's
 * or sorted set's are left out. */
void rdb_dump(const struct rdb_value *contents, rdb_sink *sink, void *context, struct job *job);
size_t rdb_dump_size(const struct rdb_value *contents, struct job *job);

/* Whether its version is known and its checksum right. */
MUST_USE bool rdb_payload_intact(struct slice payload, struct job *job);
/* "stream", "array" or "module" for an intact payload of a type that we lack; otherwise NULL. */
const char *rdb_payload_foreign_type(struct slice payload);
/* About the most work that restoring any payload with this start and size takes, in job_spend's units. */
uint64_t rdb_restore_work(struct slice payload);
/* Reads an intact payload. A foreign type or an empty collection counts as damage, and one whose strings
 * expand past `limit` gives STATUS_TOO_BIG. `contents` is the caller's only on success. `elements` is the
 * caller's to free in any case; it gets the list (types/element_list.h) that a value other than a string was
 * made of. */
MUST_USE enum status rdb_restore(struct slice payload, uint64_t limit, struct value_space *space,
                                 struct rdb_value *contents, struct buffer *elements, struct job *job);
