/* `get` and `dump`: what keys hold, a row for each element or as commands. */
#include "engine/keyspace/member_deadlines.h"
#include "tools/common/cli.h"
#include "tools/inspect/repair/patch.h"
#include "tools/inspect/verbs/inquiry.h"
#include "types/elements.h"
#include "types/string/string.h"
#include "types/zset/zset.h"

#include <inttypes.h>

enum contents_column {
    COLUMN_DATABASE,
    COLUMN_KEY,
    COLUMN_TYPE,
    COLUMN_DEADLINE,
    COLUMN_INDEX,
    COLUMN_MEMBER,
    COLUMN_SCORE,
    COLUMN_VALUE,
    COLUMN_MEMBER_DEADLINE,
};

#define BIT(column) (1U << (column))

static const char *const exact_columns[] = {"db",     "key",   "type",  "deadline_ms",        "index",
                                            "member", "score", "value", "member_deadline_ms", NULL};
static const char *const readable_columns[] = {"db",     "key",   "type",  "key_deadline",    "index",
                                               "member", "score", "value", "member_deadline", NULL};

static const uint32_t columns_of_type[VALUE_TYPE_LIMIT] = {
    [VALUE_STRING] = BIT(COLUMN_VALUE),
    [VALUE_LIST] = BIT(COLUMN_INDEX) | BIT(COLUMN_VALUE),
    [VALUE_SET] = BIT(COLUMN_MEMBER),
    [VALUE_ZSET] = BIT(COLUMN_MEMBER) | BIT(COLUMN_SCORE),
    [VALUE_HASH] = BIT(COLUMN_MEMBER) | BIT(COLUMN_VALUE),
};

struct contents {
    struct inquiry *inquiry;
    struct rows rows;
    struct resp resp;
    int64_t now_ms;
    uint64_t overdue_keys;
    uint64_t overdue_members;
    const struct stored_key *key;
    uint64_t index;
};

static void add_deadline(struct contents *contents, int64_t deadline_ms)
{
    if (deadline_ms == NO_DEADLINE || contents->inquiry->drop_deadlines)
        rows_null(&contents->rows);
    else if (contents->inquiry->sink.format == FORMAT_TABLE)
        rows_deadline(&contents->rows, deadline_ms);
    else
        rows_integer(&contents->rows, deadline_ms);
}

static void add_bytes_if(struct rows *rows, bool present, struct slice bytes)
{
    if (present)
        rows_bytes(rows, bytes);
    else
        rows_null(rows);
}

static void add_element(void *context, const struct element *element)
{
    struct contents *contents = context;
    struct rows *rows = &contents->rows;
    const struct stored_key *key = contents->key;
    enum value_type type = key->info.value.type;
    rows_count(rows, key->database);
    add_bytes_if(rows, !(rows->layout.hidden & BIT(COLUMN_KEY)), key->name);
    rows_word(rows, type_name(type));
    add_deadline(contents, key->info.deadline_ms);
    if (type == VALUE_LIST)
        rows_count(rows, contents->index++);
    else
        rows_null(rows);
    add_bytes_if(rows, columns_of_type[type] & BIT(COLUMN_MEMBER), element->bytes);
    if (type == VALUE_ZSET)
        rows_score(rows, element->score);
    else
        rows_null(rows);
    add_bytes_if(rows, columns_of_type[type] & BIT(COLUMN_VALUE),
                 type == VALUE_HASH ? element->value : element->bytes);
    add_deadline(contents, member_deadline_in(&key->member_deadlines, element->bytes));
}

static void add_rows(struct contents *contents, const struct stored_key *key)
{
    contents->key = key;
    contents->index = 0;
    if (key->info.value.type == VALUE_STRING) {
        struct arena arena = {0};
        add_element(contents, &(struct element){.bytes = string_bytes(&key->info.value, &arena, NULL)});
        arena_free(&arena);
    } else {
        elements_visit(&key->info.value, add_element, contents, NULL);
    }
    contents->key = NULL;
}

