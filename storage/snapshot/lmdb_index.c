#include "storage/snapshot/lmdb_index.h"

#include "base/memory.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    KEY_AT_ID = 1,
    KEY_AT_PIECE = 9,
    /* LMDB does not write a page that it frees in the transaction that made it, so a few may lie past
     * the end of the file. */
    UNWRITTEN_PAGE_LIMIT = 65536,
};

void piece_key_encode(struct blob_key key, uint32_t piece, uint8_t *bytes)
{
    bytes[0] = (uint8_t)key.kind;
    store_u64(bytes + KEY_AT_ID, htobe64(key.id));
    store_u32(bytes + KEY_AT_PIECE, htobe32(piece));
}

struct blob_key piece_key_blob(struct slice piece_key)
{
    return (struct blob_key){(enum blob_kind)piece_key.data[0],
                             be64toh(load_u64(piece_key.data + KEY_AT_ID))};
}

uint32_t lmdb_page_sum(struct slice page)
{
    return (uint32_t)checksum_of(page, 0) << 2 | 2;
}

int blob_key_compare(const void *left, const void *right)
{
    const struct blob_key *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

/* One tree's walk. Damage, a bad sector included, is noted and stepped over. */
struct walk {
    struct lmdb_index *index;
    bool free_tree;
    uint64_t transaction;
    uint64_t entries;
    struct error *error;
    /* By depth: the pages on the way to the last leaf, read before all others. */
    struct {
        uint64_t number;
        uint8_t *bytes;
    } edge[LMDB_DEPTH_LIMIT + 1];
};

/* The keys that a page may hold: from `low` on and below `high`. An empty one is no bound. */
struct bounds {
    struct slice low;
    struct slice high;
};

static enum status note_damage(struct lmdb_index *index, uint64_t page, const char *what)
{
    if (!index->damaged)
        index->damaged = file_damaged(&index->file, page * index->page_size, &index->damage,
                                      "page %" PRIu64 " %s", page, what) != STATUS_OK;
    return STATUS_OK;
}

/* Each page has one use: one that is both live and free would be overwritten. */
static bool claim(struct lmdb_index *index, uint64_t page, enum page_use use)
{
    if (page < LMDB_META_PAGES || page >= index->page_count || index->page_uses[page] != PAGE_USE_UNSEEN ||
        (use == PAGE_USE_LIVE && page >= index->file_size / index->page_size))
        return false;
    index->page_uses[page] = (uint8_t)use;
    return true;
}

static void note_sum(struct lmdb_index *index, uint64_t number, const uint8_t *page)
{
    index->page_sums[number] = lmdb_page_sum(slice_of(page, index->page_size));
    index->summed_page_count++;
}

const struct stored_blob *lmdb_index_add_piece(struct lmdb_index *index, struct blob_key key, uint64_t page)
{
    if (index->blob_count == 0 || blob_key_compare(&index->blobs[index->blob_count - 1].key, &key) != 0) {
        index->blobs =
            memory_grow(index->blobs, &index->blob_capacity, index->blob_count + 1, sizeof *index->blobs);
        index->blobs[index->blob_count++] = (struct stored_blob){key, index->piece_count, 0};
    }
    index->piece_pages = memory_grow(index->piece_pages, &index->piece_capacity, index->piece_count + 1,
                                     sizeof *index->piece_pages);
    index->piece_pages[index->piece_count++] = page;
    index->blobs[index->blob_count - 1].piece_count++;
    return &index->blobs[index->blob_count - 1];
}

static void visit_piece(struct lmdb_index *index, uint64_t leaf, struct lmdb_node node)
{
    struct blob_key key = piece_key_blob(node.key);
    if ((key.kind != BLOB_MANIFEST && key.kind != BLOB_CHUNK) ||
        node.value.size != index->page_size - LMDB_PAGE_HEADER_SIZE ||
        !claim(index, node.page, PAGE_USE_LIVE)) {
        note_damage(index, leaf, "has an entry that is malformed or points to a wrong page");
        return;
    }
    const struct stored_blob *blob = lmdb_index_add_piece(index, key, node.page);
    /* A delete that was cut short leaves the first pieces, so there is never a gap. */
    if (be32toh(load_u32(node.key.data + KEY_AT_PIECE)) + 1 != blob->piece_count)
        note_damage(index, leaf, "has a piece out of sequence");
}

/* A count, then that many page numbers, falling. */
static bool claim_free_pages(struct lmdb_index *index, struct slice list)
{
    struct reader reader = reader_of(list);
    uint64_t previous = UINT64_MAX;
    for (uint64_t count = read_u64(&reader); count > 0; count--) {
        uint64_t page = read_u64(&reader);
        if (page >= previous || !claim(index, page, PAGE_USE_FREE))
            return false;
        previous = page;
        index->free_page_count++;
    }
    return !reader.failed;
}

/* Leaves `value` empty if its pages are wrong. */
static enum status read_overflow(struct walk *walk, struct lmdb_node node, struct buffer *value)
{
    struct lmdb_index *index = walk->index;
    if (node.page >= index->page_count)
        return STATUS_OK;
    uint8_t header[LMDB_PAGE_HEADER_SIZE];
    uint64_t offset = node.page * index->page_size;
    enum status status = file_read(&index->file, offset, header, sizeof header, walk->error);
    if (status != STATUS_OK)
        return status;
    uint32_t pages = lmdb_overflow_pages(header, node.page);
    if (sizeof header + node.value.size > pages * index->page_size)
        return STATUS_OK;
    for (uint32_t i = 0; i < pages; i++)
        if (!claim(index, node.page + i, PAGE_USE_LIVE))
            return STATUS_OK;
    size_t size = pages * index->page_size;
    status = file_read(&index->file, offset, buffer_reserve(value, size), size, walk->error);
    if (status != STATUS_OK)
        return status;
    for (uint32_t i = 0; i < pages; i++)
        note_sum(index, node.page + i, value->data + i * index->page_size);
    memmove(value->data, value->data + sizeof header, node.value.size);
    value->size = node.value.size;
    return STATUS_OK;
}

static enum status visit_free_list(struct walk *walk, uint64_t leaf, struct lmdb_node node)
{
    struct buffer overflow = {0};
    enum status status = STATUS_OK;
    if (!node.value.data) {
        status = read_overflow(walk, node, &overflow);
        node.value = buffer_slice(&overflow);
    }
    uint64_t freed_by = load_u64(node.key.data);
    if (status == STATUS_OK &&
        (freed_by == 0 || freed_by > walk->transaction || !claim_free_pages(walk->index, node.value)))
        note_damage(walk->index, leaf, "has a wrong list of free pages");
    buffer_free(&overflow);
    return status;
}

static int compare_keys(const struct walk *walk, struct slice a, struct slice b)
{
    if (!walk->free_tree)
        return slice_compare(a, b);
    return (load_u64(a.data) > load_u64(b.data)) - (load_u64(a.data) < load_u64(b.data));
}

/* The first key of a branch is not used. */
static bool keys_in_order(const struct walk *walk, struct slice page, size_t count, bool leaf,
                          struct bounds bounds)
{
    struct slice previous = bounds.low;
    for (size_t i = leaf ? 0 : 1; i < count; i++) {
        struct slice key = lmdb_node_at(page, i, leaf).key;
        if (key.size != (walk->free_tree ? sizeof(uint64_t) : PIECE_KEY_SIZE) ||
            (previous.size > 0 && compare_keys(walk, key, previous) < (i == 0 ? 0 : 1)))
            return false;
        previous = key;
    }
    return bounds.high.size == 0 || compare_keys(walk, previous, bounds.high) < 0;
}

static enum status walk_page(struct walk *walk, uint64_t number, unsigned depth, struct bounds bounds);

static enum status walk_nodes(struct walk *walk, struct slice page, uint64_t number, unsigned depth,
                              struct bounds bounds)
{
    bool leaf = depth == 1;
    size_t count = lmdb_check_page(page, number, leaf);
    if (count == 0 || !keys_in_order(walk, page, count, leaf, bounds))
        return note_damage(walk->index, number, "is malformed");
    enum status status = STATUS_OK;
    for (size_t i = 0; i < count && status == STATUS_OK; i++) {
        struct lmdb_node node = lmdb_node_at(page, i, leaf);
        if (!leaf) {
            struct bounds below = {i == 0 ? bounds.low : node.key,
                                   i + 1 == count ? bounds.high : lmdb_node_at(page, i + 1, false).key};
            status = walk_page(walk, node.page, depth - 1, below);
        } else if (walk->free_tree) {
            status = visit_free_list(walk, number, node);
        } else {
            visit_piece(walk->index, number, node);
        }
    }
    walk->entries += leaf ? count : 0;
    return status;
}

/* The caller frees it. NULL if it cannot be read. */
static uint8_t *read_page(const struct lmdb_index *index, uint64_t number, struct error *error)
{
    uint8_t *page = memory_allocate(index->page_size);
    if (file_read(&index->file, number * index->page_size, page, index->page_size, error) == STATUS_OK)
        return page;
    memory_free(page);
    return NULL;
}

static enum status walk_page(struct walk *walk, uint64_t number, unsigned depth, struct bounds bounds)
{
    struct lmdb_index *index = walk->index;
    if (!claim(index, number, PAGE_USE_LIVE))
        return note_damage(index, number, "is missing, or is used twice");
    struct error failure;
    bool on_edge = walk->edge[depth].bytes && walk->edge[depth].number == number;
    uint8_t *page = on_edge ? walk->edge[depth].bytes : read_page(index, number, &failure);
    enum status status = STATUS_OK;
    if (page) {
        note_sum(index, number, page);
        status = walk_nodes(walk, slice_of(page, index->page_size), number, depth, bounds);
    } else if (!index->damaged) {
        index->damaged = true;
        index->damage = failure;
    }
    if (!on_edge)
        memory_free(page);
    return status;
}

/* A snapshot appends, so each of its commits replaces these pages and leaves the rest of the tree alone. */
static void read_edge(struct walk *walk, const struct lmdb_tree *tree)
{
    uint64_t number = tree->root;
    for (unsigned depth = tree->depth; depth > 0 && number < walk->index->page_count; depth--) {
        struct error ignored;
        walk->edge[depth].number = number;
        walk->edge[depth].bytes = read_page(walk->index, number, &ignored);
        struct slice page = slice_of(walk->edge[depth].bytes, walk->index->page_size);
        size_t count = page.data && depth > 1 ? lmdb_check_page(page, number, false) : 0;
        if (count == 0)
            break;
        number = lmdb_node_at(page, count - 1, false).page;
    }
}

static enum status walk_tree(struct lmdb_index *index, const struct lmdb_meta *meta, bool free_tree,
                             struct error *error)
{
    const struct lmdb_tree *tree = free_tree ? &meta->free_tree : &meta->main_tree;
    struct walk walk = {index, free_tree, meta->transaction, .error = error};
    read_edge(&walk, tree);
    enum status status =
        tree->depth > 0 ? walk_page(&walk, tree->root, tree->depth, (struct bounds){0}) : STATUS_OK;
    for (size_t depth = 0; depth < COUNT_OF(walk.edge); depth++)
        memory_free(walk.edge[depth].bytes);
    if (status == STATUS_OK && walk.entries != tree->entries)
        note_damage(index, meta->transaction % LMDB_META_PAGES, "has a wrong count of entries");
    return status;
}

struct metas {
    uint8_t bytes[LMDB_META_PAGES][LMDB_META_SIZE];
    struct lmdb_meta parsed[LMDB_META_PAGES];
    bool valid[LMDB_META_PAGES];
    const struct lmdb_meta *newest; /* NULL if neither is valid */
};

/* Either meta page may be damaged, so this goes by where pages lie: each begins with its own number. */
static enum status find_page_size(struct lmdb_index *index, struct error *error)
{
    enum status status = file_size(&index->file, &index->file_size, error);
    index->page_size = LMDB_SMALLEST_PAGE;
    for (uint64_t page = 1; status == STATUS_OK && page < index->file_size / LMDB_SMALLEST_PAGE; page++) {
        for (size_t size = LMDB_SMALLEST_PAGE; size <= LMDB_LARGEST_PAGE; size *= 2) {
            uint8_t header[LMDB_PAGE_HEADER_SIZE];
            struct error ignored;
            if (file_read(&index->file, page * size, header, sizeof header, &ignored) == STATUS_OK &&
                lmdb_begins_page(header, page)) {
                index->page_size = size;
                return STATUS_OK;
            }
        }
    }
    return status;
}

static enum status read_metas(const struct lmdb_index *index, struct metas *metas, struct error *error)
{
    *metas = (struct metas){0};
    for (size_t i = 0; i < LMDB_META_PAGES; i++) {
        enum status status =
            file_read(&index->file, i * index->page_size, metas->bytes[i], LMDB_META_SIZE, error);
        if (status != STATUS_OK)
            return status;
        metas->valid[i] = lmdb_parse_meta(metas->bytes[i], i, &metas->parsed[i]) &&
                          metas->parsed[i].page_size == index->page_size &&
                          metas->parsed[i].transaction % LMDB_META_PAGES == i;
        if (metas->valid[i] && (!metas->newest || metas->parsed[i].transaction > metas->newest->transaction))
            metas->newest = &metas->parsed[i];
    }
    return STATUS_OK;
}

static enum status walk_blobs(struct lmdb_index *index, const struct metas *metas, struct error *error)
{
    const struct lmdb_meta *meta = metas->newest;
    for (size_t i = 0; i < LMDB_META_PAGES; i++)
        if (!meta || !metas->valid[i] || meta->transaction - metas->parsed[i].transaction > 1)
            note_damage(index, i, "is not a valid meta page");
    enum status status = file_size(&index->file, &index->file_size, error);
    if (!meta || status != STATUS_OK)
        return status;
    uint64_t page_limit = index->file_size / index->page_size + UNWRITTEN_PAGE_LIMIT;
    if (meta->last_page >= page_limit || index->file_size < LMDB_META_PAGES * index->page_size)
        note_damage(index, meta->transaction % LMDB_META_PAGES, "counts more pages than the file has");
    index->page_count = MIN(meta->last_page, page_limit) + 1;
    index->page_uses = memory_zeroed(index->page_count, 1);
    index->page_sums = memory_zeroed(index->page_count, sizeof *index->page_sums);
    index->meta = *meta;
    memcpy(index->meta_bytes, metas->bytes, sizeof metas->bytes);
    return walk_tree(index, meta, false, error);
}

static void forget_findings(struct lmdb_index *index)
{
    memory_free(index->blobs);
    memory_free(index->piece_pages);
    memory_free(index->page_uses);
    memory_free(index->page_sums);
    *index = (struct lmdb_index){.file = index->file, .page_size = index->page_size};
}

/* STATUS_BUSY if what it found may be the doing of a running server.
 *
 * LMDB reuses the pages that a commit replaces. One that was reused does not fit its place in the tree, so a
 * tree that passes is a committed one. The free list is of use only to the writer, whom nobody disturbs. */
static enum status walk_file(struct lmdb_index *index, struct error *error)
{
    struct metas before, after;
    enum status status = read_metas(index, &before, error);
    if (status == STATUS_OK)
        status = walk_blobs(index, &before, error);
    bool blobs_damaged = index->damaged;
    if (status == STATUS_OK && before.newest)
        status = walk_tree(index, before.newest, true, error);
    if (status == STATUS_OK)
        status = read_metas(index, &after, error);
    if (status != STATUS_OK || memcmp(before.bytes, after.bytes, sizeof before.bytes) == 0)
        return status;
    index->damaged = false;
    return blobs_damaged ? STATUS_BUSY : STATUS_OK;
}

enum status lmdb_index_open(struct lmdb_index *index, const struct folder *folder, const char *name,
                            struct error *error)
{
    *index = (struct lmdb_index){0};
    enum status status = file_open(&index->file, folder, name, DISK_READ, error);
    if (status == STATUS_NOT_FOUND)
        return STATUS_OK;
    if (status == STATUS_OK)
        status = find_page_size(index, error);
    if (status != STATUS_OK)
        return status;
    while ((status = walk_file(index, error)) == STATUS_BUSY)
        forget_findings(index);
    return status;
}

void lmdb_index_close(struct lmdb_index *index)
{
    file_close(&index->file);
    forget_findings(index);
}

const struct stored_blob *lmdb_index_find(const struct lmdb_index *index, struct blob_key key)
{
    if (index->blob_count == 0)
        return NULL;
    return bsearch(&key, index->blobs, index->blob_count, sizeof *index->blobs, blob_key_compare);
}

uint64_t lmdb_index_offset(const struct lmdb_index *index, const struct stored_blob *blob)
{
    return index->piece_pages[blob->first_piece] * index->page_size;
}

/* Reads pages that follow each other, and closes the gaps that their headers leave. */
static enum status read_run(const struct lmdb_index *index, uint64_t first, size_t count,
                            struct buffer *bytes, struct error *error)
{
    size_t page_size = index->page_size;
    uint8_t *pages = buffer_reserve(bytes, count * page_size);
    if (file_read(&index->file, first * page_size, pages, count * page_size, error) != STATUS_OK)
        return STATUS_DAMAGED;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *page = pages + i * page_size;
        if (lmdb_overflow_pages(page, first + i) != 1)
            return file_damaged(&index->file, (first + i) * page_size, error,
                                "page %" PRIu64 " has a wrong header", first + i);
        memmove(bytes->data + bytes->size, page + LMDB_PAGE_HEADER_SIZE, page_size - LMDB_PAGE_HEADER_SIZE);
        bytes->size += page_size - LMDB_PAGE_HEADER_SIZE;
    }
    return STATUS_OK;
}

enum status lmdb_index_read(const struct lmdb_index *index, const struct stored_blob *blob,
                            struct buffer *bytes, struct error *error)
{
    const uint64_t *pages = index->piece_pages + blob->first_piece;
    bytes->size = 0;
    buffer_reserve(bytes, blob->piece_count * index->page_size);
    enum status status = STATUS_OK;
    for (size_t done = 0, run; done < blob->piece_count && status == STATUS_OK; done += run) {
        run = 1;
        while (done + run < blob->piece_count && pages[done + run] == pages[done] + run)
            run++;
        status = read_run(index, pages[done], run, bytes, error);
    }
    return status;
}
