/* The engine's and a transaction's own fields, and the calls between the engine's files. */
#pragma once

#include "engine/engine.h"
#include "engine/expiry/expiry.h"
#include "engine/expiry/sweep.h"
#include "engine/keyspace/database.h"
#include "engine/keyspace/root.h"
#include "engine/persistence/disk_budget.h"
#include "engine/persistence/snapshots.h"
#include "engine/scheduler/garbage.h"
#include "engine/scheduler/key_locks.h"
#include "engine/scheduler/reclaim.h"
#include "engine/scheduler/scheduler_state.h"

enum {
    RECENT_SLOTS = 1 << 14,
    REMEMBERED_KEY_SIZE = 48
};

/* What a reader must wait for. Keys share slots, which at worst makes a reader wait for nothing. */
struct recent_writes {
    uint64_t keys[RECENT_SLOTS];        /* the last LSN that changed a key of the slot */
    uint64_t any_key[DATABASE_COUNT];   /* ... any key of the database */
    uint64_t every_key[DATABASE_COUNT]; /* ... all its keys at once */
};

/* The last key that was sought. A pipeline often names one key over and over, and a command that
 * reads a key before it changes it names it twice. */
struct last_seek {
    const struct database *database; /* NULL once any table of keys has changed */
    size_t key_size;
    uint8_t key[REMEMBERED_KEY_SIZE];
    struct hashtable_place place;
};

/* A replica's records that are logged and not yet applied. */
struct arrivals {
    struct received *first;
    struct received *last;
    size_t size;
    struct work work;   /* its job applies one after another */
    bool is_applying;   /* the first */
    enum status status; /* of the last that was applied */
    struct error error;
};

struct engine {
    struct value_space space;
    struct database *databases[DATABASE_COUNT];
    struct last_seek last_seek;
    bool has_member_deadlines; /* may stay set after the last is gone */
    int64_t member_due_ms;     /* no member's deadline is earlier */
    bool following;            /* a replica: only replayed records change anything */
    bool paused;               /* only admitted writes log anything */
    bool replayed_erased;      /* so a key that the rest of the log removes may be missing already */

    struct store *store; /* NULL while loading, and in a tool */
    uint64_t last_lsn;
    uint64_t durable_lsn; /* and confirmed */
    uint64_t confirmed_lsn;
    uint64_t final_expiries; /* the records at the end of the log that only remove what has expired */
    struct arrivals arrivals;
    struct recent_writes recent;

    const struct clock *clock;
    struct engine_settings settings;
    struct engine_listener listener;
    struct transaction *replayer;
    struct root loaded_root;
    struct format1_reader *old_snapshot; /* in its place, while one of format 1 is being loaded */
    bool was_converted;                  /* the snapshot that was loaded is such a one */
    uint64_t loaded_log_size;            /* of the records that were replayed at the start */
    uint64_t lacked_room;                /* conversion.h */
    void (*progress)(void *context, const char *stage, uint64_t done, uint64_t total);
    void *progress_context;
    struct engine_host host;
    struct scheduler scheduler;
    struct key_locks locks;
    struct linked_list database_readers; /* frozen.h */
    size_t frozen_size;
    int64_t served_ns; /* in the last turn */
    struct expiry expiry;
    struct sweep sweep;
    struct garbage garbage;
    struct reclaim reclaim;
    struct snapshots snapshots;
    struct disk_budget budget;
};

enum transaction_role {
    ROLE_COMMAND,
    ROLE_REPLAY, /* logs nothing, and sees nothing as expired */
    ROLE_EXPIRY, /* removes what has expired, so it too sees all of it */
};

struct transaction_state {
    enum transaction_role role;
    bool logs;
    bool written;
    bool was_admitted;
    bool changing;     /* it has opened an edit since it began */
    bool keeps_masked; /* the change that it replays needs no masked members put back */
    uint64_t awaited_lsn;
    uint64_t reserved;
    uint64_t growth; /* what transaction_has_room has granted */
    uint64_t replay_cost;
    uint64_t allocated_before; /* the heap's count when it began */

