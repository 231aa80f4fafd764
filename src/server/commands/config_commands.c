/* CONFIG. */
#include "base/glob.h"
#include "base/log.h"
#include "base/memory.h"
#include "commands/call.h"
#include "server/commands/families_internal.h"
#include "server/config/config_file.h"
#include "server/config/foreign_directives.h"
#include "server/replication/replication.h"
#include "server/stats/stats.h"

enum {
    NAME_SHOWN_LIMIT = 128
};

struct listing {
    const struct call *call;
    uint32_t initials; /* a bit for each letter with which a name that is asked for may begin */
    size_t count;
};

static uint32_t initial_bit(uint8_t letter)
{
    return 1U << letter % 32; /* in either case */
}

static bool is_asked(const struct listing *listing, const char *name)
{
    for (size_t i = 0; (listing->initials & initial_bit((uint8_t)name[0])) && i < listing->call->count; i++)
        if (glob_match(listing->call->args[i], slice_of_text(name), true))
            return true;
    return false;
}

static void list_pair(struct listing *listing, const char *name, struct slice value)
{
    reply_bulk_text(listing->call->reply, name);
    reply_bulk(listing->call->reply, value);
    listing->count++;
}

static void list_own(struct listing *listing, const struct setting *setting, const char *name)
{
    const struct server *server = listing->call->client->server;
    struct buffer value = {0};
    /* Tools read maxmemory as a number. */
    if (setting->offset == offsetof(struct settings, max_memory))
        setting->type->format(&server->memory.limit, &value);
    else
        setting_format(setting, &server->settings, &value);
    list_pair(listing, name, buffer_slice(&value));
    buffer_free(&value);
}

static void list_foreign(void *listing, const char *name, const char *value)
{
    if (is_asked(listing, name))
        list_pair(listing, name, slice_of_text(value));
}

static void config_get(struct call *call)
{
    struct listing listing = {.call = call};
    for (size_t i = 0; i < call->count; i++)
        listing.initials |= glob_prefix(call->args[i]).size ? initial_bit(call->args[i].data[0]) : UINT32_MAX;
    size_t mark = reply_mark(call->reply);
    for (const struct setting *setting = setting_table; setting->names[0]; setting++)
        for (size_t i = 0; i < SETTING_NAME_LIMIT && setting->names[i]; i++)
            if (is_asked(&listing, setting->names[i]))
                list_own(&listing, setting, setting->names[i]);
    foreign_describe(&call->client->server->settings, list_foreign, &listing);
    size_t header = reply_mark(call->reply);
    reply_map(call->reply, listing.count);
    reply_move_to(call->reply, mark, header);
}

/* One of Redis's settings is accepted only if that tells no lie: it is so already, or it would
 * change no data and no promise. */
static enum status set_foreign(const struct settings *settings, const struct slice pair[2],
                               struct error *error)
{
    const char *reason = NULL;
    enum foreign_kind kind = foreign_classify(pair[0], (struct setting_value){pair + 1, 1}, &reason);
    if (kind == FOREIGN_UNKNOWN)
        return STATUS_NOT_FOUND;
    if (foreign_holds(settings, pair[0], pair[1]))
        return STATUS_OK;
    if (kind == FOREIGN_TUNING) {
        log_notice("Ignoring CONFIG SET %.*s, which tunes nothing in Venn",
                   (int)MIN(pair[0].size, NAME_SHOWN_LIMIT), pair[0].data);
        return STATUS_OK;
    }
    return error_set(error, STATUS_INVALID, "%s", reason ? reason : "this setting has no meaning in Venn");
}

/* The two forms of Redis's "save" that CONFIG GET gives, "" and "SECONDS 1", spell a snapshot interval. */
static bool is_snapshot_interval(const struct slice pair[2], struct slice *seconds)
{
    const struct slice value = pair[1], ending = SLICE(" 1");
    bool has_ending = value.size > ending.size &&
                      slice_equal(slice_of(value.data + value.size - ending.size, ending.size), ending);
    *seconds = has_ending ? slice_of(value.data, value.size - ending.size) : SLICE("0");
    return slice_is(pair[0], "save") &&
           (value.size == 0 || (has_ending && !memchr(seconds->data, ' ', seconds->size)));
}

