/* A value of any type, in either of its two forms.
 *
 * A small value is flat: one run of bytes with no pointers, which the keyspace stores beside its
 * key. A large one is an object that owns pages. Only the value's own type knows what the bytes
 * mean, and it moves the value from one form to the other as it changes. Flat bytes have no
 * alignment.
 *
 * A `struct value` is a handle. One that the engine lends out borrows its flat bytes and its object.
 * One made by value_empty owns both, until it is installed under a key or destroyed. */
#pragma once

#include "base/buffer.h"
#include "base/threads/job.h"
#include "base/work.h"
#include "structures/text/packing.h"
#include "types/value_space.h"

/* Stored on disk. */
enum value_type {
    VALUE_NONE = 0,
    VALUE_STRING = 1,
    VALUE_LIST = 2,
    VALUE_SET = 3,
    VALUE_ZSET = 4,
    VALUE_HASH = 5,
    VALUE_TYPE_LIMIT,
};

enum {
    VALUE_ENCODING_LIMIT = 4,
    VALUE_PREFETCH_BATCH = 32
};

/* The first member of every paged value, which is what is registered with the heap. */
struct object {
    uint32_t id;
};

struct value {
    struct value_space *space;
    uint8_t type;          /* enum value_type */
    uint8_t encoding;      /* the type's own number, stored on disk; 0 with no bytes is its empty value */
    struct object *object; /* NULL when flat */
    struct slice flat;
    struct buffer storage; /* holds the flat bytes once they were changed */
};

/* Makes another handle, without storage. It goes field by field, because a wide load would have to wait for
 * the narrow stores that have just made the value. */
static inline void value_borrow(struct value *handle, const struct value *value)
{
    handle->space = value->space;
    handle->type = value->type;
    handle->encoding = value->encoding;
    handle->object = value->object;
    handle->flat.data = value->flat.data;
    handle->flat.size = value->flat.size;
    handle->storage = (struct buffer){0};
}

struct element {
    struct slice bytes; /* a list's element, a member, a field, or the next piece of a string */
    struct slice value; /* of a field */
    double score;       /* of a sorted set's member; never NaN */
};

/* The element lasts for the call. The visitor may pause the job, but not change the value. */
typedef void element_visitor(void *context, const struct element *element);

/* What an element has beside its bytes. */
enum element_payload {
    PAYLOAD_NONE,
    PAYLOAD_VALUE,
    PAYLOAD_SCORE,
};

/* A visit of elements under way. */
struct element_walk {
    element_visitor *visit;
    void *context;
    struct job *job;
    uint64_t skipped; /* elements before the first to visit */
    uint64_t left;
};

static inline void element_walk_deliver(struct element_walk *walk, struct element element)
{
    enum {
        VISIT_WORK = 4
    };
    walk->visit(walk->context, &element);
    walk->left--;
    job_spend(walk->job, VISIT_WORK * (1 + work_of_bytes(element.bytes.size + element.value.size)));
}

struct key_holder;

/* The bytes of a flat value or an object's pages, seen by the engine. */
struct value_class {
    const char *name; /* as TYPE answers */
    /* Members, elements or fields; for a string, bytes. */
    uint64_t (*count)(const struct value *value);
    const char *(*encoding_name)(const struct value *value);
    /* Whether flat bytes from disk are safe to use in that encoding. Runs on any thread. */
    bool (*flat_valid)(uint8_t encoding, struct slice flat);
    /* Checks every invariant of either form. Returns what is broken, or NULL. */
    const char *(*check)(const struct value *value);

    const struct compact_class *compact; /* optional; see types/compact.h */

