/* Files and directories that appear whole or not at all, synced, private, and never over existing data.
 *
 * Each is built in a staging directory beside its place. One that a killed run left there is taken over
 * by the next. */
#pragma once

#include "base/status.h"

#include <stdbool.h>
#include <stdio.h>

/* All zeros is a closed one. */
struct output {
    char *path;
    char *staging; /* of a directory: put the files here, synced, with no directories among them */
    FILE *stream;  /* of a file: write here */
    int lock;
    bool locked;
    bool inside; /* the directory existed, so it is kept and the staging directory is in it */
    int place;   /* that directory */
};

/* The name of a file that stands for standard input or output. */
bool is_standard_stream(const char *path);

/* STATUS_INVALID for a name that was hardly meant as a local one: `-`, `host:path` or a URL. */
MUST_USE enum status output_check_name(const char *path, struct error *error);

/* Both check the name, except that a file may be standard output, which is written as it comes.
 * They give STATUS_INVALID if the path is taken, though an empty directory may be filled. Close the output
 * even after a failure. */
MUST_USE enum status output_open_file(struct output *output, const char *path, struct error *error);
MUST_USE enum status output_open_directory(struct output *output, const char *path, struct error *error);

/* Fails if any write to the stream did. */
MUST_USE enum status output_commit_file(struct output *output, struct error *error);
/* `keystone` names the file without which the others mean nothing. It never appears before they do. */
MUST_USE enum status output_commit_directory(struct output *output, const char *keystone,
                                             struct error *error);

/* Removes what was not committed. */
void output_close(struct output *output);
