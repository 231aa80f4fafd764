/* COMMAND, and the HELP subcommands. */
#include "base/glob.h"
#include "commands/call.h"
#include "commands/help.h"
#include "server/commands/families_internal.h"
#include "server/info/command_description.h"

static const struct command_table *table_of(const struct call *call)
{
    return call->client->server->commands;
}

/* Takes "get" or "config|get". */
static const struct command_entry *find_by_full_name(const struct command_table *table, struct slice name)
{
    const uint8_t *bar = name.size ? memchr(name.data, '|', name.size) : NULL;
    if (!bar)
        return command_table_find(table, &name, 1);
    size_t first_size = (size_t)(bar - name.data);
    struct slice words[] = {slice_of(name.data, first_size), slice_of(bar + 1, name.size - first_size - 1)};
    const struct command_entry *entry = command_table_find(table, words, 2);
    return entry && entry->parent ? entry : NULL;
}

static size_t top_level_count(const struct call *call)
{
    return command_descriptions_count(call->client->server->descriptions);
}

static void describe(struct call *call, const struct command_entry *entry, enum description_kind kind)
{
    command_describe(call->client->server->descriptions, entry, kind, call->reply);
}

static void describe_all(struct call *call, enum description_kind kind)
{
    const struct command_table *table = table_of(call);
    for (size_t i = 0; i < command_table_count(table); i++)
        if (!command_table_entry(table, i)->parent)
            describe(call, command_table_entry(table, i), kind);
}

static void command_info(struct call *call)
{
    reply_array(call->reply, call->count ? call->count : top_level_count(call));
    if (call->count == 0)
        describe_all(call, DESCRIPTION_INFO);
    for (size_t i = 0; i < call->count && !call->reply->overflowed; i++) {
        const struct command_entry *entry = find_by_full_name(table_of(call), call->args[i]);
        if (entry)
            describe(call, entry, DESCRIPTION_INFO);
        else
            reply_null(call->reply);
    }
}

static void command_docs(struct call *call)
{
    size_t found = 0;
    for (size_t i = 0; i < call->count; i++)
        found += find_by_full_name(table_of(call), call->args[i]) != NULL;
    reply_map(call->reply, call->count ? found : top_level_count(call));
    if (call->count == 0)
        describe_all(call, DESCRIPTION_DOCS);
    for (size_t i = 0; i < call->count && !call->reply->overflowed; i++) {
        const struct command_entry *entry = find_by_full_name(table_of(call), call->args[i]);
        if (entry)
            describe(call, entry, DESCRIPTION_DOCS);
    }
}

static void command_count(struct call *call)
{
    reply_count(call->reply, top_level_count(call));
}

static bool passes_filter(const struct call *call, const struct command_entry *entry)
{
    if (call->count == 0)
        return true;
    if (slice_is(call->args[1], "pattern"))
        return glob_match(call->args[2], slice_of_text(entry->full_name), true);
    return slice_is(call->args[1], "aclcat") && command_in_category(entry, call->args[2]);
}

static void command_list(struct call *call)
{
    const struct slice *args = call->args;
    bool filtered =
        call->count == 3 && slice_is(args[0], "filterby") &&
        (slice_is(args[1], "pattern") || slice_is(args[1], "aclcat") || slice_is(args[1], "module"));
    if (call->count && !filtered) {
        call_syntax_error(call);
        return;
    }
    size_t mark = reply_mark(call->reply), count = 0;
    for (size_t i = 0; i < command_table_count(table_of(call)); i++) {
        const struct command_entry *entry = command_table_entry(table_of(call), i);
        if (passes_filter(call, entry)) {
            reply_bulk_text(call->reply, entry->full_name);
            count++;
        }
    }
    reply_array_at(call->reply, mark, count);
}

struct key_listing {
    struct reply *reply; /* NULL to count only */
    const struct slice *args;
    bool with_flags;
    size_t count;
};

static void list_key(void *context, size_t index, bool written)
{
    struct key_listing *listing = context;
    listing->count++;
    if (!listing->reply)
        return;
    if (listing->with_flags)
        reply_array(listing->reply, 2);
    reply_bulk(listing->reply, listing->args[index]);
    if (listing->with_flags)
        command_reply_key_flags(listing->reply, written);
}

static void list_keys(struct call *call, bool with_flags)
{
    const struct command_entry *entry = command_table_find(table_of(call), call->args, call->count);
    if (!entry) {
        reply_error(call->reply, "ERR Invalid command specified");
        return;
    }
    const struct command *command = entry->command;
    size_t count = call->count - entry->name_words;
    struct key_listing listing = {.args = call->args + entry->name_words, .with_flags = with_flags};
    if (!command->keys.step && !command->keys.counted) {
        reply_error(call->reply, "ERR The command has no key arguments");
    } else if (!command_arity_fits(command, count)) {
        reply_error(call->reply, "ERR Invalid number of arguments specified for command");
    } else if (!command_visit_keys(command, listing.args, count, list_key, &listing)) {
        reply_error(call->reply, "ERR Invalid arguments specified for command");
    } else {
        reply_array(call->reply, listing.count);
        listing.reply = call->reply;
        command_visit_keys(command, listing.args, count, list_key, &listing);
    }
}

static void command_getkeys(struct call *call)
{
    list_keys(call, false);
}

static void command_getkeysandflags(struct call *call)
{
    list_keys(call, true);
}

void help_subcommand(struct call *call)
{
    size_t index = 0;
    while (command_table_entry(table_of(call), index)->command != call->command)
        index++;
    const struct command_entry *parent = command_table_entry(table_of(call), index)->parent;
    reply_help(call->reply, parent->full_name, parent->command->subcommands);
}

static const struct command subcommands[] = {
    {"count", .usage = "", .summary = "Returns the number of commands.", .arity = EXACTLY(0),
     .flags = WHILE_LOADING, .run = command_count},
    {"info", .usage = "[name [name ...]]",
     .summary = "Returns the arity, flags and key positions of commands.", .arity = AT_LEAST(0),
     .flags = WHILE_LOADING, .run = command_info},
    {"docs", .usage = "[name [name ...]]", .summary = "Returns the summaries and arguments of commands.",
     .arity = AT_LEAST(0), .flags = WHILE_LOADING, .run = command_docs},
    {"list", .usage = "[FILTERBY <MODULE name|ACLCAT category|PATTERN pattern>]",
     .summary = "Returns the names of commands.", .arity = AT_LEAST(0), .flags = WHILE_LOADING,
     .run = command_list},
    {"getkeys", .usage = "command [arg [arg ...]]", .summary = "Returns the keys of a request.",
     .arity = AT_LEAST(1), .flags = WHILE_LOADING, .run = command_getkeys},
    {"getkeysandflags", .usage = "command [arg [arg ...]]",
     .summary = "Returns the keys of a request, and whether each is written.", .arity = AT_LEAST(1),
     .flags = WHILE_LOADING, .run = command_getkeysandflags},
    HELP_SUBCOMMAND,
    {0},
};

static const struct command commands[] = {
    {"command", .usage = "", .summary = "Describes every command, as COMMAND INFO does.",
     .arity = AT_LEAST(0), .flags = WHILE_LOADING, .run = command_info, .subcommands = subcommands},
    {0},
};

const struct command_family introspection_commands = {"server", commands};
