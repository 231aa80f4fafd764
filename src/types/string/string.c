#include "types/string/string.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/require.h"
#include "heap/block_table.h"
#include "structures/kernels/byte_kernel.h"
#include "types/string/packed_string_internal.h"

/* A page is its index, then the leading bytes of its span; the rest of the span is zero, as is all of
 * a span without a page. The last page always exists and ends where the string does. */
enum {
    INDEX_SIZE = sizeof(uint32_t),
    SLOT_SIZE = sizeof(struct page *),
    SHORT_WRITE_SIZE = 64,
    PAGE_WORK = 200,     /* fresh memory may fault */
    EMBSTR_MAX_SIZE = 44 /* up to here Redis calls a string "embstr" */
};

struct paged_string {
    struct object object;
    size_t size;
    struct block_table pages; /* by index. One far byte does not cost a slot for every page before it */
    enum string_fact fact;
    uint64_t remembered;
};

static const uint8_t zeros[STRING_PAGE_SPAN];

static struct paged_string *paged_of(const struct value *string)
{
    return CONTAINER_OF(string->object, struct paged_string, object);
}

static void free_slots(struct heap *heap, struct paged_string *paged)
{
    block_table_clear(&paged->pages, (struct page_owner){heap, paged->object.id}, SLOT_SIZE, NULL);
}

static struct slice stored_bytes(const struct page *page)
{
    return slice_of(page->bytes + INDEX_SIZE, page->size - INDEX_SIZE);
}

static size_t page_start(const struct page *page)
{
    return (size_t)load_u32(page->bytes) * STRING_PAGE_SPAN;
}

static size_t page_end(const struct page *page)
{
    return page_start(page) + stored_bytes(page).size;
}

static struct page *find_page(const struct paged_string *paged, size_t index)
{
    struct page **slot = block_table_find(&paged->pages, index, SLOT_SIZE);
    return slot ? *slot : NULL;
}

/* The first page at or after `*index`, which it leaves just past that page. NULL at the end. */
static struct page *next_page(const struct paged_string *paged, size_t *index)
{
    while (*index < paged->pages.capacity) {
        struct page **slot = block_table_find(&paged->pages, *index, SLOT_SIZE);
        *index += slot ? 1 : BLOCK_ITEMS - *index % BLOCK_ITEMS;
        if (slot && *slot)
            return *slot;
    }
    return NULL;
}

static struct page **make_slot(struct heap *heap, struct paged_string *paged, size_t index)
{
    struct page_owner owner = {heap, paged->object.id};
    if (index >= paged->pages.capacity)
        block_table_resize(&paged->pages, owner, MAX(index + 1, 2 * paged->pages.capacity), SLOT_SIZE);
    return block_table_touch(&paged->pages, owner, index, SLOT_SIZE);
}

/* Room for `size` bytes, which end within the span where they start. */
static uint8_t *open_in_page(struct heap *heap, struct paged_string *paged, size_t offset, size_t size)
{
    size_t index = offset / STRING_PAGE_SPAN, at = INDEX_SIZE + offset % STRING_PAGE_SPAN;
    struct page **slot = make_slot(heap, paged, index);
    size_t old_size = *slot ? (*slot)->size : INDEX_SIZE;
    if (!*slot) {
        *slot = page_create(heap, paged->object.id, PAGE_STRING, at + size);
        store_u32((*slot)->bytes, (uint32_t)index);
    } else if (at + size > old_size) {
        *slot = page_resize(heap, *slot, at + size);
    } else {
        *slot = page_touch(heap, *slot);
    }
    if (at > old_size)
        memset((*slot)->bytes + old_size, 0, at - old_size);
    paged->size = MAX(paged->size, offset + size);
    paged->fact = STRING_NO_FACT;
    return (*slot)->bytes + at;
}

