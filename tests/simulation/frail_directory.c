#include "tests/simulation/frail_directory.h"

#include "base/memory.h"
#include "base/require.h"

struct name name_from(const char *text)
{
    struct name name;
    REQUIRE(strlen(text) < sizeof name.text);
    memcpy(name.text, text, strlen(text) + 1);
    return name;
}

static struct frail_entry *entry_of(const struct frail_names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->entries[i].name.text, name) == 0)
            return &names->entries[i];
    return NULL;
}

static void apply(struct frail_names *names, const struct name_change *change)
{
    struct frail_entry *entry = entry_of(names, change->removed.text);
    if (entry && entry->node == change->node)
        *entry = names->entries[--names->count];
    if (!change->added.text[0])
        return;
    names->entries = memory_grow(names->entries, &names->capacity, names->count + 1, sizeof *entry);
    entry = entry_of(names, change->added.text);
    *(entry ? entry : &names->entries[names->count++]) = (struct frail_entry){change->added, change->node};
}

static struct frail_names copy_of(const struct frail_names *names)
{
    struct frail_names copy = {.count = names->count};
    copy.entries = memory_grow(NULL, &copy.capacity, names->count + 1, sizeof *copy.entries);
    slice_copy(copy.entries, slice_of(names->entries, names->count * sizeof *copy.entries));
    return copy;
}

void frail_directory_free(struct frail_directory *directory)
{
    memory_free(directory->shown.entries);
    memory_free(directory->durable.entries);
    memory_free(directory->unsynced);
}

int frail_directory_find(const struct frail_directory *directory, const char *name)
{
    const struct frail_entry *entry = entry_of(&directory->shown, name);
    return entry ? entry->node : NO_NODE;
}

void frail_directory_change(struct frail_directory *directory, const char *removed, const char *added,
                            int node)
{
    struct name_change change = {name_from(removed), name_from(added), node};
    apply(&directory->shown, &change);
    directory->unsynced = memory_grow(directory->unsynced, &directory->unsynced_capacity,
                                      directory->unsynced_count + 1, sizeof change);
    directory->unsynced[directory->unsynced_count++] = change;
}

void frail_directory_sync(struct frail_directory *directory)
{
    for (size_t i = 0; i < directory->unsynced_count; i++)
        apply(&directory->durable, &directory->unsynced[i]);
    directory->unsynced_count = 0;
}

struct frail_directory frail_directory_copy(const struct frail_directory *directory)
{
    struct frail_directory copy = {.shown = copy_of(&directory->durable),
                                   .durable = copy_of(&directory->durable)};
    for (size_t i = 0; i < directory->unsynced_count; i++) {
        const struct name_change *change = &directory->unsynced[i];
        frail_directory_change(&copy, change->removed.text, change->added.text, change->node);
    }
    return copy;
}

struct frail_names frail_directory_after_power_cut(const struct frail_directory *directory,
                                                   struct random *random)
{
    struct frail_names names = copy_of(&directory->durable);
    for (size_t i = 0; i < directory->unsynced_count; i++)
        if (random_below(random, 2))
            apply(&names, &directory->unsynced[i]);
    return names;
}
