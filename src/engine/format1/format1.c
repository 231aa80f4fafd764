/* The root and the entries of format 1, and the keys that are made of them. */
#include "engine/format1/format1.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/require.h"
#include "engine/changes/edit.h"
#include "engine/engine_internal.h"
#include "engine/format1/old_values_internal.h"
#include "engine/keyspace/member_deadlines.h"
#include "types/elements.h"
#include "types/list/list.h"
#include "types/string/string.h"

#include <math.h>

enum {
    OLD_VERSION = 1,
    OLD_DATABASE_COUNT = 16,
    TAG_TYPE_MASK = 0x07,
    TAG_ENCODING_SHIFT = 3,
    TAG_ENCODING_MASK = 0x03,
    TAG_OBJECT = 0x20,
    TAG_DEADLINE = 0x40,
    TAG_MEMBER_DEADLINE = 0x80,
    FILLER_SIZE = 4096,
};

struct old_database {
    uint32_t keys, member_deadlines, masked; /* the owners of its tables */
};

struct format1_reader {
    struct hash_key hash_key;
    struct old_database databases[OLD_DATABASE_COUNT];
    struct old_pages pages;
    struct transaction *transaction;
};

bool format1_is_root(struct slice root)
{
    return root.size >= sizeof(uint32_t) && load_u32(root.data) == OLD_VERSION;
}

enum status format1_create(struct slice root, struct format1_reader **reader, struct error *error)
{
    struct format1_reader fresh = {.pages.lock = PTHREAD_MUTEX_INITIALIZER};
    struct reader bytes = reader_of(root);
    read_u32(&bytes);
    slice_copy(&fresh.hash_key, read_bytes(&bytes, sizeof fresh.hash_key));
    read_u32(&bytes);
    slice_copy(fresh.databases, read_bytes(&bytes, sizeof fresh.databases));
    if (!reader_finished(&bytes))
        return error_set(error, STATUS_DAMAGED, "the snapshot's root is malformed");
    *reader = memcpy(memory_allocate(sizeof fresh), &fresh, sizeof fresh);
    return STATUS_OK;
}

void format1_destroy(struct format1_reader *reader)
{
    if (reader)
        old_pages_free(&reader->pages);
    memory_free(reader);
}

struct hash_key format1_hash_key(const struct format1_reader *reader)
{
    return reader->hash_key;
}

bool format1_add_chunk(struct format1_reader *reader, uint64_t live_mask, struct slice bytes)
{
    return old_pages_add(&reader->pages, live_mask, bytes);
}

uint64_t format1_size(const struct format1_reader *reader)
{
    return reader->pages.size;
}

/* The earliest deadline of a member is passed over, as the keyspace works it out again. */
static bool decode_entry(const struct slice *stored, struct old_value *value, int64_t *deadline_ms)
{
    if (!stored)
        return false;
    struct reader reader = reader_of(*stored);
    uint8_t tag = read_u8(&reader);
    *deadline_ms = tag & TAG_DEADLINE ? (int64_t)read_u64(&reader) : NO_DEADLINE;
    if (tag & TAG_MEMBER_DEADLINE)
        read_u64(&reader);
    *value = (struct old_value){.type = tag & TAG_TYPE_MASK,
                                .encoding = tag >> TAG_ENCODING_SHIFT & TAG_ENCODING_MASK,
                                .is_paged = tag & TAG_OBJECT};
    if (value->is_paged)
        value->owner = read_u32(&reader);
    else
        value->flat = read_bytes(&reader, reader.rest.size);
    return reader_finished(&reader) && old_value_is_known(value) && *deadline_ms >= 0;
}

static bool add_element(void *value, const struct element *element, size_t offset)
{
    (void)offset;
    return elements_add(value, element, NULL);
}

static bool write_piece(void *string, const struct element *piece, size_t offset)
{
    if (offset < string_size(string))
        return false;
    string_write(string, offset, piece->bytes, NULL);
    return true;
}

/* A set or sorted set gets the encoding that it had, whatever the limits are now. */
static struct encoding_limits limits_for(const struct old_value *old)
{
    bool is_compact = old->type == VALUE_SET ? old->encoding == OLD_INTSET : !old->is_paged;
    return is_compact ? (struct encoding_limits){SIZE_MAX, SIZE_MAX, SIZE_MAX} : (struct encoding_limits){0};
}

/* A list or hash that has shrunk stays in pages. A long element that comes and goes puts it there again. */
static void force_into_pages(struct value *value)
{
    static const uint8_t filler[FILLER_SIZE];
    struct element element = {.bytes = slice_of(filler, sizeof filler), .value = SLICE("")};
    if (!elements_add(value, &element, NULL))
        return;
    if (value->type == VALUE_LIST)
        list_remove_range(value, list_count(value) - 1, 1, NULL);
    else
        collection_remove(value, element.bytes);
}

/* Leaves what there is of it in `value`, and returns whether that is all. */
static bool build_value(struct old_pages *pages, const struct old_value *old, struct value *value)
{
    bool was_written = old->type == VALUE_STRING && (old->is_paged || old->encoding == OLD_STRING_EDITED);
    struct encoding_limits limits = value->space->limits;
    value->space->limits = limits_for(old);
    bool is_whole = old_value_visit(pages, old, was_written ? write_piece : add_element, value);
    value->space->limits = limits;
    if (value_count(value) == 0)
        return is_whole && old->type == VALUE_STRING && !old->is_paged;
    if (old->is_paged && !value->object && (old->type == VALUE_LIST || old->type == VALUE_HASH))
        force_into_pages(value);
    return is_whole;
}

