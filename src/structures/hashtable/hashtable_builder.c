/* Fills a table in bulk.
 *
 * Keys that come from pages of one prefix, as the inputs of algebra mostly do, are
 * gathered as they are stored and need no packing. Anything else turns the page under way into a draft. */
#include "structures/hashtable/hashtable_builder.h"

#include "base/memory.h"
#include "base/require.h"
#include "structures/hashtable/hashtable_draft_internal.h"

enum {
    /* Pages are left room to grow before they split. */
    BUILT_ENTRIES = HASHTABLE_PAGE_ENTRIES * 7 / 8,
    BUILT_SIZE = HASHTABLE_PAGE_SIZE * 7 / 8,
    /* Most keys are no longer, and copying a fixed size takes no branch that could be mispredicted. */
    SHORT_CELL = 32,
};

/* The page under way is in `stored` or in `draft`, never in both. */
struct hashtable_builder {
    struct hashtable *table;
    struct buffer *images;
    uint32_t last_hash;
    bool is_full;
    struct hashtable_layout stored; /* of the four arrays that follow */
    uint8_t prefix[HASHTABLE_MAX_PREFIX];
    uint32_t hashes[BUILT_ENTRIES];
    uint16_t ends[BUILT_ENTRIES];
    uint8_t cells[BUILT_SIZE + HASHTABLE_INLINE_KEY];
    struct draft draft;
};

struct hashtable_builder *hashtable_build(struct hashtable *table, struct buffer *images)
{
    REQUIRE(images || hashtable_count(table) == 0);
    struct hashtable_builder *builder = memory_allocate(sizeof *builder);
    builder->table = table;
    builder->images = images;
    builder->last_hash = 0;
    builder->is_full = false;
    builder->stored = (struct hashtable_layout){
        .hashes = builder->hashes, .data = builder->cells, .prefix = {builder->prefix, 0}};
    draft_start(&builder->draft);
    return builder;
}

static void end_page(struct hashtable_builder *builder)
{
    if (builder->stored.count > 0)
        hashtable_append_keys(builder->table, &builder->stored, builder->images);
    else if (builder->draft.count > 0)
        draft_append(&builder->draft, builder->table, builder->images);
    builder->stored.count = 0;
    draft_start(&builder->draft);
    builder->is_full = false;
}

/* A full page still takes the keys that share its last hash. */
static inline void move_to_hash(struct hashtable_builder *builder, uint32_t hash)
{
    REQUIRE(hash >= builder->last_hash);
    if (builder->is_full && hash != builder->last_hash)
        end_page(builder);
    builder->last_hash = hash;
}

static inline void note_size(struct hashtable_builder *builder, size_t count, size_t cell_bytes)
{
    builder->is_full = count >= BUILT_ENTRIES || cell_bytes + count * sizeof(uint32_t) >= BUILT_SIZE;
}

static inline struct draft *as_draft(struct hashtable_builder *builder)
{
    if (builder->stored.count > 0)
        draft_add_range(&builder->draft, &builder->stored, 0, builder->stored.count);
    builder->stored.count = 0;
    return &builder->draft;
}

static void add_cell(struct hashtable_builder *builder, uint32_t hash, struct hashtable_cell cell)
{
    move_to_hash(builder, hash);
    draft_add(as_draft(builder), hash, cell);
    note_size(builder, builder->draft.count, builder->draft.size);
}

void hashtable_builder_add(struct hashtable_builder *builder, uint32_t hash, struct slice key,
                           struct slice value)
{
    REQUIRE(!builder->images);
    struct hashtable_cell cell = {key, value, 0};
    uint32_t key_id;
    uint32_t value_id;
    if (key.size > HASHTABLE_INLINE_KEY) {
        key_id = overflow_create(hashtable_owner(builder->table), key);
        cell.key = slice_of(&key_id, sizeof key_id);
        cell.overflows |= HASHTABLE_KEY_OVERFLOWS;
    }
    if (value.size > HASHTABLE_INLINE_VALUE) {
        value_id = overflow_create(hashtable_owner(builder->table), value);
        cell.value = slice_of(&value_id, sizeof value_id);
        cell.overflows |= HASHTABLE_VALUE_OVERFLOWS;
    }
    builder->table->overflow_bytes += hashtable_overflow_bytes(key.size, value.size);
    add_cell(builder, hash, cell);
}

static inline bool key_overflows(const struct hashtable_layout *layout, size_t index)
{
    return layout->ends && (layout->ends[index] & HASHTABLE_KEY_OVERFLOWS);
}

static inline bool same_prefix(const struct hashtable_layout *a, const struct hashtable_layout *b)
{
    return short_slice_equal(a->prefix, b->prefix);
}

