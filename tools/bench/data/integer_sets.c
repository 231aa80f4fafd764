#include "tools/bench/data/integer_sets.h"

#include "base/memory.h"
#include "base/number.h"
#include "tools/harness/files.h"

#include <dirent.h>
#include <err.h>
#include <stdlib.h>

static const char SEPARATORS[] = ", \r\n";

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

void integer_sets_list(const char *folder, struct phrase *paths)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0)
        err(EXIT_FAILURE, "can't list %s", folder);
    for (int i = 0; i < count; i++) {
        phrase_add_format(paths, "%s/%s%c", folder, entries[i]->d_name, '\0');
        free(entries[i]);
    }
    free(entries);
}

void integer_sets_read(const char *path, struct integer_set *set)
{
    struct buffer content = {0};
    if (!files_read(path, &content))
        err(EXIT_FAILURE, "can't read %s", path);
    set->count = 0;
    for (const char *next = (const char *)content.data; *(next += strspn(next, SEPARATORS));) {
        size_t size = strcspn(next, SEPARATORS);
        int64_t value;
        if (!integer_parse(slice_of(next, size), &value) || value < 0 || value > UINT32_MAX)
            errx(EXIT_FAILURE, "item %zu of %s is not a 32-bit integer", set->count + 1, path);
        set->values = memory_grow(set->values, &set->capacity, set->count + 1, sizeof *set->values);
        set->values[set->count++] = (uint32_t)value;
        next += size;
    }
    if (set->count == 0)
        errx(EXIT_FAILURE, "%s holds no integers", path);
    buffer_free(&content);
}
