/* What the tests of venn-backup share: data of every type, and a way to compare two servers. */
#pragma once

#include "tests/support/program.h"
#include "tests/support/servers.h"

#define BACKUP(...) RUN(test_built("venn-backup"), __VA_ARGS__)
#define BACKUP_OK(...) program_succeeded(BACKUP(__VA_ARGS__))

/* It must have failed with status 1 and said so. */
void assert_refused(struct outcome outcome, const char *words);

/* A path where nothing is yet, in a directory of its own. */
const char *new_path(void);
const char *path_in(const char *directory, const char *name);
/* Neither the path nor anything beside it. */
void assert_nothing_at(const char *path);

void flip_bit(const char *path, size_t offset);

/* Each type small and large, odd bytes, deadlines and a second database. Redis takes it too. */
void fill_with_everything(struct remote *client);
/* `count` members, named by their number from `first`. */
void add_names(struct remote *client, const char *key, int first, int count);

/* All the keys, values and deadlines of a server, as a text that is equal where they are. */
const char *contents_of(struct remote *client);

/* Serves the directory for a moment, and removes it. */
const char *contents_at(const char *directory);

/* The LSN of the source's last write, as `list` tells it. */
const char *last_lsn(const char *source);
const char *time_now(void);
