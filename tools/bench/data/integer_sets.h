/* Sets of integers from files. A data set is a folder, and each of its files is one set: 32-bit integers with
 * commas between them. Anything that can't be read ends the program with a message. */
#pragma once

#include "tools/harness/phrase.h"

struct integer_set {
    uint32_t *values;
    size_t count, capacity;
};

/* Appends the path of all that a folder holds, but hidden files. Numbers in the names go by their value, so
 * that "2.txt" comes before "10.txt". Each path is followed by a NUL. */
void integer_sets_list(const char *folder, struct phrase *paths);

/* Replaces the content of `set`, which is never empty afterwards. The caller frees `values`. */
void integer_sets_read(const char *path, struct integer_set *set);
