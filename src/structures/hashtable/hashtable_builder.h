/* Fills an empty hashtable in bulk, from distinct keys in hash order. It copies what it is given, and the
 * table may be used once it has finished. The caller reports the work to its job. */
#pragma once

#include "heap/page_image.h"
#include "structures/hashtable/hashtable.h"

/* Whether two pages hold bare keys of one size after one prefix, so that their cells mean the same. */
static inline bool hashtable_cells_alike(const struct hashtable_layout *layout,
                                         const struct hashtable_layout *other)
{
    return !layout->ends && !other->ends && !layout->has_values && !other->has_values &&
           layout->stride == other->stride && short_slice_equal(layout->prefix, other->prefix);
}

struct hashtable_builder;

/* With `images` it leaves the table alone and adds its pages there, on any thread, for
 * hashtable_append_image. It then takes only picks, and the images refer to the overflow pages of those. */
struct hashtable_builder *hashtable_build(struct hashtable *table, struct buffer *images);
void hashtable_builder_add(struct hashtable_builder *builder, uint32_t hash, struct slice key,
                           struct slice value);
/* Adds keys of other tables' pages, without their values. A pick is an index into `layouts` in its high 32
 * bits, and the index of an entry of that page in its low ones. */
void hashtable_builder_add_picks(struct hashtable_builder *builder,
                                 const struct hashtable_layout *const *layouts, const uint64_t *picks,
                                 size_t count);
/* Frees the builder. */
void hashtable_builder_finish(struct hashtable_builder *builder);
