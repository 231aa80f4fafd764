#include "tools/bench/run/roaring.h"

#include <dlfcn.h>
#include <err.h>
#include <limits.h>
#include <stdlib.h>

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        errx(EXIT_FAILURE, "that library is not CRoaring: %s", dlerror());
    return function;
}

/* The library has no call that tells its version, but its file is named like libroaring.so.4.7.0. */
static void append_name(void *library, struct buffer *name)
{
    Dl_info info;
    char path[PATH_MAX];
    bool is_found = dladdr(find(library, "roaring_bitmap_free"), &info) && realpath(info.dli_fname, path);
    const char *ending = is_found ? strstr(strrchr(path, '/'), ".so.") : NULL;
    buffer_printf(name, "CRoaring%s%s", ending ? " " : "", ending ? ending + strlen(".so.") : "");
}

struct roaring roaring_load(const char *path, struct buffer *name)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        errx(EXIT_FAILURE, "can't load CRoaring, which --croaring names: %s", dlerror());
    append_name(library, name);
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