static void open_key(struct edit *edit, struct transaction *transaction, struct slice key)
{
    REQUIRE(edit_open(edit, transaction, key, VALUE_NONE, 0) == STATUS_OK);
}

static void close_key(struct edit *edit)
{
    edit_close(edit);
    transaction_commit(edit->transaction);
}

/* False if the key was there already. */
static bool install(struct transaction *transaction, struct slice key, struct value *value,
                    int64_t deadline_ms)
{
    struct edit edit;
    open_key(&edit, transaction, key);
    if (!edit.existed) {
        edit_replace(&edit, value);
        edit.deadline_ms = deadline_ms;
        edit_log_nothing(&edit);
    }
    close_key(&edit);
    return !edit.existed;
}

static void report(const struct format1_reader *reader, struct slice key, enum format1_harm harm)
{
    const struct format1_observer *observer = &reader->pages.observer;
    if (observer->harmed)
        observer->harmed(observer->context, key, harm);
}

static bool convert_key(void *context, struct slice key, const struct slice *stored)
{
    struct format1_reader *reader = context;
    struct old_value old;
    int64_t deadline_ms;
    if (!decode_entry(stored, &old, &deadline_ms)) {
        report(reader, key, FORMAT1_LOST);
        return false;
    }
    struct value value = value_empty(reader->transaction->space, old.type);
    bool is_whole = build_value(&reader->pages, &old, &value);
    /* A list or a string with a hole in it means nothing. */
    bool is_kept = (is_whole || (type_is_collection(old.type) && value_count(&value) > 0)) &&
                   install(reader->transaction, key, &value, deadline_ms);
    value_destroy(&value, NULL);
    if (!is_kept || !is_whole)
        report(reader, key, is_kept ? FORMAT1_PARTIAL : FORMAT1_LOST);
    else if (old.is_paged && old.type != VALUE_ZSET)
        report(reader, key, FORMAT1_UNSURE);
    return is_kept && is_whole;
}

/* The field is the member, and its value is what the member had. */
static bool put_back_masked(void *context, const struct element *field, size_t offset)
{
    struct edit *edit = context;
    struct element member = *field;
    if (elements_payload(edit->value.type) == PAYLOAD_SCORE)
        member.score = field->value.size == sizeof(double) ? load_double(field->value.data) : NAN;
    return !isnan(member.score) && add_element(&edit->value, &member, offset);
}

static bool set_member_deadline(void *context, const struct element *member, size_t offset)
{
    struct edit *edit = context;
    if (member->score < 1 || member->score > (double)MEMBER_DEADLINE_MAX_MS ||
        member->score != floor(member->score))
        return false;
    return !collection_contains(&edit->value, member->bytes) ||
           add_element(edit_member_deadlines(edit), member, offset);
}

/* Gives a key what a side table has for it. What is for a missing key or member is dropped. */
static bool apply_side_value(struct format1_reader *reader, struct slice key, const struct slice *stored,
                             enum value_type type, old_element_visitor *visit, enum format1_harm harm)
{
    struct edit edit;
    struct old_value old;
    int64_t deadline_ms;
    bool is_whole = true;
    open_key(&edit, reader->transaction, key);
    if (type_is_collection(edit.value.type)) {
        is_whole = decode_entry(stored, &old, &deadline_ms) && old.type == type &&
                   old_value_visit(&reader->pages, &old, visit, &edit);
        edit_log_nothing(&edit);
    }
    close_key(&edit);
    if (!is_whole)
        report(reader, key, harm);
    return is_whole;
}

static bool convert_masked(void *reader, struct slice key, const struct slice *stored)
{
    return apply_side_value(reader, key, stored, VALUE_HASH, put_back_masked, FORMAT1_PARTIAL);
}

static bool convert_member_deadlines(void *reader, struct slice key, const struct slice *stored)
{
    return apply_side_value(reader, key, stored, VALUE_ZSET, set_member_deadline,
                            FORMAT1_MEMBER_DEADLINES_LOST);
}

enum status format1_convert(struct format1_reader *reader, struct transaction *transaction,
                            struct format1_observer observer, struct error *error)
{
    struct old_pages *pages = &reader->pages;
    reader->transaction = transaction;
    pages->observer = observer;
    old_pages_index(pages);
    for (unsigned i = 0; i < OLD_DATABASE_COUNT; i++) {
        struct old_database owners = reader->databases[i];
        transaction_begin(transaction, i, 0);
        bool is_whole = old_table_visit(pages, owners.keys, true, convert_key, reader);
        is_whole &= old_table_visit(pages, owners.masked, true, convert_masked, reader);
        is_whole &= old_table_visit(pages, owners.member_deadlines, true, convert_member_deadlines, reader);
        if (!is_whole && !observer.harmed)
            return error_set(error, STATUS_DAMAGED, "the pages of database %u do not fit together", i);
    }
    return STATUS_OK;
}
