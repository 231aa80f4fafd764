/* A change is dead if it only puts things into a key that no change reads, and the data at the end of the log
 * has none of them.
 *
 * Without any number of such changes, the key still gets each final member, field or string from the last
 * change that put it there, and still loses all that was removed. On the way it may be missing where it once
 * was not, which a replay must allow, and which would cost a collection its deadline. */
#include "engine/persistence/dead_changes.h"

#include "base/memory.h"
#include "engine/engine_internal.h"
#include "engine/persistence/loading.h"
#include "engine/persistence/stored_changes.h"
#include "types/elements.h"
#include "types/set/set.h"
#include "types/string/string.h"

struct search {
    struct transaction *at_end;
    struct value read_keys; /* a set of names, from all databases */
    bool all_are_read;
    struct erasures *erasures;
};

static void note_read(void *context, unsigned database, const struct slice *key, enum access access)
{
    struct search *search = context;
    (void)database, (void)access;
    if (key)
        set_add(&search->read_keys, *key);
    else
        search->all_are_read = true;
}

static enum status note_reads(void *context, struct change *change, struct change_place place,
                              struct error *error)
{
    (void)place, (void)error;
    if (change->kind->key_use == KEY_READ)
        change_visit_keys(change, note_read, context);
    return STATUS_OK;
}

/* Takes the next member or field from a change to a collection of that type. */
static bool has_next(const struct value *collection, struct change *change)
{
    enum element_payload payload = elements_payload(collection->type);
    double score = payload == PAYLOAD_SCORE ? change_double(change) : 0;
    struct slice member = change_bytes(change);
    struct slice value = payload == PAYLOAD_VALUE ? change_bytes(change) : SLICE("");
    struct element last;
    struct text_room room;
    return collection_find(collection, member, &last, &room) && score == last.score &&
           slice_equal(value, last.value);
}

static bool is_needed(struct transaction *at_end, struct change *change)
{
    struct key_info info;
    at_end->database = change->database;
    if (!transaction_find(at_end, change->key, &info) || info.value.type != change->kind->type)
        return false;
    if (info.value.type == VALUE_STRING) {
        struct slice bytes = change_bytes(change);
        return bytes.size == string_size(&info.value) &&
               slice_equal(bytes, string_bytes(&info.value, &at_end->arena, NULL));
    }
    bool needed = info.deadline_ms != NO_DEADLINE;
    while (!needed && change_has_more(change))
        needed = has_next(&info.value, change);
    return needed;
}

static enum status note_if_dead(void *context, struct change *change, struct change_place place,
                                struct error *error)
{
    struct search *search = context;
    (void)error;
    /* Segments are erased one at a time, and half of a change could not be read. */
    if (change->kind->key_use == KEY_PUT && !place.spans_segments &&
        !set_contains(&search->read_keys, change->key) && !is_needed(search->at_end, change))
        erasures_add(search->erasures, place.record, place.bytes);
    transaction_next_command(search->at_end);
    return STATUS_OK;
}

enum status dead_changes_find(const struct source *source, struct engine *scratch, struct erasures *erasures,
                              struct error *error)
{
    struct store_consumer consumer = engine_consumer(scratch);
    struct replay replay;
    enum status status = source_replay(source, MOMENT_LATEST, &consumer, 1, &replay, error);
    memory_free(replay.facts);
    if (status != STATUS_OK)
        return status;
    struct search search = {scratch->replayer, value_empty(&scratch->space, VALUE_SET), .erasures = erasures};
    status = change_visit_log(source, note_reads, &search, error);
    if (status == STATUS_OK && !search.all_are_read)
        status = change_visit_log(source, note_if_dead, &search, error);
    value_destroy(&search.read_keys, NULL);
    return status;
}