    /* These serve types/elements.h. Only collections have the last two. */
    enum element_payload payload;
    void (*walk)(const struct value *value, struct element_walk *walk);
    bool (*add)(struct value *value, const struct element *element, struct job *job);
    /* Optional. Does the work of `add` for all `count` elements of a list (types/element_list.h) at once. */
    bool (*fill)(struct value *empty, struct slice list, size_t count, struct job *job);
    /* Optional. `fill` is given no list for which this is false. */
    bool (*is_worth_filling)(struct slice list, size_t count);
    /* By its bytes. Fills the payload, which may lie in `room`. */
    bool (*find)(const struct value *value, struct element *element, struct text_room *room);
    bool (*remove)(struct value *value, struct slice member);

    /* The rest are called for objects only. */
    struct object *(*copy)(const struct value *value, struct job *job);
    /* A version whose header is a copy of the object. */
    struct version *(*freeze)(const struct value *value);
    /* Optional. Registers `holder` for the text keys of the value's frozen twin. */
    void (*hold_frozen)(const struct value *value, const struct value *frozen, struct key_holder *holder);
    /* Frees what the object holds, but not the object or its id. */
    void (*destroy)(struct value *value, struct job *job);
    /* Claims `id` and its pages. NULL if they, or the encoding, are wrong. */
    struct object *(*adopt)(struct value_space *space, uint8_t encoding, uint32_t id);
    /* Bytes of memory, in time that grows with the pages at most. */
    size_t (*footprint)(const struct value *value);
    /* The same from a sample of the pages, in a few microseconds. */
    size_t (*rough_footprint)(const struct value *value);
    /* Optional. Its share of what the space keeps for all values, in a microsecond. For the data thread. */
    size_t (*shared_footprint)(const struct value *value);
    /* Optional. Starts loading what looking up each member in its object will touch, overlapping the
     * misses. There are at most VALUE_PREFETCH_BATCH. */
    void (*prefetch)(const struct value_space *space, const struct object *const *objects,
                     const struct slice *members, size_t count);
};

extern const struct value_class string_class;
extern const struct value_class list_class;
extern const struct value_class set_class;
extern const struct value_class zset_class;
extern const struct value_class hash_class;

const struct value_class *value_class_of(enum value_type type);

static inline struct value value_empty(struct value_space *space, enum value_type type)
{
    return (struct value){.space = space, .type = (uint8_t)type};
}

uint64_t value_count(const struct value *value);
size_t value_footprint(const struct value *value);
size_t value_rough_footprint(const struct value *value);
/* Neither of those counts this. */
size_t value_shared_footprint(const struct value *value);
/* For a set, sorted set or hash: starts loading what looking up the members will touch. */
void value_prefetch(const struct value *value, const struct slice *members, size_t count);
struct value value_copy(const struct value *value, struct job *job);
/* Frees what an owning handle holds, and leaves it empty. */
void value_destroy(struct value *value, struct job *job);

/* The page_validator for a heap of values. */
bool value_page_valid(const struct page *page);

/* For the types' own use. */

/* `size` bytes that begin with a registered `struct object`. The rest are zero. */
void *object_create(struct heap *heap, size_t size);
/* For a class's `freeze`: `header` is the value's object, or stands for it. */
struct version *object_freeze(const struct value *value, const void *header, size_t size);
/* For a class's `adopt`: a copy of the object `empty` that has claimed its id and its pages, or NULL. If
 * `adopt_pages` fails, it leaves nothing in the object to free. */
struct object *object_adopt(struct heap *heap, const void *empty, size_t size,
                            bool (*adopt_pages)(struct heap *heap, struct object *object));
/* Once its pages are gone. */
void object_free(struct heap *heap, struct object *object);

/* Replaces `removed` flat bytes at `offset` with `added` bytes for the caller to fill, and returns
 * the start of all the flat bytes, now writable. Earlier pointers into them are stale. */
uint8_t *value_splice(struct value *value, size_t offset, size_t removed, size_t added);
/* Makes the value flat with a copy of `flat`, which may lie in the value's own bytes or its object.
 * An object that it had is the caller's to destroy. */
void value_set_flat(struct value *value, uint8_t encoding, struct slice flat);
/* Makes the value that object, and drops its flat bytes. */
void value_set_object(struct value *value, uint8_t encoding, struct object *object);
