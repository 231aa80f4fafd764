#include "server/info/command_description.h"

#include "base/arena.h"
#include "base/memory.h"
#include "server/info/usage_internal.h"
#include "server/state/request.h"

enum {
    LABEL_LIMIT = 16,
    INFO_FIELDS = 10,
};

struct labels {
    const char *items[LABEL_LIMIT];
    size_t count;
};

static void add_label(struct labels *labels, bool applies, const char *label)
{
    if (applies)
        labels->items[labels->count++] = label;
}

static void reply_labels(struct reply *reply, struct labels labels)
{
    reply_set(reply, labels.count);
    for (size_t i = 0; i < labels.count; i++)
        reply_simple(reply, labels.items[i]);
}

static bool only_reads(const struct command *command)
{
    bool touches_data = command->keys.step || command->keys.counted || (command->flags & READS_DATABASE);
    return touches_data && !(command->flags & (WRITES | MAY_WRITE | NOT_QUEUED));
}

static struct labels flags_of(const struct command *command)
{
    unsigned flags = command->flags;
    struct labels labels = {0};
    add_label(&labels, flags & WRITES, "write");
    add_label(&labels, only_reads(command), "readonly");
    add_label(&labels, (flags & WRITES) && !(flags & ONLY_REMOVES), "denyoom");
    add_label(&labels, flags & ADMIN, "admin");
    add_label(&labels, flags & NO_SCRIPT, "noscript");
    add_label(&labels, flags & BLOCKS, "blocking");
    add_label(&labels, flags & WHILE_LOADING, "loading");
    add_label(&labels, runs_while_stale(flags), "stale");
    add_label(&labels, flags & FAST, "fast");
    add_label(&labels, flags & BEFORE_LOGIN, "no_auth");
    add_label(&labels, flags & NO_MULTI, "no_multi");
    add_label(&labels, command->keys.counted || command->keys.find, "movablekeys");
    add_label(&labels, flags & WHILE_BUSY, "allow_busy");
    return labels;
}

static struct labels categories_of(const struct command_entry *entry)
{
    static const char *const by_group[][2] = {
        {"generic", "@keyspace"},
        {"set", "@set"},
        {"sorted-set", "@sortedset"},
        {"list", "@list"},
        {"hash", "@hash"},
        {"string", "@string"},
        {"bitmap", "@bitmap"},
        {"hyperloglog", "@hyperloglog"},
        {"pubsub", "@pubsub"},
        {"connection", "@connection"},
        {"transactions", "@transaction"},
        {"scripting", "@scripting"},
    };
    unsigned flags = entry->command->flags;
    struct labels labels = {0};
    add_label(&labels, only_reads(entry->command), "@read");
    add_label(&labels, flags & WRITES, "@write");
    for (size_t i = 0; i < COUNT_OF(by_group); i++)
        add_label(&labels, strcmp(entry->group, by_group[i][0]) == 0, by_group[i][1]);
    add_label(&labels, flags & ADMIN, "@admin");
    add_label(&labels, true, flags & FAST ? "@fast" : "@slow");
    add_label(&labels, flags & BLOCKS, "@blocking");
    add_label(&labels, flags & ADMIN, "@dangerous");
    return labels;
}

bool command_in_category(const struct command_entry *entry, struct slice category)
{
    struct labels labels = categories_of(entry);
    for (size_t i = 0; i < labels.count; i++)
        if (slice_is(category, labels.items[i] + 1))
            return true;
    return false;
}

static size_t subcommand_count(const struct command_entry *entry)
{
    size_t count = 0;
    for (const struct command *row = entry->command->subcommands; row && row->name; row++)
        count++;
    return count;
}

void command_reply_key_flags(struct reply *reply, bool written)
{
    reply_labels(reply, (struct labels){{written ? "RW" : "RO", written ? "update" : "access"}, 2});
}

/* One half of a key specification: its type, and up to three named numbers. */
struct key_rule {
    const char *type;
    size_t count;
    const char *names[3];
    int64_t values[3];
};

static void reply_key_rule(struct reply *reply, const char *name, struct key_rule rule)
{
    reply_bulk_text(reply, name);
    reply_map(reply, 2);
    reply_bulk_text(reply, "type");
    reply_bulk_text(reply, rule.type);
    reply_bulk_text(reply, "spec");
    reply_map(reply, rule.count);
    for (size_t i = 0; i < rule.count; i++) {
        reply_bulk_text(reply, rule.names[i]);
        reply_integer(reply, rule.values[i]);
    }
}

/* An `index` of 0 says that only COMMAND GETKEYS can find the key. */
static void reply_key_spec(struct reply *reply, bool written, int64_t index, struct key_rule find)
{
    reply_map(reply, 3);
    reply_bulk_text(reply, "flags");
    command_reply_key_flags(reply, written);
    reply_key_rule(reply, "begin_search", index ? (struct key_rule){"index", 1, {"index"}, {index}} : find);
    reply_key_rule(reply, "find_keys", find);
}

