/* INFO. */
#include "server/commands/families_internal.h"
#include "server/info/info.h"

static const struct section {
    const char *title;
    void (*write)(struct info *info);
    bool by_default;
    bool shows_engine; /* it reads `engine` or `store` */
} sections[] = {
    {"Server", info_server, true, false},
    {"Clients", info_clients, true, false},
    {"Memory", info_memory, true, true},
    {"Persistence", info_persistence, true, true},
    {"Storage", info_storage, true, true},
    {"Stats", info_stats, true, true},
    {"Replication", info_replication, true, false},
    {"CPU", info_cpu, true, false},
    {"Commandstats", info_commandstats, false, false},
    {"Errorstats", info_errorstats, true, false},
    {"Cluster", info_cluster, true, false},
    {"Keyspace", info_keyspace, true, true},
};

enum {
    USUAL_SECTION_SIZE = 960
};

static bool is_wanted(const struct section *section, const struct call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        struct slice word = call->args[i];
        if (slice_is(word, section->title) || slice_is(word, "all") || slice_is(word, "everything") ||
            (section->by_default && slice_is(word, "default")))
            return true;
    }
    return call->count == 0 && section->by_default;
}

static void report(struct call *call)
{
    struct info info = {.server = call->client->server};
    bool must_ask_engine = info.server->engine != NULL;
    for (const struct section *section = sections; section < sections + COUNT_OF(sections); section++) {
        if (!is_wanted(section, call))
            continue;
        if (section->shows_engine && must_ask_engine) {
            engine_stats(info.server->engine, &info.engine);
            engine_store_stats(info.server->engine, &info.store);
            must_ask_engine = false;
        }
        buffer_reserve(&info.text, USUAL_SECTION_SIZE);
        buffer_printf(&info.text, "%s# %s\r\n", info.text.size ? "\r\n" : "", section->title);
        section->write(&info);
    }
    reply_verbatim(call->reply, buffer_slice(&info.text));
    buffer_free(&info.text);
}

static const struct command commands[] = {
    {"info", .usage = "[section [section ...]]", .summary = "Returns figures about the server.",
     .arity = AT_LEAST(0), .flags = WHILE_LOADING, .run = report},
    {0},
};

const struct command_family info_commands = {"server", commands};
