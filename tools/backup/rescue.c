/* The sound chunks go into a heap of their own. Its pages may not fit together, so they are read one by one,
 * and their contents added to the engine as new values. */
#include "tools/backup/rescue.h"

#include "base/number.h"
#include "engine/changes/key_changes.h"
#include "engine/changes/member_deadline_changes.h"
#include "engine/changes/value_changes.h"
#include "engine/format1/format1.h"
#include "engine/keyspace/database.h"
#include "engine/keyspace/root.h"
#include "heap/heap_load.h"
#include "structures/integers/integers.h"
#include "structures/skiplist/skiplist_levels.h"
#include "tools/common/cli.h"
#include "types/elements.h"
#include "types/hash/hash.h"
#include "types/hash/name_lists.h"
#include "types/set/set_keys.h"

#include <inttypes.h>
#include <stdio.h>

struct rescue {
    struct value_space space;
    uint32_t id_limit;
    struct transaction *transaction;
    struct slice key;
    struct value value; /* that is being put together, in the engine's space */
    bool lacks_texts;   /* that the dictionary had for it */
};

static bool has_overflow_page(struct rescue *rescue, const uint8_t *stored_id)
{
    uint32_t id = load_u32(stored_id);
    return id < rescue->id_limit &&
           (heap_object(rescue->space.heap, id) || overflow_claim(rescue->space.heap, id));
}

/* `whole` is false for an entry whose value is lost. One whose key is lost is passed over. */
typedef void entry_visitor(struct rescue *rescue, const struct hashtable_entry *entry, bool whole);

static void visit_entries(struct rescue *rescue, uint32_t owner, entry_visitor *visit)
{
    struct heap *heap = rescue->space.heap;
    struct page_list list = heap_adopt(heap, owner, PAGE_HASHTABLE);
    for (size_t i = 0; i < list.count; i++) {
        struct hashtable_layout layout = hashtable_layout_of(heap, list.pages[i]);
        for (size_t j = 0; j < layout.count; j++) {
            struct hashtable_cell cell = hashtable_layout_cell(&layout, j);
            bool key_overflows = cell.overflows & HASHTABLE_KEY_OVERFLOWS;
            if (key_overflows && !has_overflow_page(rescue, cell.key.data))
                continue;
            bool whole =
                !(cell.overflows & HASHTABLE_VALUE_OVERFLOWS) || has_overflow_page(rescue, cell.value.data);
            struct hashtable_entry entry = {0};
            entry.key = hashtable_cell_key(&layout, cell, &entry.room);
            if (whole)
                entry.value = hashtable_cell_value(heap, cell);
            visit(rescue, &entry, whole);
        }
    }
}

static void add_element(void *context, const struct element *element)
{
    bool added = elements_add(&((struct rescue *)context)->value, element, NULL);
    (void)added;
}

static void add_entry(struct rescue *rescue, const struct hashtable_entry *entry, bool whole)
{
    if (whole)
        add_element(rescue, &(struct element){.bytes = entry->key, .value = entry->value});
}

static void add_key(struct rescue *rescue, uint64_t key)
{
    if (key < TEXT_KEYS_END && !dictionary_has(rescue->space.dictionary, key)) {
        rescue->lacks_texts = true;
        return;
    }
    struct set_entry entry;
    set_key_member(rescue->space.dictionary, key, &entry);
    add_element(rescue, &(struct element){.bytes = entry.member});
}

static void add_integers(struct rescue *rescue, const struct page *page)
{
    struct integers_iterator iterator;
    integers_iterate_layout(integers_layout_of(page), 0, &iterator);
    for (uint64_t key; integers_next(&iterator, &key);)
        add_key(rescue, key);
}

static void add_leaf(struct rescue *rescue, const struct page *page)
{
    struct ziplist block = ziplist_of(leaf_block(page));
    struct series members = ziplist_members(&block);
    struct text_room room;
    for (struct column_position at = {0}; at.index < block.count; series_advance(&members, &at))
        if (!series_is_reference(&members, at) ||
            has_overflow_page(rescue, series_cell(&members, at).data + 1))
            add_element(rescue,
                        &(struct element){.bytes = series_text(&members, rescue->space.heap, at, &room),
                                          .score = ziplist_score(&block, at.index)});
}

/* A list or a string with a hole in it means nothing, so they have no part here. */
static void add_pages(struct rescue *rescue, uint32_t id)
{
    struct page_list integers = heap_adopt(rescue->space.heap, id, PAGE_INTEGERS);
    struct page_list leaves = heap_adopt(rescue->space.heap, id, PAGE_SKIPLIST);
    visit_entries(rescue, id, add_entry);
    for (size_t i = 0; i < integers.count; i++)
        add_integers(rescue, integers.pages[i]);
    for (size_t i = 0; i < leaves.count; i++)
        add_leaf(rescue, leaves.pages[i]);
}