/* Takes the pair of arguments that starts at `at`. */
static enum status set_one(struct settings *settings, const struct slice *args, size_t at,
                           struct error *error)
{
    struct slice seconds;
    if (is_snapshot_interval(args + at, &seconds))
        return setting_parse(setting_find(SLICE("snapshot-interval")), (struct setting_value){&seconds, 1},
                             settings, error);
    const struct setting *setting = setting_find(args[at]);
    if (!setting)
        return set_foreign(settings, args + at, error);
    if (setting->flags & SETTING_FIXED)
        return error_set(error, STATUS_INVALID, "can't set immutable config");
    for (size_t earlier = 0; earlier < at; earlier += 2)
        if (setting_find(args[earlier]) == setting)
            return error_set(error, STATUS_INVALID, "duplicate parameter");
    return setting_parse(setting, (struct setting_value){args + at + 1, 1}, settings, error);
}

/* False after replying with the error. The pairs before the one that failed are set. */
static bool set_all(struct call *call, struct settings *settings)
{
    for (size_t at = 0; at < call->count; at += 2) {
        struct error error;
        enum status status = set_one(settings, call->args, at, &error);
        if (status == STATUS_OK)
            continue;
        int shown = (int)MIN(call->args[at].size, NAME_SHOWN_LIMIT);
        if (status == STATUS_NOT_FOUND)
            reply_error(call->reply, "ERR Unknown option or number of arguments for CONFIG SET - '%.*s'",
                        shown, call->args[at].data);
        else
            reply_error(call->reply, "ERR CONFIG SET failed (possibly related to argument '%.*s') - %s",
                        shown, call->args[at].data, error.text);
        return false;
    }
    return true;
}

/* A single pair that fails changes nothing, and so needs no copy of the settings, which are large. */
static bool set_all_or_none(struct call *call, struct settings *settings)
{
    if (call->count == 2)
        return set_all(call, settings);
    struct settings *changed = memory_allocate(sizeof *changed);
    *changed = *settings;
    bool succeeded = set_all(call, changed);
    if (succeeded)
        *settings = *changed;
    memory_free(changed);
    return succeeded;
}

static void config_set(struct call *call)
{
    if (call->count % 2) {
        call_syntax_error(call);
        return;
    }
    struct server *server = call->client->server;
    uint64_t max_memory = server->settings.max_memory;
    if (!set_all_or_none(call, &server->settings))
        return;
    if (server->settings.max_memory != max_memory)
        memory_guard_update(server);
    replication_apply_settings(server->replication);
    reply_ok(call->reply);
}

static bool follows_secret_name(const struct slice *args, size_t index)
{
    const struct setting *setting = index > 0 ? setting_find(args[index - 1]) : NULL;
    return setting && (setting->flags & SETTING_SECRET);
}

static void rewrite(struct call *call)
{
    const struct settings *settings = &call->client->server->settings;
    struct error error;
    if (!settings->config_file[0]) {
        reply_error(call->reply, "ERR The server is running without a config file");
    } else if (config_rewrite(settings, &error) != STATUS_OK) {
        log_warning("CONFIG REWRITE failed: %s", error.text);
        reply_error(call->reply, "ERR Rewriting config file: %s", error.text);
    } else {
        replication_note_rewrite(call->client->server->replication);
        log_notice("CONFIG REWRITE wrote %s", settings->config_file);
        reply_ok(call->reply);
    }
}

static void reset_counters(struct call *call)
{
    stats_reset_counters(call->client->server->stats);
    reply_ok(call->reply);
}

#define FLAGS (ADMIN | NO_SCRIPT | WHILE_LOADING)

static const struct command subcommands[] = {
    {"get", .usage = "pattern [pattern ...]", .summary = "Returns the settings whose names match.",
     .arity = AT_LEAST(1), .flags = FLAGS, .run = config_get},
    {"set", .usage = "name value [name value ...]", .summary = "Changes settings, all of them or none.",
     .arity = AT_LEAST(2), .flags = FLAGS, .run = config_set, .is_secret = follows_secret_name},
    {"rewrite", .usage = "", .summary = "Writes the current settings to the configuration file.",
     .arity = EXACTLY(0), .flags = FLAGS, .run = rewrite},
    {"resetstat", .usage = "", .summary = "Zeroes the counters of INFO.", .arity = EXACTLY(0), .flags = FLAGS,
     .run = reset_counters},
    HELP_SUBCOMMAND,
    {0},
};

static const struct command commands[] = {
    {"config", .usage = "", .summary = "Reads and changes settings.", .arity = AT_LEAST(1),
     .subcommands = subcommands},
    {0},
};

const struct command_family config_commands = {"server", commands};
