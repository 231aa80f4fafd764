/* Whole files and directory trees. */
#pragma once

#include "base/buffer.h"

/* Appends the file's content, followed by a NUL. False if it can't be read. */
MUST_USE bool files_read(const char *path, struct buffer *content);
MUST_USE bool files_write(const char *path, struct slice content);

void files_remove_tree(const char *path);

/* The space that the files under `path` take on disk. */
uint64_t files_tree_bytes(const char *path);
