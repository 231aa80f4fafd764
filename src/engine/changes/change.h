/* Changes as they stand in the log. A record is a run of them, each
 *
 *     op (1 byte), database (1), key (varint size, bytes), size of the fields (4), fields
 *
 * and each op's row below says which fields it has. A run of zeros stands for changes that were erased. */
#pragma once

#include "base/bytes.h"
#include "engine/transaction.h"

struct log_record;
struct source;

/* Each family numbers its ops from its own base. The numbers are stored on disk. */
enum {
    CHANGE_BASE_KEY = 0x00,
    CHANGE_BASE_STRING = 0x20,
    CHANGE_BASE_LIST = 0x40,
    CHANGE_BASE_SET = 0x60,
    CHANGE_BASE_ZSET = 0x80,
    CHANGE_BASE_HASH = 0xa0,
    CHANGE_BASE_MEMBER_DEADLINE = 0xc0,
    CHANGE_BASE_VALUE = 0xe0,
    CHANGE_FAMILY_SIZE = 0x20,
};

struct change {
    const struct change_kind *kind;
    uint8_t op;
    uint8_t database;
    struct slice key;
    struct reader fields; /* known to match the kind's row */
};

/* What a change does with *values*: whole strings, the elements of lists and the values of hash fields. */
enum value_use {
    VALUES_EXAMINED, /* its outcome may depend on their bytes */
    VALUES_UNSEEN,   /* at most it moves, copies or removes them */
    VALUES_STORED,   /* the same, and the last `b` of its head or of each repetition is one that it stores */
};

/* What a change makes of the earlier changes to its key. */
enum key_use {
    KEY_READ,  /* its outcome may depend on them */
    KEY_BLIND, /* it only removes what it names, or sets the key's deadline */
    KEY_PUT,   /* it only puts in the members, fields or string that it carries */
};

/* A field is one letter:
 *     b  bytes (varint size, bytes)      k  the name of another key, stored like bytes
 *     i  a signed integer (zigzag varint)    t  a moment in Unix milliseconds, stored like an integer
 *     d  a double (8 bytes), never NaN */
struct change_kind {
    const char *name;     /* as the inspector shows it, such as "sadd" */
    const char *head;     /* the fields that come once */
    const char *repeated; /* then these, any number of times; "" for none */
    bool keyless;         /* it concerns whole databases, and its key is empty */
    enum value_use values;
    enum key_use key_use;
    /* Makes the change again, through the call that first made it. The values of the fields are not
     * trusted: one that does not fit the data gives a status other than STATUS_OK. */
    enum status (*replay)(struct transaction *transaction, struct change *change);
};

/* Rows by op minus the base. A row without a name is no op. */
struct change_family {
    struct change_kind kinds[CHANGE_FAMILY_SIZE];
};

extern const struct change_family key_changes;
extern const struct change_family string_changes;
extern const struct change_family list_changes;
extern const struct change_family set_changes;
extern const struct change_family zset_changes;
extern const struct change_family hash_changes;
extern const struct change_family member_deadline_changes;
extern const struct change_family value_changes;

/* NULL if there is no such op. */
const struct change_kind *change_kind_of(uint8_t op);

/* Takes the next change from a record, checking its shape. False if it is malformed. */
MUST_USE bool change_next(struct reader *record, struct change *change);

/* The type that its family of ops is for, or VALUE_NONE. */
enum value_type change_value_type(const struct change *change);

static inline bool change_has_more(const struct change *change)
{
    return change->fields.rest.size > 0;
}

/* Each takes the next field. */
struct slice change_bytes(struct change *change);
int64_t change_integer(struct change *change);
double change_double(struct change *change);
/* Whatever its letter is. Returns the bytes of a `b` or a `k`. */
struct slice change_skip(struct change *change, char letter);

/* Takes all remaining fields, which are bytes or keys, into an array in the transaction's arena. */
struct slice *change_all_bytes(struct transaction *transaction, struct change *change, size_t *count);

/* Where a change lies in the log. */
struct change_place {
    const struct log_record *record;
    struct slice bytes;           /* all of the change, within the record */
    bool history_ranges_segments; /* its record does */
};

typedef enum status stored_change_visitor(void *context, struct change *change, struct change_place place,
                                          struct error *error);

/* Visits the changes after the source's newest generation, until the visitor fails. */
MUST_USE enum status change_visit_log(const struct source *source, stored_change_visitor *visit,
                                      void *context, struct error *error);
