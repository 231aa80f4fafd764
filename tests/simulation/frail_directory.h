/* One directory of a simulated disk: the names that it shows, those that are surely on the medium, and the
 * changes between. A name leads to a node, which is a file or a directory and is known by its number. */
#pragma once

#include "base/random.h"
#include "storage/common/names.h"

enum {
    NO_NODE = -1,
};

struct frail_names {
    struct frail_entry {
        struct name name;
        int node;
    } * entries;
    size_t count, capacity;
};

/* All zeros is an empty directory. */
struct frail_directory {
    struct frail_names shown, durable;
    /* Each takes effect as a whole or not at all, whatever becomes of the others. */
    struct name_change {
        struct name removed, added;
        int node;
    } * unsynced;
    size_t unsynced_count, unsynced_capacity;
};

struct name name_from(const char *text);

void frail_directory_free(struct frail_directory *directory);
int frail_directory_find(const struct frail_directory *directory, const char *name);
/* Either name may be empty. */
void frail_directory_change(struct frail_directory *directory, const char *removed, const char *added,
                            int node);
void frail_directory_sync(struct frail_directory *directory);

struct frail_directory frail_directory_copy(const struct frail_directory *directory);
/* What a power cut leaves of the names. The caller frees the entries. */
struct frail_names frail_directory_after_power_cut(const struct frail_directory *directory,
                                                   struct random *random);
