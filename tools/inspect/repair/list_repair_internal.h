/* Follows the elements of a live list, to tell which are the wanted list's, which are unwanted, and which
 * later writes have brought. Elements have no names, so each is known by its place. */
#pragma once

#include "engine/changes/change.h"
#include "tools/inspect/keys/comparison.h"

/* Elements that the two lists share at their ends count as the same, and the live list's others as unwanted.
 * A missing list is an empty one. The wanted list is the caller's, and does not change while this lasts. */
struct list_repair *list_repair_create(const struct value *live, const struct value *wanted);
void list_repair_destroy(struct list_repair *repair);

/* These two take a change to the live list, before it is applied. */

/* What it adds is unwanted, and what it removes or overwrites is wanted back. */
void list_repair_take_unwanted(struct list_repair *repair, const struct change *change,
                               const struct value *live);
/* What it does stands. `overruled` gets each difference that is thereby settled. */
void list_repair_take_later(struct list_repair *repair, const struct change *change, const struct value *live,
                            const struct value *wanted, struct difference_visitor overruled);

/* The two lists change roles. No later change was taken yet. */
void list_repair_invert(struct list_repair *repair);

/* Whether the repaired list would have no elements. */
bool list_repair_is_empty(const struct list_repair *repair);

/* Returns the repaired list, owning, and tells `needed` how it differs from the live one. An element that a
 * later write has pushed again is not brought back too, and goes to `overruled`. Only destroying may follow.
 */
struct value list_repair_finish(struct list_repair *repair, const struct value *live,
                                const struct value *wanted, struct difference_visitor needed,
                                struct difference_visitor overruled);
