#include "storage/recovery/salvage_scan.h"

#include "base/memory.h"
#include "storage/snapshot/snapshot_reader.h"

#include <stdlib.h>

/* In a blob's header. */
enum {
    AT_VERSION = 8,
    AT_KIND = 12,
    AT_STORED_SIZE = 28,
};

/* How many pages a blob that began on this one would take; 0 if none can. */
static uint64_t guess_pieces(const struct lmdb_index *lmdb_index, uint64_t page)
{
    uint8_t start[LMDB_PAGE_HEADER_SIZE + BLOB_HEADER_SIZE];
    const uint8_t *header = start + LMDB_PAGE_HEADER_SIZE;
    struct error ignored;
    if (file_read(&lmdb_index->file, page * lmdb_index->page_size, start, sizeof start, &ignored) !=
            STATUS_OK ||
        lmdb_overflow_pages(start, page) != 1 || load_u32(header + AT_VERSION) != FORMAT_VERSION ||
        (load_u32(header + AT_KIND) != BLOB_MANIFEST && load_u32(header + AT_KIND) != BLOB_CHUNK))
        return 0;
    uint64_t count = howmany(BLOB_HEADER_SIZE + (uint64_t)load_u32(header + AT_STORED_SIZE),
                             lmdb_index->page_size - LMDB_PAGE_HEADER_SIZE);
    return page + count <= lmdb_index->file_size / lmdb_index->page_size ? count : 0;
}

/* On success its pieces stay in the LMDB index's list. */
static bool try_page(struct lmdb_index *lmdb_index, uint64_t page, struct buffer *bytes,
                     struct stored_blob *found)
{
    uint64_t count = guess_pieces(lmdb_index, page);
    if (count == 0)
        return false;
    *found = (struct stored_blob){.first_piece = lmdb_index->piece_count, .piece_count = (uint32_t)count};
    lmdb_index->piece_pages = memory_grow(lmdb_index->piece_pages, &lmdb_index->piece_capacity,
                                          lmdb_index->piece_count + count, sizeof *lmdb_index->piece_pages);
    for (uint64_t i = 0; i < count; i++)
        lmdb_index->piece_pages[lmdb_index->piece_count + i] = page + i;
    struct blob blob;
    struct error ignored;
    if (lmdb_index_read(lmdb_index, found, bytes, &ignored) != STATUS_OK ||
        blob_parse(buffer_slice(bytes), &blob, &ignored) != STATUS_OK)
        return false;
    found->key = blob.key;
    lmdb_index->piece_count += count;
    return true;
}

static int compare_blobs(const void *left, const void *right)
{
    const struct stored_blob *a = left, *b = right;
    return a->key.kind != b->key.kind ? (int)a->key.kind - (int)b->key.kind
                                      : chunk_id_compare(&a->key.id, &b->key.id);
}

void carve_blobs(struct lmdb_index *lmdb_index)
{
    struct buffer bytes = {0};
    size_t count =
        lmdb_index
            ->blob_count; /* the LMDB index's own stays as it is meanwhile, so that it can be searched */
    for (uint64_t page = LMDB_META_PAGES; page < lmdb_index->file_size / lmdb_index->page_size; page++) {
        struct stored_blob found;
        struct blob blob;
        struct error ignored;
        if (!try_page(lmdb_index, page, &bytes, &found))
            continue;
        page += found.piece_count - 1;
        const struct stored_blob *known = lmdb_index_find(lmdb_index, found.key);
        if (!known) {
            lmdb_index->blobs =
                memory_grow(lmdb_index->blobs, &lmdb_index->blob_capacity, count + 1, sizeof found);
            lmdb_index->blobs[count++] = found;
        } else if (snapshot_read_blob(lmdb_index, found.key, &bytes, &blob, &ignored) != STATUS_OK) {
            lmdb_index->blobs[known - lmdb_index->blobs] = found;
        }
    }
    lmdb_index->blob_count = count;
    if (count > 0)
        qsort(lmdb_index->blobs, count, sizeof *lmdb_index->blobs, compare_blobs);
    buffer_free(&bytes);
}
