/* The commands that bring one key of a target server into a given state. The states are of one key, and
 * either may be missing. The key's deadline changes with its value, and a pipe that breaks leaves no half of
 * a key that is written whole. */
#pragma once

#include "tools/inspect/keys/catalog.h"
#include "tools/inspect/output/resp.h"
#include "types/list/list.h"

/* Only if the target lacks the key. */
void patch_create(struct resp *resp, const struct stored_key *key);
/* Also adds the members and fields that the target's key lacks, if that has the same type. */
void patch_merge(struct resp *resp, const struct stored_key *key);
/* Whatever the target has. */
void patch_replace(struct resp *resp, const struct stored_key *key);

/* For a target that has `old`, and no other writers. What has expired by `now_ms` is not counted on. */
void patch_change(struct resp *resp, const struct stored_key *old, const struct stored_key *new,
                  int64_t now_ms);

/* How clients have lately used a list. All zeros will do if they have not. */
struct list_traffic {
    enum list_end old_end; /* where they pop, or else opposite to where they push */
    bool pops;
};

/* For a target that had `old` a moment ago. Whatever is no longer as it was there is left alone, so that
 * sending the commands twice does no harm. */
void patch_change_unless_touched(struct resp *resp, const struct stored_key *old,
                                 const struct stored_key *new, struct list_traffic traffic);
