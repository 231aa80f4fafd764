#include "types/hash/name_lists.h"

#include "base/memory.h"
#include "base/require.h"
#include "types/hash/cells_internal.h"

#include <xxhash.h>

enum {
    NUMBER_SIZE = sizeof(uint16_t),
    BUCKETS = NAME_LIST_LIMIT / 4,
    CANDIDATES = 1024,
    /* It takes this many keys to make a list, and one more for each so many lists that there are. */
    FEWEST_KEYS = 4,
    LISTS_A_KEY = 64,
};

struct name_list {
    struct page *page; /* NULL if the number is unused */
    uint64_t holders;
    uint32_t hash;
    uint16_t next; /* in its bucket, or among the unused numbers */
};

/* Names that have no list yet. Others of the same slot wear their count down before they replace them, so
 * common names get through a flood of rare ones. */
struct candidate {
    uint32_t hash;
    uint16_t last_key; /* so that rewriting one key counts once */
    uint16_t keys;
};

struct name_lists {
    struct heap *heap;
    struct name_list *by_number;
    size_t capacity;
    size_t number_limit; /* above every number that was ever used */
    size_t count;
    uint16_t first_unused;
    uint16_t buckets[BUCKETS];
    struct candidate candidates[CANDIDATES];
};

struct name_lists *name_lists_create(struct heap *heap)
{
    struct name_lists *lists = memory_zeroed(1, sizeof *lists);
    lists->heap = heap;
    lists->number_limit = NO_NAME_LIST + 1;
    return lists;
}

void name_lists_destroy(struct name_lists *lists)
{
    memory_free(lists->by_number);
    memory_free(lists);
}

static struct slice names_in(const struct page *page)
{
    return slice_of(page->bytes + NUMBER_SIZE, page->size - NUMBER_SIZE);
}

bool name_list_exists(const struct name_lists *lists, uint16_t number)
{
    return number != NO_NAME_LIST && number < lists->number_limit && lists->by_number[number].page;
}

struct slice name_list_names(const struct name_lists *lists, uint16_t number)
{
    return names_in(lists->by_number[number].page);
}

/* Names may be kilobytes long and are hashed at every write, which SipHash is too slow for. */
static uint32_t hash_of(const struct name_lists *lists, struct slice names)
{
    return (uint32_t)XXH3_64bits_withSeed(names.data, names.size, lists->heap->hash_key.words[0]);
}

static uint16_t find(const struct name_lists *lists, uint32_t hash, struct slice names)
{
    uint16_t number = lists->buckets[hash % BUCKETS];
    while (number != NO_NAME_LIST &&
           (lists->by_number[number].hash != hash || !slice_equal(name_list_names(lists, number), names)))
        number = lists->by_number[number].next;
    return number;
}

uint16_t name_list_find(const struct name_lists *lists, struct slice names)
{
    return find(lists, hash_of(lists, names), names);
}

static void raise_number_limit(struct name_lists *lists, size_t limit)
{
    lists->by_number = memory_grow(lists->by_number, &lists->capacity, limit, sizeof *lists->by_number);
    for (; lists->number_limit < limit; lists->number_limit++)
        lists->by_number[lists->number_limit] = (struct name_list){0};
}

static void link_page(struct name_lists *lists, struct page *page)
{
    uint16_t number = load_u16(page->bytes);
    uint32_t hash = hash_of(lists, names_in(page));
    lists->by_number[number] = (struct name_list){page, .hash = hash, .next = lists->buckets[hash % BUCKETS]};
    lists->buckets[hash % BUCKETS] = number;
    lists->count++;
}

static uint16_t take_number(struct name_lists *lists)
{
    uint16_t number = lists->first_unused;
    if (number == NO_NAME_LIST) {
        raise_number_limit(lists, lists->number_limit + 1);
        return (uint16_t)(lists->number_limit - 1);
    }
    lists->first_unused = lists->by_number[number].next;
    return number;
}

static void give_number(struct name_lists *lists, uint16_t number)
{
    lists->by_number[number] = (struct name_list){.next = lists->first_unused};
    lists->first_unused = number;
}