/* Whether the key can join the page under way as it is stored. An empty page takes its shape. */
static inline bool takes_cell(struct hashtable_builder *builder, const struct hashtable_layout *layout,
                              size_t index)
{
    struct hashtable_layout *stored = &builder->stored;
    if (builder->is_full || layout->has_values || key_overflows(layout, index))
        return false;
    if (stored->count > 0)
        return stored->ends ? same_prefix(layout, stored) : hashtable_cells_alike(layout, stored);
    if (builder->draft.count > 0 || builder->table->has_values)
        return false;
    short_copy(builder->prefix, layout->prefix);
    stored->prefix.size = layout->prefix.size;
    stored->stride = layout->stride;
    stored->ends = layout->ends ? builder->ends : NULL;
    return true;
}

static void add_unlike_key(struct hashtable_builder *builder, const struct hashtable_layout *layout,
                           size_t index)
{
    if (key_overflows(layout, index)) {
        struct slice id = hashtable_layout_cell(layout, index).key;
        if (builder->images)
            add_cell(builder, layout->hashes[index],
                     (struct hashtable_cell){id, SLICE(""), HASHTABLE_KEY_OVERFLOWS});
        else
            hashtable_builder_add(builder, layout->hashes[index],
                                  overflow_bytes(layout->heap, load_u32(id.data)), SLICE(""));
        return;
    }
    draft_add_key(as_draft(builder), layout, index);
    note_size(builder, builder->draft.count, builder->draft.size);
}

/* Adds picks, the first of which fits, while they have the shape of the page under way and it has room.
 * Returns how many. */
static size_t add_uniform_cells(struct hashtable_builder *builder,
                                const struct hashtable_layout *const *layouts, const uint64_t *picks,
                                size_t count)
{
    const struct hashtable_layout shape = builder->stored;
    size_t room = MIN(BUILT_ENTRIES, howmany(BUILT_SIZE, shape.stride + sizeof(uint32_t))) - shape.count;
    uint32_t *hashes = builder->hashes + shape.count;
    uint8_t *cell = builder->cells + shape.count * shape.stride;
    size_t added = 0;
    for (count = MIN(count, room); added < count; added++) {
        const struct hashtable_layout *layout = layouts[picks[added] >> 32];
        size_t index = (uint32_t)picks[added];
        if (!hashtable_cells_alike(layout, &shape))
            break;
        hashes[added] = layout->hashes[index];
        cell = short_copy(cell, slice_of(layout->data + index * shape.stride, shape.stride));
    }
    builder->stored.count += added;
    builder->last_hash = hashes[added - 1];
    note_size(builder, builder->stored.count, (size_t)(cell - builder->cells));
    return added;
}

/* The same for keys of any sizes. */
static size_t add_cells(struct hashtable_builder *builder, const struct hashtable_layout *const *layouts,
                        const uint64_t *picks, size_t count)
{
    const struct hashtable_layout shape = builder->stored;
    size_t size = hashtable_layout_offset(&shape, shape.count);
    size_t at = shape.count;
    do {
        const struct hashtable_layout *layout = layouts[picks[at - shape.count] >> 32];
        size_t index = (uint32_t)picks[at - shape.count];
        if (layout->has_values || key_overflows(layout, index) || !same_prefix(layout, &shape))
            break;
        size_t start = hashtable_layout_offset(layout, index);
        size_t cell_size = hashtable_layout_offset(layout, index + 1) - start;
        if (cell_size <= SHORT_CELL && start + SHORT_CELL <= hashtable_layout_offset(layout, layout->count))
            memcpy(builder->cells + size, layout->data + start, SHORT_CELL);
        else
            memcpy(builder->cells + size, layout->data + start, cell_size);
        size += cell_size;
        builder->hashes[at] = layout->hashes[index];
        builder->ends[at++] = (uint16_t)size;
        note_size(builder, at, size + at * sizeof *builder->ends);
    } while (at - shape.count < count && !builder->is_full);
    builder->stored.count = at;
    builder->last_hash = builder->hashes[at - 1];
    return at - shape.count;
}

void hashtable_builder_add_picks(struct hashtable_builder *builder,
                                 const struct hashtable_layout *const *layouts, const uint64_t *picks,
                                 size_t count)
{
    for (size_t i = 0; i < count;) {
        const struct hashtable_layout *layout = layouts[picks[i] >> 32];
        size_t index = (uint32_t)picks[i];
        move_to_hash(builder, layout->hashes[index]);
        if (!takes_cell(builder, layout, index)) {
            add_unlike_key(builder, layout, index);
            i++;
        } else if (!builder->stored.ends) {
            i += add_uniform_cells(builder, layouts, picks + i, count - i);
        } else {
            i += add_cells(builder, layouts, picks + i, count - i);
        }
    }
}

void hashtable_builder_finish(struct hashtable_builder *builder)
{
    end_page(builder);
    memory_free(builder);
}
