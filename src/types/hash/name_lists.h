/* The lists of field names that the small hashes of a store share. Each has a number, by which the entries of
 * keys refer to it, and a page of its own. docs/format/hashes-and-lists.md gives the bytes.
 *
 * 1. A list lives while an entry holds it. The counts are not stored: a load makes them anew.
 * 2. A list is made only once several keys have been stored with its names, and the more lists there are,
 *    the more keys it takes. So names that one hash has alone cost nothing here, and crowd out no others.
 * 3. Numbers are private to a store, and are used again.
 *
 * Names, here, are a count and a run of cells. Everything is for the data thread. */
#pragma once

#include "heap/page.h"

enum {
    NO_NAME_LIST = 0,
    NAME_LIST_LIMIT = 16384, /* above every number */
};

struct name_lists;

struct name_lists *name_lists_create(struct heap *heap);
/* Leaves any pages to the heap. */
void name_lists_destroy(struct name_lists *lists);

/* The list of these names, or NO_NAME_LIST. */
uint16_t name_list_find(const struct name_lists *lists, struct slice names);
/* The same for a key that is being stored with them, which may make the list. That must then be held. */
uint16_t name_list_offer(struct name_lists *lists, struct slice names, uint32_t key_hash);
void name_list_hold(struct name_lists *lists, uint16_t number);
void name_list_release(struct name_lists *lists, uint16_t number);

/* For any number. */
bool name_list_exists(const struct name_lists *lists, uint16_t number);
/* They last as long as the list. */
struct slice name_list_names(const struct name_lists *lists, uint16_t number);
/* A list's memory, divided among its holders. */
size_t name_list_share(const struct name_lists *lists, uint16_t number);

/* Whether a page from disk is safe to read. */
bool name_list_page_valid(const struct page *page);
/* Takes up the stored pages. False if two have one number, of which it takes the first. */
MUST_USE bool name_lists_adopt(struct name_lists *lists);
/* Once the heap's load has finished: drops the lists that only a database on its way out still held. */
void name_lists_drop_unheld(struct name_lists *lists);

/* Checks every invariant. Returns what is broken, or NULL. */
const char *name_lists_check(const struct name_lists *lists);
