#include "engine/keyspace/root.h"

#include "engine/engine_internal.h"
#include "heap/heap_load.h"

/* Of pages, entries and log records together. */
enum {
    DATA_FORMAT_VERSION = 2
};

struct root root_of(const struct engine *engine)
{
    struct root root = {.hash_key = engine->space.heap->hash_key,
                        .id_limit = heap_id_limit(engine->space.heap)};
    for (size_t database = 0; database < DATABASE_COUNT; database++)
        for (size_t table = 0; table < TABLE_COUNT; table++)
            root.table_ids[database][table] = engine->databases[database]->tables[table].owner;
    return root;
}

void root_encode(const struct root *root, struct buffer *bytes)
{
    append_u32(bytes, DATA_FORMAT_VERSION);
    buffer_append(bytes, slice_of(&root->hash_key, sizeof root->hash_key));
    append_u32(bytes, root->id_limit);
    for (size_t database = 0; database < DATABASE_COUNT; database++) {
        if (!root->table_ids[database][TABLE_KEYS])
            continue;
        append_varint(bytes, database);
        buffer_append(bytes, slice_of(root->table_ids[database], sizeof root->table_ids[database]));
    }
}

static bool read_databases(struct reader *reader, struct root *root)
{
    memset(root->table_ids, 0, sizeof root->table_ids);
    for (uint64_t least = 0; reader->rest.size > 0 && !reader->failed;) {
        uint64_t database = read_varint(reader);
        if (database < least || database >= DATABASE_COUNT)
            return false;
        slice_copy(root->table_ids[database], read_bytes(reader, sizeof root->table_ids[database]));
        least = database + 1;
    }
    return !reader->failed;
}

enum status root_decode(struct slice bytes, struct root *root, struct error *error)
{
    struct reader reader = reader_of(bytes);
    uint32_t version = read_u32(&reader);
    if (version > DATA_FORMAT_VERSION)
        return error_set(error, STATUS_TOO_NEW,
                         "the data has format version %u, and Venn " VENN_VERSION
                         " reads up to version %d: use a newer Venn",
                         version, DATA_FORMAT_VERSION);
    slice_copy(&root->hash_key, read_bytes(&reader, sizeof root->hash_key));
    root->id_limit = read_u32(&reader);
    if (!read_databases(&reader, root) || version != DATA_FORMAT_VERSION || root->id_limit == 0)
        return error_set(error, STATUS_DAMAGED, "the snapshot's root is malformed");
    return STATUS_OK;
}