static struct key_rule key_range(int64_t last, int64_t step)
{
    return (struct key_rule){"range", 3, {"lastkey", "keystep", "limit"}, {last, step, 0}};
}

static void reply_key_specs(struct reply *reply, const struct command_entry *entry)
{
    struct key_spec keys = entry->command->keys;
    int64_t name_words = (int64_t)entry->name_words, first = (uint8_t)keys.first;
    bool writes = entry->command->flags & (WRITES | MAY_WRITE);
    bool first_apart = (entry->command->flags & STORES_FIRST) && keys.step;
    bool has_range = keys.step && !(first_apart && keys.last == keys.first);

    reply_set(reply, (uint64_t)first_apart + has_range + keys.counted + (keys.find != NULL));
    if (first_apart) {
        reply_key_spec(reply, true, name_words + first, key_range(0, 1));
        first += keys.step;
    }
    if (has_range)
        reply_key_spec(reply, writes && !first_apart && !keys.find, name_words + first,
                       key_range(keys.last < 0 ? keys.last : keys.last - first, keys.step));
    if (keys.counted)
        reply_key_spec(
            reply, writes && !first_apart, name_words + keys.count_at,
            (struct key_rule){"keynum", 3, {"keynumidx", "firstkey", "keystep"}, {0, 1, 1 + keys.paired}});
    if (keys.find)
        reply_key_spec(reply, true, 0, (struct key_rule){.type = "unknown"});
}

static void reply_info(struct reply *reply, const struct command_table *table,
                       const struct command_entry *entry)
{
    const struct command *command = entry->command;
    struct key_spec keys = command->keys;
    int64_t name_words = (int64_t)entry->name_words, words = name_words + command->arity.count;

    reply_array(reply, INFO_FIELDS);
    reply_bulk_text(reply, entry->full_name);
    reply_integer(reply, command->arity.or_more ? -words : words);
    reply_labels(reply, flags_of(command));
    reply_integer(reply, keys.step ? name_words + keys.first : 0);
    reply_integer(reply, keys.step && keys.last >= 0 ? name_words + keys.last : keys.last);
    reply_integer(reply, keys.step);
    reply_labels(reply, categories_of(entry));
    reply_set(reply, 0); /* tips, which are for cluster clients */
    reply_key_specs(reply, entry);
    reply_array(reply, subcommand_count(entry));
    for (size_t i = 1; i <= subcommand_count(entry); i++)
        reply_info(reply, table, command_table_entry(table, entry->index + i));
}

static void reply_docs(struct reply *reply, const struct command_table *table,
                       const struct command_entry *entry)
{
    const struct command *command = entry->command;
    size_t subcommands = subcommand_count(entry);
    bool has_arguments = command->usage && command->usage[0] && !subcommands;

    reply_bulk_text(reply, entry->full_name);
    reply_map(reply, 2U + has_arguments + (subcommands > 0));
    reply_bulk_text(reply, "summary");
    reply_bulk_text(reply, command->summary);
    reply_bulk_text(reply, "group");
    reply_bulk_text(reply, entry->group);
    if (has_arguments) {
        reply_bulk_text(reply, "arguments");
        usage_reply(reply, command->usage);
    }
    if (subcommands) {
        reply_bulk_text(reply, "subcommands");
        reply_map(reply, subcommands);
    }
    for (size_t i = 1; i <= subcommands; i++)
        reply_docs(reply, table, command_table_entry(table, entry->index + i));
}

struct command_descriptions {
    const struct command_table *table;
    size_t top_level_count;
    struct arena arena;
    /* For each entry, by kind and by protocol. Each is empty until it is first asked for. */
    struct slice replies[][DESCRIPTION_KINDS][2];
};

struct command_descriptions *command_descriptions_create(const struct command_table *table)
{
    struct command_descriptions *descriptions =
        memory_zeroed(1, sizeof *descriptions + command_table_count(table) * sizeof descriptions->replies[0]);
    descriptions->table = table;
    for (size_t i = 0; i < command_table_count(table); i++)
        descriptions->top_level_count += command_table_entry(table, i)->parent == NULL;
    return descriptions;
}

void command_descriptions_destroy(struct command_descriptions *descriptions)
{
    arena_free(&descriptions->arena);
    memory_free(descriptions);
}

size_t command_descriptions_count(const struct command_descriptions *descriptions)
{
    return descriptions->top_level_count;
}

void command_describe(struct command_descriptions *descriptions, const struct command_entry *entry,
                      enum description_kind kind, struct reply *reply)
{
    struct slice *kept = &descriptions->replies[entry->index][kind][reply->resp3];
    if (kept->size == 0) {
        struct buffer bytes = {0};
        struct reply own = {.out = &bytes, .limit = SIZE_MAX, .resp3 = reply->resp3};
        (kind == DESCRIPTION_INFO ? reply_info : reply_docs)(&own, descriptions->table, entry);
        *kept = arena_copy(&descriptions->arena, buffer_slice(&bytes));
        buffer_free(&bytes);
    }
    reply_raw(reply, *kept);
}
