/* The bytes of an intset, or of one page of integers: whichever validator accepts them, they are read in
 * every way and then changed. */
#include "base/memory.h"
#include "base/random.h"
#include "base/require.h"
#include "structures/integers/intset.h"
#include "tests/fuzz/fuzz.h"

enum {
    CHANGES = 100
};

static void read_all(struct integers_layout layout)
{
    struct integers_iterator iterator;
    integers_iterate_layout(layout, 0, &iterator);
    size_t rank = 0;
    for (uint64_t key, previous = 0; integers_next(&iterator, &key); rank++, previous = key) {
        REQUIRE(rank < layout.count && (!rank || key > previous));
        if (rank % (1 + layout.count / CHANGES) == 0)
            REQUIRE(integers_layout_at(&layout, rank) == key && integers_layout_contains(&layout, key));
    }
    REQUIRE(rank == layout.count);
}

static uint64_t near(uint64_t key, struct random *random)
{
    uint64_t reach = (uint64_t)1 << random_below(random, 3) * random_below(random, 30);
    return key - reach + random_below(random, 2 * reach + 1);
}

static void change_intset(struct slice flat, struct random *random)
{
    struct buffer bytes = {0};
    buffer_append(&bytes, flat);
    for (unsigned i = 0; i < CHANGES && bytes.size; i++) {
        struct integers_layout layout = intset_layout(buffer_slice(&bytes));
        uint64_t key = near(integers_layout_at(&layout, random_below(random, layout.count)), random);
        struct packed_edit edit;
        if (packed_plan_remove(&layout, key, &edit) ||
            (layout.count < INTSET_MAX_COUNT && packed_plan_add(&layout, key, &edit)))
            intset_apply(&bytes, &edit);
        REQUIRE(intset_valid(buffer_slice(&bytes)));
    }
    buffer_free(&bytes);
}

/* Of a set that begins with the page as it is, or as a builder takes it. */
static void change_set(const struct page *page, bool is_built, struct random *random)
{
    struct heap *heap = heap_create((struct hash_key){{0}});
    struct integers set = integers_empty(heap, heap_register(heap, heap));
    struct integers_builder builder;
    integers_build(&builder, &set, NULL);
    if (is_built)
        integers_builder_add_page(&builder, page);
    else
        integers_append_image(&set, page);
    integers_builder_finish(&builder);
    uint64_t count = integers_layout_of(page).count;
    for (unsigned i = 0; i < CHANGES && count; i++) {
        uint64_t key = near(integers_at(&set, random_below(random, count)), random);
        count += integers_add(&set, key) ? 1 : -(uint64_t)integers_remove(&set, key);
    }
    REQUIRE(!integers_check(&set) && integers_count(&set) == count);
    page_tree_clear(&set.tree, NULL);
    heap_destroy(heap);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice bytes = slice_of(data, size);
    struct random random = random_seeded(size);
    if (intset_valid(bytes)) {
        read_all(intset_layout(bytes));
        change_intset(bytes, &random);
    }
    struct page *page = memory_allocate(sizeof *page + size);
    *page = (struct page){.size = (uint32_t)size, .kind = PAGE_INTEGERS};
    slice_copy(page->bytes, bytes);
    if (integers_page_valid(page)) {
        read_all(integers_layout_of(page));
        change_set(page, false, &random);
        change_set(page, true, &random);
    }
    memory_free(page);
    return 0;
}
