/* Takes a record apart into its changes, by the rows of all the ops. */
#pragma once

#include "engine/changes/change.h"

extern const struct change_family key_changes;
extern const struct change_family string_changes;
extern const struct change_family list_changes;
extern const struct change_family set_changes;
extern const struct change_family zset_changes;
extern const struct change_family hash_changes;
extern const struct change_family member_deadline_changes;
extern const struct change_family value_changes;

/* NULL if there is no such op. */
const struct change_kind *change_kind_of(uint8_t op);

/* Takes the next change from a record, checking its shape. False if it is malformed. */
MUST_USE bool change_next(struct reader *record, struct change *change);
