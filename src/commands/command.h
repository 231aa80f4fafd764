/* The command table. A command is one row and one handler; the row also feeds COMMAND, the arity
 * check, the scheduler, prefetching and the reference. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

struct call;
struct client;

/* Arity counts the arguments after the name, or after the subcommand's name. */
#define EXACTLY(count)                                                                                       \
    {                                                                                                        \
        (count), false                                                                                       \
    }
#define AT_LEAST(count)                                                                                      \
    {                                                                                                        \
        (count), true                                                                                        \
    }

enum command_flag {
    WRITES = 1 << 0,
    ONLY_REMOVES = 1 << 1,     /* with WRITES: allowed past maxmemory and on a full disk */
    BLOCKS = 1 << 2,           /* may call call_block */
    FAST = 1 << 3,             /* constant or logarithmic time, as COMMAND reports it */
    MEMBER_FOLLOWS = 1 << 4,   /* the argument after the key is a member or field: worth prefetching */
    MEMBER_LAST = 1 << 5,      /* the last argument is */
    READS_DATABASE = 1 << 6,   /* it may read any key of the database */
    WRITES_DATABASES = 1 << 7, /* it may write any key of any database */
    STORES_FIRST = 1 << 8,     /* with WRITES: only the first key is written, the others are read */
    NO_SCRIPT = 1 << 9,
    NO_MULTI = 1 << 10,
    ADMIN = 1 << 11,
    SCORE_FOLLOWS = 1 << 12, /* the argument after the key is often a score: worth prefetching */
    /* With ONLY_REMOVES: allowed even once a full disk's reserve is spent. It logs a few bytes for each
     * database that it empties, which cannot happen twice. */
    EMPTIES = 1 << 14,
    READS_FIRST = 1 << 13, /* with WRITES: the first key is only read, and the others are written */
    DELETES = 1 << 15,     /* afterwards none of its keys exists */
    SELECTS = 1 << 16,     /* its argument is the database of the commands after it */
    RUNS_SCRIPT = 1 << 17,
    MAY_WRITE = 1 << 18, /* a script that is not read-only */
    /* The server's own flags start here. */
    COMMAND_FLAG_SERVER = 1 << 19,
};

/* Where the keys are among the arguments, counted from 0. First come the keys from `first` to `last`
 * (negative: from the end) at every `step`th, unless that is 0. Then, if `counted` is set, the
 * argument at `count_at` says how many keys follow it, each before a value if `paired` is set. `find`
 * is for a key behind an option, and returns the index of one more key, which is written, or -1. */
struct key_spec {
    int8_t first, last, step;
    bool counted, paired;
    int8_t count_at;
    ptrdiff_t (*find)(const struct slice *args, size_t count);
};

#define ONE_KEY                                                                                              \
    {                                                                                                        \
        .step = 1                                                                                            \
    }
#define TWO_KEYS                                                                                             \
    {                                                                                                        \
        .last = 1, .step = 1                                                                                 \
    }
#define ALL_KEYS                                                                                             \
    {                                                                                                        \
        .last = -1, .step = 1                                                                                \
    }
#define KEY_RANGE(from, to, every)                                                                           \
    {                                                                                                        \
        .first = (from), .last = (to), .step = (every)                                                       \
    }
#define COUNTED_KEYS(at)                                                                                     \
    {                                                                                                        \
        .counted = true, .count_at = (at)                                                                    \
    }
#define DESTINATION_AND_COUNTED_KEYS                                                                         \
    {                                                                                                        \
        .step = 1, .counted = true, .count_at = 1                                                            \
    }

/* How a time is given or shown. */
enum deadline_form {
    IN_SECONDS,
    IN_MILLISECONDS,
    AT_SECOND,
    AT_MILLISECOND,
};

struct command {
    const char *name; /* lower case; NULL ends a table */
    /* The arguments as the reference and redis-cli's hints show them: "key [NX|XX] score member
     * [score member ...]". Upper case is a literal word. */
    const char *usage;
    const char *summary; /* one sentence */
    struct {
        uint8_t count;
        bool or_more;
    } arity;
    unsigned flags;
    struct key_spec keys;
    void (*run)(struct call *call);
    /* For a handler that serves several rows. */
    uint8_t value_type; /* enum value_type */
    enum deadline_form deadline_form;
    const struct command *subcommands;
    /* Optional, with WRITES_DATABASES: the one database besides its own in which it writes, and only its last
     * key. -1 if the arguments name none. */
    int (*target_database)(const struct slice *args, size_t count);
    /* Optional. Whether these arguments leave READS_DATABASE unused. */
    bool (*stays_within_keys)(const struct slice *args, size_t count);
    /* Optional, for a command that does no more than give its one key a deadline. Returns that which it would
     * give a key that has none, or else NO_DEADLINE. */
    int64_t (*foresee_deadline)(struct call *call);
    /* Optional, with MAY_WRITE. Whether the script that the first argument gives has declared that it writes
     * nothing. */
    bool (*declares_no_writes)(struct client *client, struct slice script);
    /* Optional. Whether the argument at `index` may be a password, going by those before it. */
    bool (*is_secret)(const struct slice *args, size_t index);
};

struct command_family {
    const char *group; /* as COMMAND DOCS names it: "set", "sorted-set", "generic" */
    const struct command *commands;
};

extern const struct command_family set_commands, set_algebra_commands, set_query_commands, set_facet_commands;
extern const struct command_family zset_query_commands;
extern const struct command_family zset_commands, zset_range_commands, zset_pop_commands, zset_move_commands,
    zset_algebra_commands;
extern const struct command_family string_commands, bitmap_commands, hyperloglog_commands;
extern const struct command_family list_commands, list_pop_commands, hash_commands;
extern const struct command_family key_commands, expiry_commands, sort_commands, dump_commands;
extern const struct command_family set_deadline_commands, zset_deadline_commands, hash_deadline_commands;
