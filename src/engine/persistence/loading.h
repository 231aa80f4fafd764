/* An engine without a store: how start-up fills one, and how the tools read and write whole stores.
 *
 * It answers transactions like any other, but logs nothing. A transaction that begins at moment 0 sees
 * nothing as expired. */
#pragma once

#include "engine/engine.h"
#include "storage/common/consumer.h"

/* Empty. The options' directory and disk are not used. */
struct engine *engine_create(const struct engine_options *options);

/* Replaces the engine's contents by the snapshot that it is given, then replays the records. After
 * a failure the engine may only be destroyed, or given to a consumer again. */
struct store_consumer engine_consumer(struct engine *engine);

/* Appends the root of a store that holds nothing. A seed of 0 is unpredictable. */
void engine_encode_empty_root(uint64_t seed, struct buffer *root);
/* Whether a snapshot with this root is one that this version reads. */
MUST_USE enum status engine_check_root(struct slice root, struct error *error);

/* Applies a record that stands in a log at `lsn`, without logging it. STATUS_DAMAGED if it is
 * malformed or does not fit the data, which may then be left half changed. */
MUST_USE enum status engine_replay(struct engine *engine, uint64_t lsn, struct slice record,
                                   struct error *error);

/* Frees the large values and databases that were removed, which a server does in the background. */
void engine_free_garbage(struct engine *engine);

/* Makes a new store in `directory`, which must not hold one, with all the engine's data in one durable
 * snapshot. `disk` and `seed` are as in `engine_options`. */
MUST_USE enum status engine_write_store(struct engine *engine, struct disk *disk, const char *directory,
                                        uint64_t seed, struct error *error);

/* Checks every invariant of every value. STATUS_DAMAGED names the first key that breaks one. */
MUST_USE enum status engine_check(struct engine *engine, struct error *error);
