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
static uint64_t guess_pieces(const struct survey *survey, uint64_t page)
{
    uint8_t start[LMDB_PAGE_HEADER_SIZE + BLOB_HEADER_SIZE];
    const uint8_t *header = start + LMDB_PAGE_HEADER_SIZE;
    struct error ignored;
    if (file_read(&survey->file, page * survey->page_size, start, sizeof start, &ignored) != STATUS_OK ||
        lmdb_overflow_pages(start, page) != 1 || load_u32(header + AT_VERSION) != FORMAT_VERSION ||
        (load_u32(header + AT_KIND) != BLOB_MANIFEST && load_u32(header + AT_KIND) != BLOB_CHUNK))
        return 0;
    uint64_t count = howmany(BLOB_HEADER_SIZE + (uint64_t)load_u32(header + AT_STORED_SIZE),
                             survey->page_size - LMDB_PAGE_HEADER_SIZE);
    return page + count <= survey->file_size / survey->page_size ? count : 0;
}

/* On success its pieces stay in the survey's list. */
static bool try_page(struct survey *survey, uint64_t page, struct buffer *bytes, struct stored_blob *found)
{
    uint64_t count = guess_pieces(survey, page);
    if (count == 0)
        return false;
    *found = (struct stored_blob){.first_piece = survey->piece_count, .piece_count = (uint32_t)count};
    survey->piece_pages = memory_grow(survey->piece_pages, &survey->piece_capacity,
                                      survey->piece_count + count, sizeof *survey->piece_pages);
    for (uint64_t i = 0; i < count; i++)
        survey->piece_pages[survey->piece_count + i] = page + i;
    struct blob blob;
    struct error ignored;
    if (survey_read(survey, found, bytes, &ignored) != STATUS_OK ||
        blob_parse(buffer_slice(bytes), &blob, &ignored) != STATUS_OK)
        return false;
    found->key = blob.key;
    survey->piece_count += count;
    return true;
}

static int compare_blobs(const void *left, const void *right)
{
    const struct stored_blob *a = left, *b = right;
    return a->key.kind != b->key.kind ? (int)a->key.kind - (int)b->key.kind
                                      : chunk_id_compare(&a->key.id, &b->key.id);
}

void carve_blobs(struct survey *survey)
{
    struct buffer bytes = {0};
    size_t count =
        survey->blob_count; /* the survey's own stays as it is meanwhile, so that it can be searched */
    for (uint64_t page = LMDB_META_PAGES; page < survey->file_size / survey->page_size; page++) {
        struct stored_blob found;
        struct blob blob;
        struct error ignored;
        if (!try_page(survey, page, &bytes, &found))
            continue;
        page += found.piece_count - 1;
        const struct stored_blob *known = survey_find(survey, found.key);
        if (!known) {
            survey->blobs = memory_grow(survey->blobs, &survey->blob_capacity, count + 1, sizeof found);
            survey->blobs[count++] = found;
        } else if (snapshot_read_blob(survey, found.key, &bytes, &blob, &ignored) != STATUS_OK) {
            survey->blobs[known - survey->blobs] = found;
        }
    }
    survey->blob_count = count;
    if (count > 0)
        qsort(survey->blobs, count, sizeof *survey->blobs, compare_blobs);
    buffer_free(&bytes);
}