static void write_in_page(struct heap *heap, struct paged_string *paged, size_t offset, struct slice bytes)
{
    /* For a memcpy of at most a span the compiler puts an instruction that is several times slower. */
    memmove(open_in_page(heap, paged, offset, bytes.size), bytes.data, bytes.size);
}

static void write_paged(struct heap *heap, struct paged_string *paged, size_t offset, struct slice bytes,
                        struct job *job)
{
    size_t final_size = MAX(paged->size, offset + bytes.size);
    for (size_t done = 0; done < bytes.size;) {
        size_t at = offset + done;
        size_t room = STRING_PAGE_SPAN - at % STRING_PAGE_SPAN;
        struct slice piece = slice_of(bytes.data + done, MIN(bytes.size - done, room));
        bool stays_a_hole = at + piece.size < final_size && !find_page(paged, at / STRING_PAGE_SPAN) &&
                            memcmp(piece.data, zeros, piece.size) == 0;
        if (!stays_a_hole)
            write_in_page(heap, paged, at, piece);
        done += piece.size;
        job_spend(job, PAGE_WORK);
    }
}

size_t string_size(const struct value *string)
{
    REQUIRE(string->encoding != COMPACT_ENCODING);
    return string->object ? paged_of(string)->size : string->flat.size;
}

struct slice string_piece(const struct value *string, size_t offset, size_t end)
{
    struct slice stored = string->flat;
    size_t at = offset;
    if (string->object) {
        const struct page *page = find_page(paged_of(string), offset / STRING_PAGE_SPAN);
        at = offset % STRING_PAGE_SPAN;
        /* As a guess, this lets a walk go on to the next page before this one's header has come. */
        if (page && page->size == INDEX_SIZE + STRING_PAGE_SPAN)
            return slice_of(page->bytes + INDEX_SIZE + at, MIN(STRING_PAGE_SPAN - at, end - offset));
        stored = page ? stored_bytes(page) : SLICE("");
    }
    if (at < stored.size)
        return slice_of(stored.data + at, MIN(stored.size - at, end - offset));
    return slice_of(zeros, MIN(STRING_PAGE_SPAN - offset % STRING_PAGE_SPAN, end - offset));
}

void string_read(const struct value *string, size_t offset, size_t size, uint8_t *out, struct job *job)
{
    for (size_t end = offset + size; offset < end;) {
        struct slice piece = string_piece(string, offset, end);
        out = slice_copy(out, piece);
        offset += piece.size;
        job_spend(job, string_work(piece.size));
    }
}

struct slice string_bytes(const struct value *string, struct arena *arena, struct job *job)
{
    if (!string->object)
        return string->flat;
    size_t size = string_size(string);
    uint8_t *copy = arena_allocate(arena, size);
    string_read(string, 0, size, copy, job);
    return slice_of(copy, size);
}

bool string_integer(const struct value *string, int64_t *integer)
{
    return !string->object && integer_parse(string->flat, integer);
}

void string_assign(struct value *string, struct slice bytes, struct job *job)
{
    REQUIRE(!string->object && bytes.size <= STRING_MAX_SIZE);
    if (bytes.size <= STRING_FLAT_MAX) {
        value_set_flat(string, STRING_WHOLE, bytes);
        return;
    }
    struct paged_string *paged = object_create(string->space->heap, sizeof(struct paged_string));
    write_paged(string->space->heap, paged, 0, bytes, job);
    value_set_object(string, STRING_PAGED, &paged->object);
}

static void write_flat(struct value *string, size_t offset, struct slice bytes)
{
    size_t old_size = string->flat.size, end = offset + bytes.size;
    uint8_t *flat = value_splice(string, old_size, 0, end > old_size ? end - old_size : 0);
    if (offset > old_size)
        memset(flat + old_size, 0, offset - old_size);
    slice_copy(flat + offset, bytes);
    string->encoding = STRING_EDITED;
}

