/* Changes to strings, and to the bitmaps and HyperLogLogs that they hold. Each that returns a status
 * gives STATUS_WRONG_TYPE for a key of another type, and changes nothing when it fails. */
#pragma once

#include "engine/transaction.h"
#include "types/string/bitmap.h"
#include "types/string/hyperloglog.h"

enum {
    KEEP_DEADLINE = -1
};

/* Replaces a key of any type. The deadline is one that has not passed, NO_DEADLINE or KEEP_DEADLINE. */
void engine_string_set(struct transaction *transaction, struct slice key, struct slice bytes,
                       int64_t deadline_ms);

/* STATUS_INVALID if the string is no integer, STATUS_TOO_BIG if the sum would overflow. */
MUST_USE enum status engine_string_increment(struct transaction *transaction, struct slice key, int64_t step,
                                             int64_t *sum);

#define STRING_END SIZE_MAX

/* Overwrites from `offset`, which may be STRING_END, and sets `size` to the string's. No bytes change
 * nothing, except that STRING_END sets a missing key. STATUS_TOO_BIG past STRING_MAX_SIZE. */
MUST_USE enum status engine_string_write(struct transaction *transaction, struct slice key, size_t offset,
                                         struct slice bytes, size_t *size);

/* Runs the steps in order and fills in their outcomes. Those that write end within BITMAP_MAX_BITS. */
MUST_USE enum status engine_bitmap_run_fields(struct transaction *transaction, struct slice key,
                                              struct bit_field *fields, size_t count);

/* Replaces a key of any type with the result, or deletes it if that is empty. */
MUST_USE enum status engine_bitmap_combine(struct transaction *transaction, struct slice key,
                                           enum bitmap_operator how, const struct slice *sources,
                                           size_t count, size_t *size);

/* These three give STATUS_INVALID for a string that is no HyperLogLog and STATUS_DAMAGED for a corrupt
 * one. A missing key counts as an empty one. */

/* `changed` tells whether the key was created or a register rose. */
MUST_USE enum status engine_hyperloglog_add(struct transaction *transaction, struct slice key,
                                            const struct slice *elements, size_t count, bool *changed);
MUST_USE enum status engine_hyperloglog_merge(struct transaction *transaction, struct slice key,
                                              const struct slice *sources, size_t count);
MUST_USE enum status transaction_hyperloglog_count(struct transaction *transaction, const struct slice *keys,
                                                   size_t count, uint64_t *estimate);
