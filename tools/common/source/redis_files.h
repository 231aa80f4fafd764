/* Finds and opens the files that hold a Redis's or Valkey's data, given any of these:
 *
 *   - an RDB file, or an append-only file (AOF) in one piece; either may be a pipe
 *   - the manifest of an AOF in several parts, or the directory that holds it
 *   - Redis's own directory, which stands for its AOF, or for its RDB file if it has no AOF
 *
 * All the parts are opened at once and their sizes noted. So they stay one consistent whole, with every write
 * from before, while Redis appends to them, rewrites them or deletes them. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

#include <stdio.h>

struct redis_file {
    char *path;    /* for messages: safe for a terminal */
    FILE *stream;  /* NULL for a part that is missing */
    uint64_t size; /* AOF_SIZE_OF_PIPE unless it is a regular file */
    int64_t changed_ns;
};

struct redis_files {
    struct redis_file *parts; /* in the order of their replay */
    size_t count;
    char *manifest; /* its path, or NULL */
    struct buffer manifest_text;
    /* Of a file that was named by itself: whether it is one of several parts, and their manifest if known. */
    bool is_fragment;
    char *fragment_of;
    /* An RDB file in the directory that was written after the AOF, which may then be out of use. */
    struct redis_file newer_rdb;

    /* For redis_load. */
    bool was_read;
    bool is_aof; /* known once they were read */
};

/* Says on standard error what it chose, and what it passed over that may be newer. STATUS_NOT_FOUND for a
 * directory without such files. Close them even after a failure. */
MUST_USE enum status redis_files_open(struct redis_files *files, const char *path, struct error *error);
void redis_files_close(struct redis_files *files);

/* Whether a server has added to them since they were opened. */
bool redis_files_have_grown(const struct redis_files *files);

/* `pattern` is a glob for the last name of the path. */
bool redis_file_is_named(const char *path, const char *pattern);