static void write_keeping_ones(struct value *string, size_t offset, struct slice bytes)
{
    const struct byte_kernel *kernel = byte_kernel_fastest();
    struct paged_string *paged = paged_of(string);
    uint8_t old[SHORT_WRITE_SIZE];
    string_read(string, offset, bytes.size, old, NULL);
    paged->remembered += kernel->count_ones(bytes.data, bytes.size) - kernel->count_ones(old, bytes.size);
    write_paged(string->space->heap, paged, offset, bytes, NULL);
    paged->fact = STRING_ONES;
}

void string_write(struct value *string, size_t offset, struct slice bytes, struct job *job)
{
    REQUIRE(offset <= STRING_MAX_SIZE && bytes.size <= STRING_MAX_SIZE - offset);
    if (bytes.size == 0)
        return;
    struct heap *heap = string->space->heap;
    if (!string->object) {
        if (offset + bytes.size <= STRING_FLAT_MAX) {
            write_flat(string, offset, bytes);
            return;
        }
        struct paged_string *paged = object_create(heap, sizeof(struct paged_string));
        write_paged(heap, paged, 0, string->flat, NULL);
        value_set_object(string, STRING_PAGED, &paged->object);
    }
    if (paged_of(string)->fact == STRING_ONES && bytes.size <= SHORT_WRITE_SIZE)
        write_keeping_ones(string, offset, bytes);
    else
        write_paged(heap, paged_of(string), offset, bytes, job);
}

uint8_t *string_open_span(struct value *string, size_t offset, size_t size)
{
    struct heap *heap = string->space->heap;
    if (!string->object)
        value_set_object(string, STRING_PAGED, object_create(heap, sizeof(struct paged_string)));
    return open_in_page(heap, paged_of(string), offset, size);
}

void string_settle_span(struct value *string, size_t offset)
{
    struct paged_string *paged = paged_of(string);
    struct page *page = find_page(paged, offset / STRING_PAGE_SPAN);
    if (!slice_equal(stored_bytes(page), slice_of(zeros, sizeof zeros)))
        return;
    *make_slot(string->space->heap, paged, offset / STRING_PAGE_SPAN) = NULL;
    page_destroy(string->space->heap, page);
}

bool string_recall(const struct value *string, enum string_fact fact, uint64_t *number)
{
    if (!string->object || paged_of(string)->fact != fact)
        return false;
    *number = paged_of(string)->remembered;
    return true;
}

void string_remember(const struct value *string, enum string_fact fact, uint64_t number)
{
    if (!string->object)
        return;
    paged_of(string)->fact = fact;
    paged_of(string)->remembered = number;
}

bool string_page_valid(const struct page *page)
{
    return page->size > INDEX_SIZE && page->size <= INDEX_SIZE + STRING_PAGE_SPAN &&
           page_end(page) <= STRING_MAX_SIZE;
}

static uint64_t count(const struct value *string)
{
    return string_size(string);
}

static const char *encoding_name(const struct value *string)
{
    int64_t integer;
    if (string->encoding != STRING_WHOLE || string->flat.size > EMBSTR_MAX_SIZE)
        return "raw";
    return string_integer(string, &integer) ? "int" : "embstr";
}

static bool flat_valid(uint8_t encoding, struct slice flat)
{
    return (encoding == STRING_WHOLE || encoding == STRING_EDITED) && flat.size <= STRING_FLAT_MAX;
}

static const char *check(const struct value *string)
{
    if (!string->object)
        return flat_valid(string->encoding, string->flat) ? NULL
                                                          : "a flat string's encoding or size is wrong";
    const struct paged_string *paged = paged_of(string);
    if (string->encoding != STRING_PAGED || paged->size <= STRING_FLAT_MAX)
        return "a paged string's encoding or size is wrong";
    size_t end = 0, index = 0;
    for (const struct page *page; (page = next_page(paged, &index)); end = page_end(page))
        if (!string_page_valid(page) || page->owner != paged->object.id || load_u32(page->bytes) != index - 1)
            return "a string's page is malformed or out of place";
    return end == paged->size ? NULL : "a string does not end with its last page";
}

