/* Changes as they stand in the log. A record is a run of them, each
 *
 *     op (1 byte), database (1), key (varint size, bytes), size of the fields (4), fields
 *
 * and each op's row below says which fields it has. */
#pragma once

#include "base/bytes.h"
#include "engine/transaction.h"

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

static inline bool change_has_more(const struct change *change)
{
    return change->fields.rest.size > 0;
}

/* Each takes the next field. */
struct slice change_bytes(struct change *change);
int64_t change_integer(struct change *change);
double change_double(struct change *change);

/* Takes all remaining fields, which are bytes or keys, into an array in the transaction's arena. */
struct slice *change_all_bytes(struct transaction *transaction, struct change *change, size_t *count);
