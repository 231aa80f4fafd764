#include "tools/inspect/options.h"

#include "base/number.h"
#include "engine/changes/record.h"
#include "tools/common/time_text.h"
#include "tools/inspect/output/text.h"

const struct cli_option inspect_options[OPTION_COUNT + 1] = {
    [OPTION_MATCH] = {"match", "GLOB", "only keys that match, as in the KEYS command"},
    [OPTION_TYPE] = {"type", "TYPE", "only keys of type string, list, set, zset or hash"},
    [OPTION_DB] = {"db", "N", "only this database; get reads 0 by default"},
    [OPTION_LSN] = {"lsn", "A[-B]", "undo: the write with LSN A, or those from A to B"},
    [OPTION_UNTIL] = {"until", "TIME",
                      "the data as it was then: ISO 8601, or an age such as 10m;\nlog and undo: only the "
                      "writes up to then"},
    [OPTION_UNTIL_LSN] = {"until-lsn", "N", "the data as it was after record N"},
    [OPTION_POINT] = {"point", "N", "this point of a backup"},
    [OPTION_BASE] = {"base", "SOURCE",
                     "log of a diverged-N: where the data from before it is\n(the directory above it)"},
    [OPTION_AFTER] = {"after", "TIME", "log and undo: only later writes; diff: A as it was then"},
    [OPTION_AFTER_LSN] = {"after-lsn", "N", "likewise, for record N"},
    [OPTION_MEMBER] = {"member", "MEMBER",
                       "log: whatever added, removed or changed this member,\nfield or element"},
    [OPTION_OP] = {"op", "OP", "log: only this operation, such as flushdb or srem"},
    [OPTION_SORT] =
        {"sort", "ORDER",
         "keys: key, bytes, members, deadline or type;\nprefixes: bytes, keys, members or prefix"},
    [OPTION_REVERSE] = {"reverse", NULL, "sort the other way"},
    [OPTION_TOP] = {"top", "N", "only the first N; without --sort, the largest"},
    [OPTION_DEPTH] = {"depth", "N", "prefixes: cut keys after N separators (1)"},
    [OPTION_SEPARATOR] = {"separator", "TEXT", "what ends a prefix (:)"},
    [OPTION_KEYS_ONLY] = {"keys-only", NULL, "diff: one row for each key that differs"},
    [OPTION_MERGE] = {"merge", NULL, "resp: add missing members to keys that the target has"},
    [OPTION_REPLACE] = {"replace", NULL, "resp: overwrite keys that the target has"},
    [OPTION_DROP_DEADLINES] = {"drop-deadlines", NULL, "leave out the deadlines of keys and members"},
    [OPTION_SKIP_UNSUPPORTED] = {"skip-unsupported", NULL,
                                 "pass over what Venn cannot hold in Redis's files"},
    [OPTION_ESCAPED] = {"escaped", NULL,
                        "KEY, MEMBER, GLOB and TEXT have escapes such as \\x00,\nas a table prints them"},
    [OPTION_FORMAT] =
        {"format", "FORMAT",
         "table, json (an object a line), csv, or for some verbs\nresp: commands for redis-cli --pipe"},
    [OPTION_OUTPUT] = {"output", "FILE", "write to this new file, whole or not at all"},
};

static const char *const format_names[] = {
    [FORMAT_TABLE] = "table", [FORMAT_JSON] = "json", [FORMAT_CSV] = "csv",
    [FORMAT_RESP] = "resp",   [FORMAT_HTML] = "html",
};

static const struct {
    const char *name;
    enum order_by by;
} order_names[] = {
    {"key", ORDER_BY_NAME},        {"prefix", ORDER_BY_NAME}, {"bytes", ORDER_BY_BYTES},
    {"members", ORDER_BY_MEMBERS}, {"keys", ORDER_BY_KEYS},   {"deadline", ORDER_BY_DEADLINE},
    {"type", ORDER_BY_TYPE},
};

static struct cli_text flag_of(enum option option)
{
    struct cli_text flag;
    (void)snprintf(flag.text, sizeof flag.text, "--%s", inspect_options[option].name);
    return flag;
}

static bool read_number(const struct cli_call *call, enum option option, uint64_t least, uint64_t *number)
{
    return cli_number(flag_of(option).text, call->values[option], least, number);
}