/* Returns whether enough keys have now had the names. */
static bool count_candidate(struct name_lists *lists, uint32_t hash, uint16_t key)
{
    struct candidate *candidate = &lists->candidates[hash % CANDIDATES];
    if (candidate->hash != hash && candidate->keys > 1) {
        candidate->keys--;
    } else if (candidate->hash != hash) {
        *candidate = (struct candidate){hash, key, 1};
    } else if (candidate->last_key != key) {
        candidate->last_key = key;
        if (++candidate->keys >= FEWEST_KEYS + lists->count / LISTS_A_KEY) {
            *candidate = (struct candidate){0};
            return true;
        }
    }
    return false;
}

uint16_t name_list_offer(struct name_lists *lists, struct slice names, uint32_t key_hash)
{
    uint32_t hash = hash_of(lists, names);
    uint16_t number = find(lists, hash, names);
    if (number != NO_NAME_LIST || lists->count == NAME_LIST_LIMIT - 1 ||
        !count_candidate(lists, hash, (uint16_t)key_hash))
        return number;
    number = take_number(lists);
    struct page *page = page_create(lists->heap, OWNER_NAME_LISTS, PAGE_NAME_LIST, NUMBER_SIZE + names.size);
    store_u16(page->bytes, number);
    slice_copy(page->bytes + NUMBER_SIZE, names);
    link_page(lists, page);
    return number;
}

void name_list_hold(struct name_lists *lists, uint16_t number)
{
    lists->by_number[number].holders++;
}

static void drop(struct name_lists *lists, uint16_t number)
{
    struct name_list *list = &lists->by_number[number];
    uint16_t *link = &lists->buckets[list->hash % BUCKETS];
    while (*link != number)
        link = &lists->by_number[*link].next;
    *link = list->next;
    page_destroy(lists->heap, list->page);
    give_number(lists, number);
    lists->count--;
}

void name_list_release(struct name_lists *lists, uint16_t number)
{
    REQUIRE(lists->by_number[number].holders > 0);
    if (--lists->by_number[number].holders == 0)
        drop(lists, number);
}

size_t name_list_share(const struct name_lists *lists, uint16_t number)
{
    const struct name_list *list = &lists->by_number[number];
    return (page_footprint(list->page) + sizeof *list) / MAX(list->holders, 1);
}

bool name_list_page_valid(const struct page *page)
{
    if (page->size < NUMBER_SIZE + 2)
        return false;
    uint16_t number = load_u16(page->bytes);
    struct slice names = names_in(page);
    return number != NO_NAME_LIST && number < NAME_LIST_LIMIT && names.data[0] <= RUN_CELL_LIMIT &&
           1 + run_size_within(slice_of(names.data + 1, names.size - 1), names.data[0]) == names.size;
}

bool name_lists_adopt(struct name_lists *lists)
{
    if (!heap_claim_reserved(lists->heap, OWNER_NAME_LISTS))
        return false;
    struct page_list list = heap_adopt(lists->heap, OWNER_NAME_LISTS, PAGE_NAME_LIST);
    for (size_t i = 0; i < list.count; i++) {
        uint16_t number = load_u16(list.pages[i]->bytes);
        raise_number_limit(lists, (size_t)number + 1);
        if (!name_list_exists(lists, number))
            link_page(lists, list.pages[i]);
    }
    return lists->count == list.count;
}

void name_lists_drop_unheld(struct name_lists *lists)
{
    for (uint16_t number = (uint16_t)(lists->number_limit - 1); number != NO_NAME_LIST; number--) {
        if (!lists->by_number[number].page)
            give_number(lists, number);
        else if (lists->by_number[number].holders == 0)
            drop(lists, number);
    }
}

const char *name_lists_check(const struct name_lists *lists)
{
    size_t count = 0, unused = 0;
    for (uint16_t number = lists->first_unused; number != NO_NAME_LIST;
         number = lists->by_number[number].next)
        if (lists->by_number[number].page || ++unused >= lists->number_limit)
            return "the unused numbers of name lists are wrong";
    for (uint16_t number = NO_NAME_LIST + 1; number < lists->number_limit; number++) {
        const struct name_list *list = &lists->by_number[number];
        if (!list->page)
            continue;
        count++;
        if (!name_list_page_valid(list->page) || load_u16(list->page->bytes) != number)
            return "a name list is malformed";
        if (name_list_find(lists, names_in(list->page)) != number)
            return "a name list is there twice, or cannot be found";
        if (list->holders == 0)
            return "a name list has outlived its hashes";
    }
    return count == lists->count && 1 + count + unused == lists->number_limit
               ? NULL
               : "the name lists are miscounted";
}
