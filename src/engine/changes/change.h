/* Changes as they stand in the log. A record is a run of them, each
 *
 *     op (1 byte), database (varint), key (varint size, bytes), size of the fields (4), fields
 *
 * and each op's row in op_table.c says which fields it has. A run of zeros stands for changes that were
 * erased. */
#pragma once

#include "base/bytes.h"
#include "engine/changes/op.h"
#include "engine/transaction.h"

struct change {
    const struct change_kind *kind;
    uint8_t op;
    uint8_t database;
    struct slice key;
    struct reader fields; /* known to match the kind's row */
    struct slice bytes;   /* all of it: a record of this change alone */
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

/* Which members of its key a change needs in their places. The others may stay masked while it is replayed.
 */
enum member_use {
    MEMBERS_ALL,
    MEMBERS_NAMED,   /* its `b` fields, but for the values that it stores */
    MEMBERS_REMOVED, /* it removes its `b` fields and their deadlines, whether they are there or not */
    MEMBERS_NONE,
};

/* For a change whose fields are a database and a key there, its *source*: what becomes of that key. */
enum source_use {
    SOURCE_NONE,
    SOURCE_COPIED,
    SOURCE_MOVED,
};

/* Makes the change again, through the call that first made it. The values of the fields are not trusted: one
 * that does not fit the data gives a status other than STATUS_OK. */
typedef enum status change_replay(struct transaction *transaction, struct change *change);

/* A field is one letter:
 *     b  bytes (varint size, bytes)      k  the name of another key, stored like bytes
 *     i  a signed integer (zigzag varint)    t  a moment in Unix milliseconds, stored like an integer
 *     d  a double (8 bytes), never NaN */
struct change_kind {
    const char *name;     /* as the inspector shows it, such as "sadd" */
    const char *head;     /* the fields that come once */
    const char *repeated; /* then these, any number of times; "" for none */
    bool keyless;         /* it concerns whole databases, and its key is empty */
    bool may_be_heavy;    /* however few its bytes are */
    enum value_type type; /* of the key that it edits, if it is for one type only */
    enum source_use source;
    enum value_use values;
    enum key_use key_use;
    enum member_use members;
    change_replay *replay;
};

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

/* A walk over the fields of a change of any op. */

struct field {
    char letter;
    struct slice bytes;
    int64_t integer;
    double score;
};

struct fields {
    struct change rest;
    const char *letters; /* that are left of the head, or of this repetition */
};

static inline struct fields fields_of(const struct change *change)
{
    return (struct fields){*change, change->kind->head};
}

MUST_USE static inline bool fields_next(struct fields *fields, struct field *field)
{
    if (!change_has_more(&fields->rest))
        return false;
    if (!*fields->letters)
        fields->letters = fields->rest.kind->repeated;
    if (!*fields->letters)
        return false;
    struct reader *reader = &fields->rest.fields;
    *field = (struct field){.letter = *fields->letters++};
    if (field->letter == 'b' || field->letter == 'k')
        field->bytes = read_sized(reader);
    else if (field->letter == 'd')
        field->score = read_double(reader);
    else
        field->integer = zigzag_decode(read_varint(reader));
    return true;
}

/* For a rename or a copy, which are logged under their target: the key that they take. */
MUST_USE bool change_source(const struct change *change, unsigned *database, struct slice *key);

/* For a change without a key: bit n is set if it concerns database n. */
uint32_t change_databases(const struct change *change);

/* Visits all that making the change touches. */
void change_visit_keys(const struct change *change, access_visitor *visit, void *context);
