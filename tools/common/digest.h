/* One number for all that an engine holds, to tell whether two hold the same. */
#pragma once

#include "engine/engine.h"

enum digest_detail {
    DIGEST_BYTES,
    DIGEST_ESTIMATES, /* a HyperLogLog counts by its estimate, as Redis may encode it otherwise than we do */
};

/* Of every key, value and deadline as they are at a moment, whatever their encodings, and whether or not
 * what had expired by then was removed. It changes nothing. */
uint64_t digest_of_data(struct engine *engine, int64_t now_ms, enum digest_detail detail);
