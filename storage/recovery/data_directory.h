/* What a server does to its data directory before it serves: claiming it, creating a store in it, and
 * setting a torn tail aside. */
#pragma once

#include "storage/log/log_reader.h"

/* Creates the directory if it is missing, and locks it until `lock` is closed. */
MUST_USE enum status data_directory_claim(const struct folder *folder, struct file *lock,
                                          struct error *error);

/* For a directory with no store. STATUS_INVALID if it holds Redis's files, or a tool's staging directory. */
MUST_USE enum status data_directory_create_store(const struct folder *folder, const struct control *control,
                                                 struct error *error);

/* Copies the torn tail, if there is one, to a file that outlasts the segment, and logs what happened. On a
 * full disk there is no copy, but the bytes stay in the segment until it is trimmed. */
void data_directory_set_aside(const struct folder *folder, const struct log_end *end);

/* With the store closed: removes the files that only hold space, which it makes again, and returns their
 * size. */
uint64_t data_directory_free_placeholders(const struct folder *folder, bool only_measures);
