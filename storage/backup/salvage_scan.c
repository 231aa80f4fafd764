#include "storage/backup/salvage_scan_internal.h"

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
static uint64_t guess_pieces(const struct lmdb_index *index, uint64_t page)
{
    uint8_t start[LMDB_PAGE_HEADER_SIZE + BLOB_HEADER_SIZE];
    const uint8_t *header = start + LMDB_PAGE_HEADER_SIZE;
    struct error ignored;
    if (file_read(&index->file, page * index->page_size, start, sizeof start, &ignored) != STATUS_OK ||
        lmdb_overflow_pages(start, page) != 1 || load_u32(header + AT_VERSION) != FORMAT_VERSION ||
        (load_u32(header + AT_KIND) != BLOB_MANIFEST && load_u32(header + AT_KIND) != BLOB_CHUNK))
        return 0;
    uint64_t count = howmany(BLOB_HEADER_SIZE + (uint64_t)load_u32(header + AT_STORED_SIZE),
                             index->page_size - LMDB_PAGE_HEADER_SIZE);
    return page + count <= index->file_size / index->page_size ? count : 0;
}

/* On success its pieces stay in the index's list. */
static bool try_page(struct lmdb_index *index, uint64_t page, struct buffer *bytes, struct stored_blob *found)
{
    uint64_t count = guess_pieces(index, page);
    if (count == 0)
        return false;
    *found = (struct stored_blob){.first_piece = index->piece_count, .piece_count = (uint32_t)count};
    index->piece_pages = memory_grow(index->piece_pages, &index->piece_capacity, index->piece_count + count,
                                     sizeof *index->piece_pages);
    for (uint64_t i = 0; i < count; i++)
        index->piece_pages[index->piece_count + i] = page + i;
    struct blob blob;
    struct error ignored;
    if (lmdb_index_read(index, found, bytes, &ignored) != STATUS_OK ||
        blob_parse(buffer_slice(bytes), &blob, &ignored) != STATUS_OK)
        return false;
    found->key = blob.key;
    index->piece_count += count;
    return true;
}

void salvage_scan(struct lmdb_index *index)
{
    struct buffer bytes = {0};
    /* The index keeps its own count meanwhile, so that it can be searched. */
    size_t count = index->blob_count;
    for (uint64_t page = LMDB_META_PAGES; page < index->file_size / index->page_size; page++) {
        struct stored_blob found;
        struct blob blob;
        struct error ignored;
        if (!try_page(index, page, &bytes, &found))
            continue;
        page += found.piece_count - 1;
        const struct stored_blob *known = lmdb_index_find(index, found.key);
        if (!known) {
            index->blobs = memory_grow(index->blobs, &index->blob_capacity, count + 1, sizeof found);
            index->blobs[count++] = found;
        } else if (snapshot_read_blob(index, found.key, &bytes, &blob, &ignored) != STATUS_OK) {
            index->blobs[known - index->blobs] = found;
        }
    }
    index->blob_count = count;
    if (count > 0)
        qsort(index->blobs, count, sizeof *index->blobs, blob_key_compare);
    buffer_free(&bytes);
}
