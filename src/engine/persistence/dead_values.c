/* The log is replayed with a short, numbered tag in the place of each value, and the tags that are left at
 * the end are the live ones. So the real changes decide what a rename, a trim or a flush does to a value.
 *
 * That replay is true only if no change looks inside a tag. Where one does, the value is left as it is and
 * the replay begins again. */
#include "engine/persistence/dead_values.h"

#include "base/memory.h"
#include "engine/engine_internal.h"
#include "engine/persistence/loading.h"
#include "engine/persistence/stored_changes.h"
#include "types/compact.h"
#include "types/elements.h"

enum {
    TAG_SIZE = 16, /* a random mark, and the value's number */
    LEAST_TAGGED_SIZE = 2 * TAG_SIZE,
    REPLAY_LIMIT = 4,
};

struct trace {
    struct engine *engine;
    uint64_t mark;

    /* Every value of the log that is long enough, by number. */
    struct erasures *values;
    struct buffer needed; /* a byte for each */
    /* Bit n is for type n. Its values can't be told apart cheaply, so once one is examined all are needed. */
    unsigned needed_types;

    /* One replay. */
    size_t count;
    bool is_true;
    struct buffer change;
};

static void append_value(struct trace *trace, const struct log_record *record, const struct change *change,
                         struct slice value)
{
    size_t number = trace->count++;
    if (number == trace->values->count) {
        erasures_add(trace->values, record, value);
        buffer_append_byte(&trace->needed, false);
    }
    if (trace->needed_types & 1U << change->kind->type)
        trace->needed.data[number] = true;
    uint64_t tag[] = {trace->mark, number};
    append_sized(&trace->change, trace->needed.data[number] ? value : slice_of(tag, TAG_SIZE));
}

/* Returns whether it is one. */
static bool note_if_tag(struct trace *trace, struct slice bytes)
{
    if (bytes.size != TAG_SIZE || load_u64(bytes.data) != trace->mark)
        return false;
    /* A replay that has gone astray may have written into a tag. */
    uint64_t number = load_u64(bytes.data + sizeof(uint64_t));
    if (number < trace->values->count)
        trace->needed.data[number] = true;
    return true;
}

static void note_element(void *trace, const struct element *element)
{
    note_if_tag(trace, element->bytes);
    note_if_tag(trace, element->value);
}

static void note_examined(struct trace *trace, unsigned database, struct slice key)
{
    const struct hashtable_place *place = engine_seek(trace->engine, database, key);
    if (!place->found)
        return;
    struct entry entry;
    entry_decode(&trace->engine->space, place->value, &entry);
    struct flat_room room;
    const struct value readable = value_readable(&entry.info.value, &room), *value = &readable;
    if (value->type == VALUE_STRING && !value->object && note_if_tag(trace, value->flat)) {
        trace->is_true = false;
    } else if ((value->type == VALUE_LIST || value->type == VALUE_HASH) &&
               !(trace->needed_types & 1U << value->type)) {
        trace->needed_types |= 1U << value->type;
        trace->is_true = false;
    }
}

static void copy_fields(struct trace *trace, const struct log_record *record, const struct change *change)
{
    enum value_use values = change->kind->values;
    struct fields fields = fields_of(change);
    const uint8_t *start = change->fields.rest.data;
    for (struct field field; fields_next(&fields, &field); start = fields.rest.fields.rest.data) {
        bool is_stored = values == VALUES_STORED && field.letter == 'b' && !strchr(fields.letters, 'b');
        if (field.letter == 'k' && values == VALUES_EXAMINED)
            note_examined(trace, change->database, field.bytes);
        if (is_stored && field.bytes.size >= LEAST_TAGGED_SIZE)
            append_value(trace, record, change, field.bytes);
        else
            buffer_append(&trace->change, slice_of(start, (size_t)(fields.rest.fields.rest.data - start)));
    }
}

/* Leaves the change, with tags for its values, in the trace. */
static void tag_change(struct trace *trace, const struct log_record *record, struct change *change)
{
    struct buffer *copy = &trace->change;
    if (change->kind->values == VALUES_EXAMINED)
        note_examined(trace, change->database, change->key);
    copy->size = 0;
    buffer_append_byte(copy, change->op);
    append_varint(copy, change->database);
    append_sized(copy, change->key);
    append_u32(copy, 0);
    size_t fields_start = copy->size;
    copy_fields(trace, record, change);
    store_u32(copy->data + fields_start - sizeof(uint32_t), (uint32_t)(copy->size - fields_start));
}

/* Once a replay has gone astray its changes may fail, but it goes on to find more that must be left alone. */
static enum status replay_change(void *context, struct change *change, struct change_place place,
                                 struct error *error)
{
    struct trace *trace = context;
    tag_change(trace, place.record, change);
    enum status status = engine_replay(trace->engine, place.record->lsn, buffer_slice(&trace->change), error);
    engine_free_garbage(trace->engine);
    return trace->is_true ? status : STATUS_OK;
}

static enum status replay_log(struct trace *trace, const struct source *source, struct error *error)
{
    const struct snapshot *snapshot = snapshot_at(&source->snapshots, MOMENT_LATEST);
    struct store_consumer consumer = engine_consumer(trace->engine);
    struct chunk_fact *facts = memory_zeroed(snapshot->chunk_count + 1, sizeof *facts);
    enum status status =
        snapshot_load(snapshot_blob_source(&source->index), snapshot, &consumer, 1, facts, error);
    memory_free(facts);
    if (status != STATUS_OK)
        return status;
    trace->count = 0;
    trace->is_true = true;
    return change_visit_log(source, replay_change, trace, error);
}

static void note_survivors(struct trace *trace)
{
    struct engine *engine = trace->engine;
    for (size_t i = 0; i < DATABASE_COUNT; i++) {
        struct hashtable_iterator iterator;
        struct hashtable_entry stored;
        hashtable_iterate(&engine->databases[i]->tables[TABLE_KEYS], 0, &iterator);
        while (hashtable_next(&iterator, &stored)) {
            struct entry entry;
            entry_decode(&engine->space, stored.value, &entry);
            struct flat_room room;
            struct value value = value_readable(&entry.info.value, &room);
            elements_visit(&value, note_element, trace, NULL);
        }
    }
}

enum status dead_values_find(const struct source *source, struct engine *scratch, struct erasures *erasures,
                             struct error *error)
{
    struct trace trace = {.engine = scratch, .values = erasures};
    random_from_system(&trace.mark, sizeof trace.mark);
    enum status status = STATUS_OK;
    for (int replays = 0; replays < REPLAY_LIMIT && !trace.is_true && status == STATUS_OK; replays++)
        status = replay_log(&trace, source, error);
    size_t dead_count = 0;
    if (status == STATUS_OK && trace.is_true) {
        note_survivors(&trace);
        for (size_t i = 0; i < trace.count; i++)
            if (!trace.needed.data[i])
                erasures->items[dead_count++] = erasures->items[i];
    }
    erasures->count = dead_count;
    buffer_free(&trace.needed);
    buffer_free(&trace.change);
    return status;
}
