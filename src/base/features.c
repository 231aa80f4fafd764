#include "base/features.h"

#include "base/buffer.h"

/* By bit. Some are given out ahead of the release that has them, so that this one can name them. */
static const char *const names[] = {
    "format 2", "streams",         "functions", "users", "slots", "more than 16 databases",
    "eviction", "a Redis primary",
};

enum status features_check(uint64_t features, struct error *error)
{
    uint64_t lacking = features & ~(uint64_t)FEATURES_SUPPORTED;
    if (!lacking)
        return STATUS_OK;
    struct buffer list = {0};
    for (; lacking; lacking &= lacking - 1) {
        unsigned bit = (unsigned)__builtin_ctzll(lacking);
        const char *separator = list.size ? ", " : "";
        if (bit < COUNT_OF(names))
            buffer_printf(&list, "%s%s", separator, names[bit]);
        else
            buffer_printf(&list, "%sfeature %u", separator, bit);
    }
    enum status status = error_set(error, STATUS_TOO_NEW,
                                   "it uses what Venn " VENN_VERSION " does not have (%s): use a newer Venn",
                                   (const char *)list.data);
    buffer_free(&list);
    return status;
}
