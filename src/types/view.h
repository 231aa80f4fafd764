/* Views: values frozen at one moment.
 *
 * A view shares its pages with the live value, which may then be changed in any way or destroyed. A writer
 * copies the pages that it reaches and the path to them, so taking a view takes constant time. Views of one
 * value with no change between them share everything. They may be released in any order, but all before
 * their heap is destroyed.
 *
 * Threads. While nobody changes a value, be it a view's or a live one, any thread may read it with the calls
 * that take a `const struct value *`, whatever the data thread does to other values. To read a set's members
 * it needs a handle whose space is frozen (types/value_space.h). These are exempt, and are for the data
 * thread even on a view:
 *   - set_scan, which keeps its bookmarks in the heap;
 *   - the calls that make a value, since they take pages from the heap: value_copy, zset_copy_ranks,
 *     bitmap_combine and the like;
 *   - any use of `space->random` or `space->limits`.
 * The flat bytes of a live value may lie in the table of keys, where they move. A view has its own. */
#pragma once

#include "heap/version.h"
#include "structures/hashtable/hashtable.h"
#include "types/value.h"

struct view;

/* For the data thread. The value has any type and encoding, and is not in the middle of a change. */
struct view *view_take(const struct value *value);
/* For any thread. It lasts as long as the view. */
const struct value *view_value(const struct view *view);

/* The same for a table that has its owner's id to itself. Only the table's own keys and values are frozen,
 * and not the objects whose ids they may hold. */
struct view *view_take_table(const struct hashtable *table);
const struct hashtable *view_table(const struct view *view);

/* For the data thread, once nobody reads the view. Frees what only it kept alive, which heap_viewed_size
 * counts. The job needs no lock on the live value. */
void view_release(struct view *view, struct job *job);