enum verdict {
    WHOLE,
    UNSURE, /* its pages fit together, but would without one of them too */
    PARTIAL,
    NAMELESS, /* a hash that has all its values, but has lost the names of its fields */
};

static void add_nameless(void *context, const struct element *element)
{
    struct cli_text name;
    snprintf(name.text, sizeof name.text, "lost-name-%" PRIu64,
             value_count(&((struct rescue *)context)->value) + 1);
    add_element(context, &(struct element){.bytes = slice_of_text(name.text), .value = element->value});
}

static enum verdict gather_flat(struct rescue *rescue, const struct value *stored)
{
    if (stored->type == VALUE_HASH && hash_lacks_names(stored)) {
        hash_visit_nameless(stored, add_nameless, rescue);
        return NAMELESS;
    }
    struct flat_room room;
    struct value value = value_expand(stored, &room);
    elements_visit(&value, add_element, rescue, NULL);
    return WHOLE;
}

/* Leaves what there is of the value in `rescue->value`. */
static enum verdict gather_value(struct rescue *rescue, struct slice stored, struct key_info *info)
{
    struct entry entry;
    entry_decode(&rescue->space, stored, &entry);
    *info = entry.info;
    struct value *value = &entry.info.value;
    rescue->value = value_empty(rescue->transaction->space, value->type);
    if (value->flat.data)
        return gather_flat(rescue, value);
    uint32_t id = load_u32(stored.data + stored.size - sizeof id);
    value->object = value_class_of(value->type)->adopt(&rescue->space, value->encoding, id);
    if (!value->object) {
        add_pages(rescue, id);
        return PARTIAL;
    }
    /* A set's pages may be whole and yet have ids whose texts are lost. */
    rescue->lacks_texts = false;
    if (value->type == VALUE_SET)
        add_pages(rescue, id);
    else
        elements_visit(value, add_element, rescue, NULL);
    value_destroy(value, NULL);
    if (value_count(&rescue->value) == 0 || rescue->lacks_texts)
        return PARTIAL;
    /* A sorted set's index vouches for its leaves. */
    return rescue->value.type == VALUE_ZSET ? WHOLE : UNSURE;
}

static void report_key(const struct rescue *rescue, const char *verdict, const char *detail)
{
    struct buffer key = {0};
    buffer_append_escaped(&key, rescue->key);
    printf("%s: key \"%s\" of database %u%s\n", verdict, (const char *)key.data,
           rescue->transaction->database, detail);
    buffer_free(&key);
}

static void rescue_key(struct rescue *rescue, const struct hashtable_entry *entry, bool whole)
{
    struct key_info info;
    rescue->key = entry->key;
    rescue->value = value_empty(rescue->transaction->space, VALUE_STRING);
    enum verdict verdict = whole ? gather_value(rescue, entry->value, &info) : PARTIAL;
    uint64_t count = value_count(&rescue->value);
    struct cli_text detail;
    snprintf(detail.text, sizeof detail.text, ", a %s, now of size %" PRIu64,
             value_class_of(rescue->value.type)->name, count);
    if (!whole || (verdict >= PARTIAL && count == 0) ||
        engine_install(rescue->transaction, entry->key, &rescue->value, 0) != STATUS_OK) {
        report_key(rescue, "lost", "");
    } else {
        engine_set_deadline(rescue->transaction, entry->key, info.deadline_ms);
        if (verdict == NAMELESS)
            report_key(rescue, "damaged", ", a hash whose fields have lost their names");
        else if (verdict != WHOLE)
            report_key(rescue, verdict == PARTIAL ? "damaged" : "may be incomplete", detail.text);
    }
    value_destroy(&rescue->value, NULL);
    transaction_next_command(rescue->transaction);
}

static void set_member_deadline(void *context, const struct element *member)
{
    const struct rescue *rescue = context;
    engine_set_member_deadlines(rescue->transaction, rescue->key, (int64_t)member->score, &member->bytes, 1);
}

static void rescue_member_deadlines(struct rescue *rescue, const struct hashtable_entry *entry, bool whole)
{
    struct key_info info;
    rescue->key = entry->key;
    if (!transaction_find(rescue->transaction, entry->key, &info))
        return;
    if (!whole || gather_value(rescue, entry->value, &info) != WHOLE)
        report_key(rescue, "damaged", ", whose members may have lost their deadlines");
    if (whole)
        elements_visit(&rescue->value, set_member_deadline, rescue, NULL);
    value_destroy(&rescue->value, NULL);
    transaction_next_command(rescue->transaction);
}

