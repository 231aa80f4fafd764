/* The log is replayed with a short, numbered tag in the place of each value, and the tags that are left at
 * the end are the live ones. So the real changes decide what a rename, a trim or a flush does to a value.
 *
 * That replay is true only if no change looks inside a tag. Where one does, the value is left as it is and
 * the replay begins again. */
#include "engine/dead_values.h"

#include "base/memory.h"
#include "engine/change.h"
#include "engine/loading.h"
#include "engine/state.h"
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
    struct erasure *values;
    size_t capacity;
    size_t known_count;
    struct buffer needed; /* a byte for each */
    /* Bit n is for type n. Its values can't be told apart cheaply, so once one is examined all are needed. */
    unsigned needed_types;

    /* One replay. */
    size_t count;
    bool is_true;
    struct buffer change;
};

static unsigned type_bit(const struct change *change)
{
    int base = change->op - change->op % CHANGE_FAMILY_SIZE;
    return 1U << (base == CHANGE_BASE_LIST   ? VALUE_LIST
                  : base == CHANGE_BASE_HASH ? VALUE_HASH
                                             : VALUE_STRING);
}

static void append_value(struct trace *trace, const struct log_record *record, const struct change *change,
                         struct slice value)
{
    size_t number = trace->count++;
    if (number == trace->known_count) {
        trace->values = memory_grow(trace->values, &trace->capacity, number + 1, sizeof *trace->values);
        trace->values[trace->known_count++] =
            (struct erasure){record->lsn, (uint32_t)(value.data - record->bytes.data), (uint32_t)value.size};
        buffer_append_byte(&trace->needed, false);
    }
    trace->needed.data[number] |= (trace->needed_types & type_bit(change)) != 0;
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
    if (number < trace->known_count)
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
    const struct value *value = &entry.view.value;
    if (value->type == VALUE_STRING && !value->object && note_if_tag(trace, value->flat)) {
        trace->is_true = false;
    } else if ((value->type == VALUE_LIST || value->type == VALUE_HASH) &&
               !(trace->needed_types & 1U << value->type)) {
        trace->needed_types |= 1U << value->type;
        trace->is_true = false;
    }
}

static void copy_fields(struct trace *trace, const struct log_record *record, struct change *change,
                        const char *letters)
{
    const char *stored = change->kind->values == VALUES_STORED ? strrchr(letters, 'b') : NULL;
    for (; *letters; letters++) {
        const uint8_t *start = change->fields.rest.data;
        struct slice bytes = {0};
        if (*letters == 'b' || *letters == 'k')
            bytes = change_bytes(change);
        else if (*letters == 'd')
            change_double(change);
        else
            change_integer(change);
        if (*letters == 'k' && change->kind->values == VALUES_EXAMINED)
            note_examined(trace, change->database, bytes);
        if (letters == stored && bytes.size >= LEAST_TAGGED_SIZE)
            append_value(trace, record, change, bytes);
        else
            buffer_append(&trace->change, slice_of(start, (size_t)(change->fields.rest.data - start)));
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
    buffer_append_byte(copy, change->database);
    append_sized(copy, change->key);
    append_u32(copy, 0);
    size_t fields_start = copy->size;
    copy_fields(trace, record, change, change->kind->head);
    while (change_has_more(change))
        copy_fields(trace, record, change, change->kind->repeated);
    store_u32(copy->data + fields_start - sizeof(uint32_t), (uint32_t)(copy->size - fields_start));
}

/* Once a replay has gone astray its changes may fail, but it goes on to find more that must be left alone. */
static enum status replay_record(struct trace *trace, const struct log_record *record, struct error *error)
{
    for (struct reader reader = reader_of(record->bytes); reader.rest.size;) {
        struct change change;
        if (!change_next(&reader, &change))
            return error_set(error, STATUS_DAMAGED, "a change is malformed");
        tag_change(trace, record, &change);
        enum status status = engine_replay(trace->engine, record->lsn, buffer_slice(&trace->change), error);
        if (status != STATUS_OK && trace->is_true)
            return status;
    }
    garbage_finish(&trace->engine->garbage);
    return STATUS_OK;
}

static enum status replay_log(struct trace *trace, const struct source *source, struct error *error)
{
    const struct generation *generation = generation_at(&source->generations, MOMENT_LATEST);
    struct store_consumer consumer = engine_consumer(trace->engine);
    struct chunk_fact *facts = memory_zeroed(generation->chunk_count + 1, sizeof *facts);
    enum status status =
        snapshot_load(snapshot_shelf(&source->survey), generation, &consumer, 1, facts, error);
    memory_free(facts);
    if (status != STATUS_OK)
        return status;
    trace->count = 0;
    trace->is_true = true;
    struct log_reader reader;
    struct log_record record;
    status = source_read_whole_log(source, generation, &reader, error);
    while (status == STATUS_OK && (status = log_reader_next(&reader, &record, error)) == STATUS_OK)
        status = replay_record(trace, &record, error);
    log_reader_close(&reader);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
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
            elements_visit(&entry.view.value, note_element, trace, NULL);
        }
    }
}

enum status dead_values_find(const struct source *source, struct engine *scratch, struct erasure **erasures,
                             size_t *count, struct error *error)
{
    struct trace trace = {.engine = scratch};
    random_from_system(&trace.mark, sizeof trace.mark);
    enum status status = STATUS_OK;
    for (int replays = 0; replays < REPLAY_LIMIT && !trace.is_true && status == STATUS_OK; replays++)
        status = replay_log(&trace, source, error);
    *erasures = trace.values;
    *count = 0;
    if (status == STATUS_OK && trace.is_true) {
        note_survivors(&trace);
        for (size_t i = 0; i < trace.count; i++)
            if (!trace.needed.data[i])
                trace.values[(*count)++] = trace.values[i];
    }
    buffer_free(&trace.needed);
    buffer_free(&trace.change);
    return status;
}
