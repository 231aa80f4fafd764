#include "tools/common/source/unsupported.h"

#include "base/random.h"
#include "base/require.h"
#include "engine/changes/key_changes.h"
#include "engine/changes/value_changes.h"
#include "tools/common/cli.h"
#include "tools/common/key_walk.h"
#include "types/list/list.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    NAMED_BEFORE_REFUSING = 20,
    TEXT_SIZE = 1024,
};

void unsupported_note(struct unsupported *unsupported, const char *format, ...)
{
    bool refuses = unsupported->policy == UNSUPPORTED_REFUSE;
    if ((++unsupported->count > NAMED_BEFORE_REFUSING && refuses) ||
        unsupported->policy == UNSUPPORTED_SKIP_QUIETLY)
        return;
    char text[2 * TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    progress_clear(unsupported->progress);
    cli_note("%s: %s", refuses ? "cannot hold" : "skipped", text);
}

/* A list, because SORT's patterns read strings and hashes without naming their keys. Its elements are the
 * mark and the text. */
void unsupported_place(struct unsupported *unsupported, struct transaction *transaction, struct slice key,
                       const char *format, ...)
{
    if (!unsupported->has_placeholders)
        random_from_system(unsupported->mark, sizeof unsupported->mark);
    unsupported->has_placeholders = true;
    char text[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct value list = value_empty(transaction->space, VALUE_LIST);
    list_push(&list, LIST_TAIL, slice_of(unsupported->mark, sizeof unsupported->mark));
    list_push(&list, LIST_TAIL, slice_of_text(text));
    REQUIRE(engine_install(transaction, key, &list, 0) == STATUS_OK);
}

static bool is_placeholder(const struct unsupported *unsupported, const struct value *value)
{
    struct text_room room;
    return value->type == VALUE_LIST && list_count(value) == 2 &&
           slice_equal(list_get(value, 0, &room), slice_of(unsupported->mark, sizeof unsupported->mark));
}

bool unsupported_is_at(const struct unsupported *unsupported, struct transaction *transaction,
                       struct slice key)
{
    struct key_info info;
    return unsupported->has_placeholders && transaction_find(transaction, key, &info) &&
           is_placeholder(unsupported, &info.value);
}

static enum status remove_placeholder(void *unsupported, struct transaction *transaction, struct slice key,
                                      const struct key_info *info, struct error *error)
{
    (void)error;
    if (!is_placeholder(unsupported, &info->value))
        return STATUS_OK;
    struct text_room room;
    struct slice text = list_get(&info->value, 1, &room);
    unsupported_note(unsupported, "key %s of database %u %.*s", cli_quote(key).text, transaction->database,
                     (int)text.size, text.data);
    engine_delete(transaction, key);
    return STATUS_OK;
}

enum status unsupported_finish(struct unsupported *unsupported, struct engine *engine, struct error *error)
{
    enum status status = unsupported->has_placeholders
                             ? key_walk(engine, 0, remove_placeholder, unsupported, error)
                             : STATUS_OK;
    if (unsupported->count > 0 && unsupported->policy == UNSUPPORTED_REFUSE)
        return error_set(error, STATUS_INVALID,
                         "Venn cannot hold %" PRIu64 " of its items. --skip-unsupported leaves them out",
                         unsupported->count);
    return status;
}