static void add_commands(struct contents *contents, struct stored_key key)
{
    const struct inquiry *inquiry = contents->inquiry;
    if (inquiry->drop_deadlines) {
        key.info = (struct key_info){.value = key.info.value};
        key.member_deadlines = value_empty(key.info.value.space, VALUE_ZSET);
    }
    (inquiry->replace ? patch_replace : inquiry->merge ? patch_merge : patch_create)(&contents->resp, &key);
    contents->overdue_keys += deadline_has_passed(key.info.deadline_ms, contents->now_ms);
    contents->overdue_members += zset_count_below(&key.member_deadlines, (double)contents->now_ms, true);
}

static void add_key(void *context, const struct stored_key *key)
{
    struct contents *contents = context;
    if (contents->inquiry->sink.format == FORMAT_RESP)
        add_commands(contents, *key);
    else
        add_rows(contents, key);
}

static void begin_contents(struct contents *contents, struct inquiry *inquiry, uint32_t hidden)
{
    struct sink *sink = &inquiry->sink;
    *contents = (struct contents){
        .inquiry = inquiry,
        .resp = {.sink = sink},
        .now_ms = clock_wall_ms(&system_clock),
    };
    if (sink->format != FORMAT_RESP)
        rows_begin(&contents->rows, sink,
                   (struct rows_layout){sink->format == FORMAT_TABLE ? readable_columns : exact_columns,
                                        hidden, .sparse = true});
}

static void end_contents(struct contents *contents)
{
    if (contents->inquiry->sink.format != FORMAT_RESP) {
        rows_end(&contents->rows);
        return;
    }
    resp_end(&contents->resp);
    if (contents->overdue_keys || contents->overdue_members)
        cli_note("keys past their deadline: %" PRIu64 ", members past theirs: %" PRIu64
                 "; a server drops them on arrival, unless you add --drop-deadlines",
                 contents->overdue_keys, contents->overdue_members);
}

enum status inspect_dump(struct inquiry *inquiry, struct error *error)
{
    struct loaded loaded;
    enum status status = tool_source_load(&inquiry->source, inquiry->choice, &loaded, error);
    if (status != STATUS_OK)
        return status;
    struct contents contents;
    begin_contents(&contents, inquiry, 0);
    catalog_walk(loaded.engine, &inquiry->filter, &inquiry->source.progress, add_key, &contents);
    end_contents(&contents);
    tool_source_leave_engine(loaded.engine);
    return STATUS_OK;
}

/* A table shows only the columns that say something about this key. */
static uint32_t columns_to_hide(const struct stored_key *key, enum format format)
{
    uint32_t shown = columns_of_type[key->info.value.type];
    if (key->info.deadline_ms != NO_DEADLINE)
        shown |= BIT(COLUMN_DEADLINE);
    if (key->info.has_member_deadlines)
        shown |= BIT(COLUMN_MEMBER_DEADLINE);
    return format == FORMAT_TABLE ? ~shown : 0;
}

static enum status explain_absence(struct transaction *reader, const struct inquiry *inquiry,
                                   struct error *error)
{
    unsigned asked = inquiry->filter.database;
    struct stored_key key;
    for (unsigned database = 0; database < DATABASE_COUNT; database++)
        if (catalog_find(reader, database, inquiry->key, &key))
            return error_set(error, STATUS_NOT_FOUND, "database %u has no key %s, but --db %u finds one",
                             asked, cli_quote(inquiry->key).text, database);
    return error_set(error, STATUS_NOT_FOUND, "there is no key %s", cli_quote(inquiry->key).text);
}

enum status inspect_get(struct inquiry *inquiry, struct error *error)
{
    struct loaded loaded;
    enum status status = tool_source_load(&inquiry->source, inquiry->choice, &loaded, error);
    if (status != STATUS_OK)
        return status;
    struct transaction *reader = catalog_reader(loaded.engine);
    struct stored_key key;
    if (catalog_find(reader, inquiry->filter.database, inquiry->key, &key)) {
        struct contents contents;
        begin_contents(&contents, inquiry, columns_to_hide(&key, inquiry->sink.format));
        add_key(&contents, &key);
        end_contents(&contents);
    } else {
        status = explain_absence(reader, inquiry, error);
    }
    transaction_destroy(reader);
    tool_source_leave_engine(loaded.engine);
    return status;
}
