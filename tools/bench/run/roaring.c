#include "tools/bench/run/roaring.h"

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        errx(EXIT_FAILURE, "that library is not CRoaring: %s", dlerror());
    return function;
}

struct roaring roaring_load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        errx(EXIT_FAILURE, "can't load CRoaring, which --croaring names: %s", dlerror());
    return (struct roaring){
        .of_ptr = find(library, "roaring_bitmap_of_ptr"),
        .run_optimize = find(library, "roaring_bitmap_run_optimize"),
        .portable_size_in_bytes = find(library, "roaring_bitmap_portable_size_in_bytes"),
        .get_cardinality = find(library, "roaring_bitmap_get_cardinality"),
        .and_cardinality = find(library, "roaring_bitmap_and_cardinality"),
        .or_pair = find(library, "roaring_bitmap_or"),
        .or_many = find(library, "roaring_bitmap_or_many"),
        .free = find(library, "roaring_bitmap_free"),
    };
}