static struct object *copy(const struct value *string, struct job *job)
{
    struct heap *heap = string->space->heap;
    struct paged_string *twin = object_create(heap, sizeof(struct paged_string));
    size_t index = 0;
    for (const struct page *page; (page = next_page(paged_of(string), &index)); job_spend(job, PAGE_WORK))
        write_in_page(heap, twin, page_start(page), stored_bytes(page));
    return &twin->object;
}

static struct version *freeze(const struct value *string)
{
    return object_freeze(string, string->object, sizeof(struct paged_string));
}

static void destroy(struct value *string, struct job *job)
{
    struct paged_string *paged = paged_of(string);
    size_t index = 0;
    for (struct page *page; (page = next_page(paged, &index)); job_spend(job, PAGE_WORK))
        page_destroy(string->space->heap, page);
    free_slots(string->space->heap, paged);
}

static bool place_pages(struct heap *heap, struct paged_string *paged, struct page_list list)
{
    for (size_t i = 0; i < list.count; i++) {
        struct page **slot = make_slot(heap, paged, load_u32(list.pages[i]->bytes));
        if (*slot)
            return false;
        *slot = list.pages[i];
        paged->size = MAX(paged->size, page_end(*slot));
    }
    return paged->size > STRING_FLAT_MAX;
}

static bool adopt_pages(struct heap *heap, struct object *object)
{
    struct paged_string *paged = (struct paged_string *)object;
    if (place_pages(heap, paged, heap_adopt(heap, object->id, PAGE_STRING)))
        return true;
    free_slots(heap, paged);
    return false;
}

static struct object *adopt(struct value_space *space, uint8_t encoding, uint32_t id)
{
    struct paged_string empty = {.object = {id}};
    return encoding == STRING_PAGED ? object_adopt(space->heap, &empty, sizeof empty, adopt_pages) : NULL;
}

static size_t footprint(const struct value *string)
{
    const struct paged_string *paged = paged_of(string);
    size_t bytes = sizeof *paged + block_table_footprint(&paged->pages, SLOT_SIZE), index = 0;
    for (const struct page *page; (page = next_page(paged, &index));)
        bytes += page_footprint(page);
    return bytes;
}

static size_t rough_footprint(const struct value *string)
{
    const struct paged_string *paged = paged_of(string);
    size_t stride = paged->pages.capacity / SAMPLED_PAGES + 1;
    size_t index = 0, count = 0, taken = 0, size = 0;
    for (const struct page *page; (page = next_page(paged, &index)); count++) {
        if (count % stride == 0) {
            size += page_footprint(page);
            taken++;
        }
    }
    return block_table_footprint(&paged->pages, SLOT_SIZE) + size * count / MAX(taken, 1);
}

static void walk_elements(const struct value *string, struct element_walk *walk)
{
    for (size_t offset = 0, end = string_size(string); offset < end;) {
        struct slice piece = string_piece(string, offset, end);
        element_walk_deliver(walk, (struct element){.bytes = piece});
        offset += piece.size;
    }
}

static bool add_element(struct value *string, const struct element *element, struct job *job)
{
    struct slice bytes = element->bytes;
    size_t size = string_size(string);
    if (bytes.size > STRING_MAX_SIZE - size)
        return false;
    if (size == 0)
        string_assign(string, bytes, job);
    else
        string_write(string, size, bytes, job);
    return true;
}

const struct value_class string_class = {
    .name = "string",
    .count = count,
    .encoding_name = encoding_name,
    .flat_valid = flat_valid,
    .check = check,
    .compact = &packed_string_class,
    .walk = walk_elements,
    .add = add_element,
    .copy = copy,
    .freeze = freeze,
    .destroy = destroy,
    .adopt = adopt,
    .footprint = footprint,
    .rough_footprint = rough_footprint,
};
