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
    struct reply pairs;
    size_t count;
};

static void list_if_asked(struct listing *listing, const char *name, struct slice value)
{
    for (size_t i = 0; i < listing->call->count; i++) {
        if (glob_match(listing->call->args[i], slice_of_text(name), true)) {
            reply_bulk_text(&listing->pairs, name);
            reply_bulk(&listing->pairs, value);
            listing->count++;
            return;
        }
    }
}

static void list_foreign(void *listing, const char *name, const char *value)
{
    list_if_asked(listing, name, slice_of_text(value));
}

static void config_get(struct call *call)
{
    /* Tools read maxmemory as a number. */
    struct settings *settings = memory_allocate(sizeof *settings);
    *settings = call->client->server->settings;
    settings->max_memory = call->client->server->memory.limit;
    struct buffer pairs = {0}, value = {0};
    struct listing listing = {call, {.out = &pairs, .limit = SIZE_MAX}, 0};
    for (const struct setting *setting = setting_table; setting->names[0]; setting++) {
        value.size = 0;
        setting_format(setting, settings, &value);
        for (size_t i = 0; i < SETTING_NAME_LIMIT && setting->names[i]; i++)
            list_if_asked(&listing, setting->names[i], buffer_slice(&value));
    }
    foreign_describe(settings, list_foreign, &listing);
    reply_map(call->reply, listing.count);
    reply_raw(call->reply, buffer_slice(&pairs));
    buffer_free(&pairs);
    buffer_free(&value);
    memory_free(settings);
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

/* All of the pairs take effect, or none. */
static void config_set(struct call *call)
{
    if (call->count % 2) {
        call_syntax_error(call);
        return;
    }
    struct server *server = call->client->server;
    struct settings *changed = memory_allocate(sizeof *changed);
    *changed = server->settings;
    for (size_t at = 0; at < call->count; at += 2) {
        struct error error;
        enum status status = set_one(changed, call->args, at, &error);
        if (status == STATUS_OK)
            continue;
        int shown = (int)MIN(call->args[at].size, NAME_SHOWN_LIMIT);
        if (status == STATUS_NOT_FOUND)
            reply_error(call->reply, "ERR Unknown option or number of arguments for CONFIG SET - '%.*s'",
                        shown, call->args[at].data);
        else
            reply_error(call->reply, "ERR CONFIG SET failed (possibly related to argument '%.*s') - %s",
                        shown, call->args[at].data, error.text);
        goto done;
    }
    server->settings = *changed;
    memory_guard_update(server);
    replication_apply_settings(server->replication);
    reply_ok(call->reply);
done:
    memory_free(changed);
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
