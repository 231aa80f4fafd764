/* One run of a command's handler: its arguments, and what it may ask of whoever runs it.
 *
 * A handler checks its arguments, reads or asks the engine for a change, and writes exactly one
 * reply. Helpers that return false have already replied with Redis's error, so the handler returns. */
#pragma once

#include "commands/command.h"
#include "commands/reply.h"
#include "engine/scheduler/work.h"
#include "engine/transaction.h"

enum {
    REPEATED_SAMPLE_LIMIT = 1 << 24
};

/* What a blocked command waits for. */
struct wait {
    const struct slice *keys; /* a run of the call's own arguments */
    size_t key_count;
    enum value_type type; /* only a key of this type wakes it */
    int64_t timeout_ms;   /* 0: for ever. Counted from the first time that it blocked */
    int64_t retry_at_ms;  /* if not 0, it is also run again when the wall clock gets there */
};

enum call_outcome {
    CALL_REPLIED,
    CALL_WANTS_JOB,
    CALL_BLOCKED,
};

#define OUT_OF_MEMORY "OOM command not allowed: it needs more memory than is left."

/* So little is for the margin, and needs no asking. */
#define SMALL_GROWTH (64 * KIB)

/* Bytes of memory. */
struct growth {
    uint64_t kept;  /* as data, when the command has ended */
    uint64_t total; /* at one time, with scratch and the log record but not the reply */
};

struct call {
    const struct command *command;
    const struct slice *args; /* after the name; they last as long as the call */
    size_t count;
    struct transaction *transaction;
    struct reply *reply;
    struct job *job;        /* the transaction's: NULL unless this run is a job */
    struct client *client;  /* for the server's own commands */
    bool is_nested;         /* in a MULTI block or a script */
    bool may_become_job;    /* false in a job and a script */
    bool may_block;         /* false in a MULTI block and a script, and once the timeout has passed */
    bool ignores_maxmemory; /* in a script whose flags were judged at its start */
    /* Not 0 while an append-only file is replayed. Nothing may expire then, so the transaction's moment is
     * 0, and relative times count from this one. */
    int64_t replayed_at_ms;
    struct growth (*memory_left)(const struct call *call); /* NULL: there is no limit */
    uint64_t promised_memory; /* of what was granted, the part that is not yet taken */
    uint64_t scratch;         /* what was last asked for besides the data */
    uint64_t estimated_work;  /* the most that call_note_work was told */
    enum call_outcome outcome;
    struct wait wait;
};

/* For work that may be more than call_defer is told. A command that tells of little work is not timed on its
 * own, so SLOWLOG would blame the next. */
static inline void call_note_work(struct call *call, uint64_t work)
{
    call->estimated_work = MAX(call->estimated_work, work);
}

/* Call with an estimate of the work, before changing or replying anything. If it returns true, the
 * handler returns, and is run again from the top as a job. */
MUST_USE static inline bool call_defer(struct call *call, uint64_t work)
{
    call_note_work(call, work);
    if (work < HEAVY_WORK || !call->may_become_job)
        return false;
    call->outcome = CALL_WANTS_JOB;
    return true;
}

/* For a command that may need far more memory than its arguments take: call with an estimate of what it
 * adds to the data and what it needs besides, after call_defer and before any change or reply. */
MUST_USE bool call_afford(struct call *call, uint64_t kept, uint64_t scratch);
/* The same with no reply, for a rough estimate that a costlier one can follow. */
MUST_USE bool call_can_afford(struct call *call, uint64_t kept, uint64_t scratch);
/* The same for memory alone, and not for the disk. */
MUST_USE bool call_has_memory(struct call *call, uint64_t kept, uint64_t scratch);
struct growth call_memory_left(const struct call *call);

/* Call when there is nothing to take. If it returns true, the handler returns without a reply, and is
 * run again from the top when its turn comes. If false, it replies as it does for a timeout. */
MUST_USE static inline bool call_block(struct call *call, struct wait wait)
{
    if (!call->may_block)
        return false;
    call->outcome = CALL_BLOCKED;
    call->wait = wait;
    return true;
}

/* For a command that removes or replaces what it returns: call between the whole reply and the change. If
 * it returns false the reply will reach nobody, and the handler changes nothing. */
MUST_USE bool call_hand_over(struct call *call);

/* True for STATUS_OK and STATUS_NOT_FOUND; any other gets its error, such as WRONGTYPE. */
MUST_USE bool call_check(struct call *call, enum status status);

/* Reads a key of one type; a missing one is an empty value. */
MUST_USE static inline bool call_read(struct call *call, struct slice key, enum value_type type,
                                      struct value *value)
{
    enum status status = transaction_read(call->transaction, key, type, value);
    return status == STATUS_OK || call_check(call, status);
}

/* These reply with an error and return false, so that a parser can end with one statement. The
 * message comes without "ERR ". */
PRINTF_LIKE(2) bool call_refuse(struct call *call, const char *format, ...);
/* The arguments of a "%.*s" that quotes the start of a client's word in an error. */
#define SHOWN_WORD(word) (int)MIN((word).size, 128), (const char *)(word).data
bool call_syntax_error(struct call *call);
bool call_arity_error(struct call *call);

/* "value is not an integer or out of range" */
MUST_USE bool call_integer(struct call *call, struct slice text, int64_t *value);
/* `message` (without "ERR ") answers both a non-integer and one out of range; NULL gives Redis's
 * usual text for each. */
MUST_USE bool call_integer_between(struct call *call, struct slice text, int64_t least, int64_t most,
                                   const char *message, int64_t *value);
/* A count that may be zero: "value is out of range, must be positive". */
MUST_USE bool call_count(struct call *call, struct slice text, int64_t *value);
/* "value is not a valid float" */
MUST_USE bool call_double(struct call *call, struct slice text, double *value);
/* The seconds, with a fraction, of a blocking command. */
MUST_USE bool call_timeout(struct call *call, struct slice text, int64_t *timeout_ms);
/* The count of SRANDMEMBER and its kin. A negative one, which asks for repeats, has a limit. */
MUST_USE bool call_sample_count(struct call *call, struct slice text, int64_t *count);