static bool read_choice(const struct cli_call *call, enum option option, const char *const *words,
                        unsigned *index)
{
    return cli_choice(flag_of(option).text, call->values[option], words, index);
}

static bool read_text(const struct cli_call *call, const char *text, struct arena *arena, struct slice *bytes)
{
    if (!text)
        return true;
    *bytes = slice_of_text(text);
    if (!call->values[OPTION_ESCAPED] || !*text)
        return true;
    struct buffer unescaped = {0};
    bool valid = text_unescape(*bytes, &unescaped);
    if (valid)
        *bytes = arena_copy(arena, buffer_slice(&unescaped));
    else
        cli_misuse("with --escaped, a backslash begins \\xNN, \\\\ or \\\"");
    buffer_free(&unescaped);
    return valid;
}

static bool read_filter(const struct cli_call *call, struct arena *arena, struct filter *filter)
{
    const char *types[VALUE_TYPE_LIMIT] = {0};
    for (unsigned type = VALUE_STRING; type < VALUE_TYPE_LIMIT; type++)
        types[type - VALUE_STRING] = type_name(type);
    unsigned index = 0;
    uint64_t database = 0;
    if (!read_choice(call, OPTION_TYPE, types, &index) || !read_number(call, OPTION_DB, 0, &database))
        return false;
    if (database >= DATABASE_COUNT) {
        cli_misuse("--db takes a number from 0 to %d", DATABASE_COUNT - 1);
        return false;
    }
    filter->type = call->values[OPTION_TYPE] ? VALUE_STRING + index : VALUE_NONE;
    filter->one_database = call->values[OPTION_DB] != NULL;
    filter->database = (unsigned)database;
    return read_text(call, call->values[OPTION_MATCH], arena, &filter->pattern);
}

static bool read_format(const struct cli_call *call, const char *const *formats, enum format *format)
{
    unsigned index = 0;
    if (!read_choice(call, OPTION_FORMAT, formats, &index))
        return false;
    for (size_t i = 0; i < COUNT_OF(format_names); i++)
        if (strcmp(format_names[i], formats[index]) == 0)
            *format = (enum format)i;
    return true;
}

static bool read_order(const struct cli_call *call, const char *const *orders, struct order *order)
{
    unsigned index = 0;
    if (!read_number(call, OPTION_TOP, 1, &order->top) ||
        (orders && !read_choice(call, OPTION_SORT, orders, &index)))
        return false;
    order->reversed = call->values[OPTION_REVERSE] != NULL;
    order->by = ORDER_BY_BYTES;
    if (!orders || (order->top && !call->values[OPTION_SORT]))
        return true;
    for (size_t i = 0; i < COUNT_OF(order_names); i++)
        if (strcmp(order_names[i].name, orders[index]) == 0)
            order->by = order_names[i].by;
    return true;
}

static bool read_after(const struct cli_call *call, struct moment *after)
{
    const char *text = call->values[OPTION_AFTER];
    *after = MOMENT_LATEST;
    if (!text)
        return read_number(call, OPTION_AFTER_LSN, 0, &after->lsn);
    struct parsed_time parsed;
    struct error error;
    if (time_parse(text, system_clock.wall_us(&system_clock), &parsed, &error) != STATUS_OK) {
        cli_misuse("--after: %s", error.text);
        return false;
    }
    after->time_us = parsed.time_us;
    cli_note("after %s%s", time_format(parsed.time_us).text,
             parsed.assumed_local ? " (read as local time)" : "");
    return true;
}

/* A name that the log never uses, such as `flushall`, would otherwise look like an answer. */
static bool read_op(const struct cli_call *call, const char **op)
{
    const char *names[UINT8_MAX + 2] = {0};
    size_t count = 0;
    for (unsigned code = 0; code <= UINT8_MAX; code++)
        if (change_kind_of((uint8_t)code))
            names[count++] = change_kind_of((uint8_t)code)->name;
    unsigned index = 0;
    if (!read_choice(call, OPTION_OP, names, &index))
        return false;
    *op = call->values[OPTION_OP] ? names[index] : NULL;
    return true;
}

static bool read_lsn(struct slice text, int64_t *lsn)
{
    return integer_parse(text, lsn) && *lsn > 0;
}