    struct buffer record;
    size_t fields_start; /* of the change that is being written, or 0 */
    size_t change_start;
    struct buffer events;
    struct buffer scratch; /* lent to the open edit's value */

    /* Of a job. */
    struct work *work;
    struct frozen_keys *frozen; /* or NULL */
    bool is_freezing;
    uint64_t placed_lsn; /* its record went to the log ahead of its last change */
};

static inline struct database *transaction_database(const struct transaction *transaction)
{
    return transaction->engine->databases[transaction->database];
}

static inline struct hashed_key engine_hash_key(const struct engine *engine, unsigned database,
                                                struct slice key)
{
    return (struct hashed_key){database, key, hashtable_hash(engine->space.heap, key)};
}

/* The reply will wait until that LSN is durable. */
static inline void transaction_await(struct transaction *transaction, uint64_t lsn)
{
    transaction->internal->awaited_lsn = MAX(transaction->internal->awaited_lsn, lsn);
}

static inline uint16_t recent_slot(unsigned database, uint32_t hash)
{
    return (uint16_t)((hash + database) % RECENT_SLOTS);
}

/* engine.c */

void engine_note_durable_lsn(struct engine *engine);
/* To the number in its settings, or to that of the cores. */
void engine_resize_workers(struct engine *engine);
struct store_settings engine_store_settings(const struct engine_settings *settings);

/* loading.c */

/* Makes a heap and empty databases. */
void engine_create_data(struct engine *engine, struct hash_key hash_key);
/* Frees the databases and the heap. */
void engine_drop_data(struct engine *engine);

/* replication.c */

/* Runs every job to its end, and applies all that has arrived. */
MUST_USE enum status arrivals_finish(struct engine *engine, struct error *error);
void arrivals_discard(struct engine *engine);
bool arrivals_can_go_on(const struct engine *engine);

/* seek.c */

/* The key's place in the table of keys, whether it has expired or not. Valid until the next seek. */
struct hashtable_place *engine_seek(struct engine *engine, unsigned database, struct slice key);

/* Call after changing a table of keys. */
static inline void engine_forget_seek(struct engine *engine)
{
    engine->last_seek.database = NULL;
}

/* Finds the key as it is stored. Its flat bytes may lie in the table, until any key changes. */
bool transaction_find_in_place(struct transaction *transaction, struct slice key, struct entry *entry);
/* The same, with its flat bytes out of the table's way. */
bool transaction_find_stored(struct transaction *transaction, struct slice key, struct entry *entry);

/* lookup.c */

/* Takes a view of the key as the transaction must see it. If `logs_reads`, what has expired is first removed
 * in the log too. */
void transaction_freeze(struct transaction *transaction, struct slice key, bool logs_reads);

/* transaction.c */

/* Notes a change, for those who wait for it. */
void transaction_add_event(struct transaction *transaction, const struct event *event);
/* Logs the record now, and no more after it. The change that it ends with is still to be made. */
void transaction_place(struct transaction *transaction);

/* Commits without logging: the record is in the log at `lsn`, or else `lsn` is 0. */
uint64_t transaction_settle(struct transaction *transaction, uint64_t lsn);

/* Start and end a change in the record; its fields go between. */
void transaction_open_change(struct transaction *transaction, uint8_t op, struct slice key);
void transaction_close_change(struct transaction *transaction);

/* edit.c */

struct edit;

/* Opens an edit on the entry that was found, or on a missing key if that is NULL. */
MUST_USE enum status edit_open_found(struct edit *edit, struct transaction *transaction, struct slice key,
                                     const struct entry *entry, enum value_type type, uint8_t op);
/* The companion of the edit's key, to change. It is stored when the edit closes. */
struct value *edit_member_deadlines(struct edit *edit);

/* member_deadlines.c */

/* Whether those of a database that was loaded are moments, in order, and can be found by member. Expiry
 * would spin on anything else. */
bool member_deadlines_valid(struct database *database);
