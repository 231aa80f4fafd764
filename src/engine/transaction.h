/* One command, MULTI block or script, as the engine sees it: its moment in time, its log record,
 * and the log position that must be durable before anyone hears its reply.
 *
 * Changes apply at once and are never undone, so everything that can fail comes first. A
 * transaction is reused: begin, read and change, commit, begin again. */
#pragma once

#include "base/arena.h"
#include "base/status.h"
#include "engine/keyspace/key_table.h"
#include "types/value.h"

struct engine;

enum {
    DATABASE_COUNT = 16,
    NO_DEADLINE = 0
};

struct transaction {
    struct engine *engine;
    struct value_space *space;
    unsigned database;  /* what keys refer to; may be set at any time */
    int64_t now_ms;     /* fixed at the beginning: deadlines up to and including it have passed */
    struct job *job;    /* set by whoever runs it as a job, else NULL */
    bool roams;         /* it may use keys that nobody checked for locks. Set it before the first read */
    bool is_last_write; /* no later command of the transaction changes anything, but for this: */
    int64_t result_deadline_ms; /* that a later one will give to what the command at hand stores */
    /* The command at hand logs no operation on what it reads, so what has expired may be masked from it
     * while the log has no room for the removal. */
    bool logs_no_reads;
    struct arena arena;  /* scratch memory until the commit */
    uint64_t keys_found; /* by transaction_find and transaction_read; may be zeroed at any time */
    uint64_t keys_missed;
    struct transaction_state *internal;
};

struct transaction *transaction_create(struct engine *engine);
void transaction_destroy(struct transaction *transaction);

void transaction_begin(struct transaction *transaction, unsigned database, int64_t now_ms);

/* Logs the changes, if any, as one record, hands over its events and lets go of its locks. Returns the LSN
 * that must be durable before the reply is sent: that of the newest write that it made or saw. */
uint64_t transaction_commit(struct transaction *transaction);

/* Between the commands of a MULTI block or a script: gives back the arena, and with it all that was read. */
void transaction_next_command(struct transaction *transaction);

/* Whether it has changed anything so far, apart from removing what had expired. */
bool transaction_has_written(const struct transaction *transaction);

/* Makes sure that `size` more bytes of changes will fit in the log, or returns STATUS_NO_SPACE
 * (STATUS_TOO_BIG past the limit of one record). Those that only remove data may use the disk's
 * reserve. Admission reserves for what a request's own arguments can cause; a command that logs
 * stored bytes (the members that SPOP took) reserves for those before it changes anything. */
MUST_USE enum status transaction_reserve(struct transaction *transaction, size_t size, bool only_removes);

/* For a command that adds far more to the data than it logs: whether a snapshot would still fit on the disk.
 */
bool transaction_has_room(struct transaction *transaction, uint64_t size);

/* A reservation is generous, so a script gives back what each of its commands has not used. */
struct reservation_mark {
    uint64_t reserved;
    size_t record_size;
};

struct reservation_mark transaction_mark_reservation(const struct transaction *transaction);
void transaction_release_unused(struct transaction *transaction, struct reservation_mark since);

/* Reading. A transaction never sees an expired key or member.
 *
 * A value that is read is borrowed. Without a job it lasts until the transaction's next change or
 * its commit; reading other keys leaves it valid. In a job it also lasts across job_spend: a key that the job
 * only reads is frozen, and one that it writes is locked. */

struct key_info {
    struct value value;
    int64_t deadline_ms; /* or NO_DEADLINE */
    bool has_member_deadlines;
};

/* False if the key is missing. */
MUST_USE bool transaction_find(struct transaction *transaction, struct slice key, struct key_info *info);

/* What can be told of a key without reading its value. A missing one has no type. */
struct key_outline {
    enum value_type type;
    int64_t deadline_ms;
};

struct key_outline transaction_outline(struct transaction *transaction, struct slice key);

static inline bool transaction_has_key(struct transaction *transaction, struct slice key)
{
    return transaction_outline(transaction, key).type != VALUE_NONE;
}

/* STATUS_OK, STATUS_WRONG_TYPE, or STATUS_NOT_FOUND with `value` an empty one of that type. */
MUST_USE enum status transaction_read(struct transaction *transaction, struct slice key, enum value_type type,
                                      struct value *value);

/* Starts loading what looking up at most VALUE_PREFETCH_BATCH keys will touch. */
void transaction_prefetch(struct transaction *transaction, const struct slice *keys, size_t count);

/* The visitor must neither change anything nor call job_spend; the key lasts for the call. */
typedef void key_visitor(void *context, struct slice key, const struct key_info *info);

/* The keys that a scan is after. All zeros is every key. */
struct key_filter {
    struct slice prefix;  /* some keys that lack it are visited too */
    enum value_type type; /* or VALUE_NONE for any */
};

/* Passes about `count` keys from `cursor` (0 to start) and returns the next cursor, 0 at the end.
 * Only the type and the deadline of a key may be looked at. A tool, under which nothing changes, may also
 * take the value through value_readable. */
uint64_t transaction_scan(struct transaction *transaction, uint64_t cursor, size_t count,
                          struct key_filter filter, key_visitor *visit, void *context);
/* False if the database is empty. The key lasts until the commit. */
MUST_USE bool transaction_random_key(struct transaction *transaction, struct slice *key);
uint64_t transaction_key_count(struct transaction *transaction);

/* The same for a value that is looked at and left: in a job it lasts only until the next such call. */
MUST_USE enum status transaction_glance(struct transaction *transaction, struct slice key,
                                        enum value_type type, struct value *value);

/* Whether a job other than its own has locked the key. */
bool transaction_meets_lock(const struct transaction *transaction, struct slice key);
/* For a command that will log its outcome, and nothing about the keys that it reads: their writers need not
 * wait for it. */
void transaction_log_no_reads(struct transaction *transaction);
/* For a block whose remaining commands only read. If it is a job, its record goes to the log now, so that the
 * writers of the keys that it reads need wait no longer. */
void transaction_end_writes(struct transaction *transaction);
/* Whether its record is in the log already. Nothing that is left of it may be refused then. */
bool transaction_is_logged(const struct transaction *transaction);
/* What a reply that is made from all that it has read so far must wait for. */
uint64_t transaction_awaited_lsn(const struct transaction *transaction);

struct hashed_key transaction_hash_key(const struct transaction *transaction, unsigned database,
                                       struct slice key);

enum access {
    ACCESS_READ,
    ACCESS_WRITE,
};

/* A NULL key stands for all of the database. */
typedef void access_visitor(void *context, unsigned database, const struct slice *key, enum access access);