typedef bool chunk_loader(void *target, struct chunk_use use, struct slice bytes);

static bool load_into_heap(void *heap, struct chunk_use use, struct slice bytes)
{
    return heap_load_chunk(heap, use, bytes);
}

static void load_sound_chunks(const struct history_range *range, const struct snapshot *snapshot,
                              chunk_loader *load, void *target)
{
    struct blob_source blobs = history_range_blob_source(range);
    struct codec codec = {0};
    struct buffer bytes = {0}, scratch = {0};
    uint64_t pages = 0, lost_pages = 0;
    for (size_t i = 0; i < snapshot->chunk_count; i++) {
        struct chunk_use use = snapshot->chunks[i];
        struct blob blob;
        struct slice raw;
        struct error error = {"its pages are malformed"};
        int count = __builtin_popcountll(use.live_mask);
        pages += (uint64_t)count;
        if (blobs.read(blobs.context, (struct blob_key){BLOB_CHUNK, use.id}, &bytes, &blob, &error) ==
                STATUS_OK &&
            blob_unpack(&codec, &blob, &scratch, &raw, &error) == STATUS_OK && load(target, use, raw))
            continue;
        lost_pages += (uint64_t)count;
        printf("lost: %d pages: %s\n", count, error.text);
    }
    printf("lost: %" PRIu64 " of the %" PRIu64 " pages of the snapshot at LSN %" PRIu64
           ". Keys that were listed on those pages are gone, and so are their names\n",
           lost_pages, pages, snapshot->lsn);
    buffer_free(&bytes);
    buffer_free(&scratch);
    codec_free(&codec);
}

static bool load_into_format1(void *reader, struct chunk_use use, struct slice bytes)
{
    return format1_add_chunk(reader, use.live_mask, bytes);
}

static void report_format1_key(void *context, struct slice key, enum format1_harm harm)
{
    struct rescue *rescue = context;
    rescue->key = key;
    report_key(rescue,
               harm == FORMAT1_LOST     ? "lost"
               : harm == FORMAT1_UNSURE ? "may be incomplete"
                                        : "damaged",
               harm == FORMAT1_MEMBER_DEADLINES_LOST ? ", whose members may have lost their deadlines" : "");
}

static enum status rescue_format1(const struct history_range *range, const struct snapshot *snapshot,
                                  struct engine *engine, struct error *error)
{
    struct format1_reader *reader;
    enum status status = format1_create(snapshot->root, &reader, error);
    if (status != STATUS_OK)
        return status;
    struct rescue rescue = {.transaction = transaction_create(engine)};
    load_sound_chunks(range, snapshot, load_into_format1, reader);
    status =
        format1_convert(reader, rescue.transaction,
                        (struct format1_observer){.context = &rescue, .harmed = report_format1_key}, error);
    transaction_destroy(rescue.transaction);
    format1_destroy(reader);
    return status;
}

enum status rescue_snapshot(const struct history_range *range, const struct snapshot *snapshot,
                            struct engine *engine, struct error *error)
{
    if (format1_is_root(snapshot->root))
        return rescue_format1(range, snapshot, engine, error);
    struct root root;
    enum status status = root_decode(snapshot->root, &root, error);
    if (status != STATUS_OK)
        return status;
    struct rescue rescue = {.space = {.limits = DEFAULT_ENCODING_LIMITS},
                            .id_limit = root.id_limit,
                            .transaction = transaction_create(engine)};
    value_space_create(&rescue.space, heap_create(root.hash_key));
    heap_load_begin(rescue.space.heap, root.id_limit, value_page_valid);
    load_sound_chunks(range, snapshot, load_into_heap, rescue.space.heap);
    heap_load_index(rescue.space.heap);
    dictionary_adopt_remains(rescue.space.dictionary);
    bool has_distinct_lists = name_lists_adopt(rescue.space.name_lists);
    (void)has_distinct_lists;
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        const uint32_t *ids = root.table_ids[database];
        transaction_begin(rescue.transaction, database, 0);
        if (heap_claim(rescue.space.heap, ids[TABLE_KEYS], &rescue))
            visit_entries(&rescue, ids[TABLE_KEYS], rescue_key);
        if (heap_claim(rescue.space.heap, ids[TABLE_MEMBER_DEADLINES], &rescue))
            visit_entries(&rescue, ids[TABLE_MEMBER_DEADLINES], rescue_member_deadlines);
        transaction_commit(rescue.transaction);
    }
    transaction_destroy(rescue.transaction);
    value_space_destroy(&rescue.space);
    return STATUS_OK;
}