static bool check_range(struct moment after, struct moment until)
{
    if (moment_is_latest(after))
        cli_misuse("say which writes: --lsn A, --lsn A-B, or --after with or without --until");
    else if (after.lsn == MOMENT_LATEST.lsn ? after.time_us > until.time_us : after.lsn > until.lsn)
        cli_misuse(
            "the range ends before it begins: --after takes the earlier moment, and --until the later");
    else
        return true;
    return false;
}

/* --lsn stands for --after-lsn and --until-lsn. */
static bool read_range(const struct cli_call *call, struct inquiry *inquiry)
{
    const char *text = call->values[OPTION_LSN];
    if (!text)
        return check_range(inquiry->after, inquiry->choice.until);
    const char *dash = strchr(text, '-');
    int64_t first, last;
    if (!read_lsn(slice_of(text, strcspn(text, "-")), &first) ||
        !read_lsn(slice_of_text(dash ? dash + 1 : text), &last) || last < first) {
        cli_misuse("--lsn takes an LSN, or a range such as 9042-9050, not %s",
                   cli_quote(slice_of_text(text)).text);
        return false;
    }
    inquiry->after.lsn = (uint64_t)first - 1;
    inquiry->choice.until.lsn = (uint64_t)last;
    return true;
}

static bool options_agree(const struct cli_call *call, struct dialect dialect, enum format format)
{
    static const enum option rivals[][2] = {
        {OPTION_MERGE, OPTION_REPLACE}, {OPTION_AFTER, OPTION_AFTER_LSN}, {OPTION_LSN, OPTION_AFTER},
        {OPTION_LSN, OPTION_AFTER_LSN}, {OPTION_LSN, OPTION_UNTIL},       {OPTION_LSN, OPTION_UNTIL_LSN},
    };
    for (size_t i = 0; i < COUNT_OF(rivals); i++) {
        if (call->values[rivals[i][0]] && call->values[rivals[i][1]]) {
            cli_misuse("give %s or %s, not both", flag_of(rivals[i][0]).text, flag_of(rivals[i][1]).text);
            return false;
        }
    }
    uint32_t refused = format == FORMAT_RESP ? dialect.not_for_resp : dialect.only_for_resp;
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (call->values[option] && refused & CLI_OPTION(option)) {
            cli_misuse("%s %s --format resp", flag_of(option).text,
                       format == FORMAT_RESP ? "does not go with" : "needs");
            return false;
        }
    }
    return true;
}

bool options_read(const struct cli_call *call, struct dialect dialect, struct inquiry *inquiry,
                  struct arena *arena)
{
    const char *const *values = call->values;
    *inquiry = (struct inquiry){
        .depth = 1,
        .separator = SLICE(":"),
        .keys_only = values[OPTION_KEYS_ONLY] != NULL,
        .drop_deadlines = values[OPTION_DROP_DEADLINES] != NULL,
        .replace = values[OPTION_REPLACE] != NULL,
        .merge = values[OPTION_MERGE] != NULL,
        .second_path = dialect.takes_second_source ? call->operands[1] : NULL,
        .base_path = dialect.takes_second_source ? call->operands[1] : values[OPTION_BASE],
    };
    if (values[OPTION_SEPARATOR] && !*values[OPTION_SEPARATOR]) {
        cli_misuse("--separator cannot be empty");
        return false;
    }
    bool valid = read_filter(call, arena, &inquiry->filter) &&
                 read_format(call, dialect.formats, &inquiry->sink.format) &&
                 options_agree(call, dialect, inquiry->sink.format) &&
                 read_order(call, dialect.orders, &inquiry->order) && read_op(call, &inquiry->op) &&
                 read_number(call, OPTION_DEPTH, 1, &inquiry->depth) &&
                 read_text(call, values[OPTION_SEPARATOR], arena, &inquiry->separator) &&
                 read_text(call, values[OPTION_MEMBER], arena, &inquiry->member) &&
                 read_text(call, dialect.takes_key ? call->operands[1] : NULL, arena, &inquiry->key) &&
                 read_after(call, &inquiry->after) &&
                 tool_source_parse_choice(values[OPTION_UNTIL], values[OPTION_UNTIL_LSN],
                                          values[OPTION_POINT], &inquiry->choice) &&
                 (!dialect.needs_range || read_range(call, inquiry));
    inquiry->choice.skip_foreign = values[OPTION_SKIP_UNSUPPORTED] != NULL;
    return valid;
}
