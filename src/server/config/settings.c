/* The command line: its flags, --help and --version. */
#include "server/config/settings.h"

#include "base/log.h"
#include "server/config/arguments_internal.h"
#include "server/config/config_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    HELP_INDENT = 8,
    HELP_WIDTH = 79,
};

static void print_wrapped(const char *text)
{
    while (*text) {
        size_t size = strlen(text);
        if (size > HELP_WIDTH - HELP_INDENT)
            for (size = HELP_WIDTH - HELP_INDENT; size > 1 && text[size] != ' ';)
                size--;
        printf("%*s%.*s\n", HELP_INDENT, "", (int)size, text);
        text += size + (text[size] == ' ');
    }
}

static void print_help(void)
{
    puts("Usage: venn-server [FILE] [--NAME VALUE]...\n"
         "Serve sets, sorted sets and more over the Redis protocol, durably.\n\n"
         "FILE is in the syntax of redis.conf, or - for standard input. Flags override it.\n"
         "A SIZE is bytes, or has a unit such as 64mb. A DURATION is seconds, or has a\n"
         "unit such as 5m.\n\n"
         "Options:");
    struct buffer text = {0}, initial = {0};
    for (const struct setting *setting = setting_table; setting->names[0]; setting++) {
        printf("  --%s %s\n", setting->names[0], setting->type->placeholder);
        text.size = initial.size = 0;
        setting_format_default(setting, &initial);
        buffer_printf(&text, "%s%s%s", setting->help, initial.size ? " Default: " : "", initial.data);
        print_wrapped((const char *)text.data);
    }
    buffer_free(&text);
    buffer_free(&initial);
    puts("  -h, --help\n        Print this help.\n"
         "  -v, --version\n        Print the version.\n\n"
         "Examples:\n"
         "  venn-server --dir ./data --port 6380\n"
         "  venn-server /etc/venn/venn.conf --maxmemory 4gb");
}

static bool has_flag(const struct command_line *arguments, const char *name)
{
    for (size_t i = 0; i < arguments->count; i++)
        if (slice_is(arguments_name(arguments, i), name))
            return true;
    return false;
}

static enum status load(struct config_loader *loader, const struct command_line *arguments,
                        struct error *error)
{
    enum status status = STATUS_OK;
    if (arguments->file) {
        status = config_load(loader, arguments->file, error);
        /* A pipe has no path to write back to. */
        if (!realpath(arguments->file, loader->settings->config_file))
            loader->settings->config_file[0] = '\0';
    }
    if (status == STATUS_OK && arguments->reads_input)
        status = config_load(loader, NULL, error);
    for (size_t i = 0; i < arguments->count && status == STATUS_OK; i++) {
        status = config_apply(loader, arguments_name(arguments, i), arguments_value(arguments, i), error);
        if (status != STATUS_OK)
            status = error_wrap(error, status, "command line");
    }
    loader->settings->has_replicaof_flag = has_flag(arguments, "replicaof") || has_flag(arguments, "slaveof");
    if (status == STATUS_OK && loader->settings->port == 0 && !loader->settings->unixsocket[0])
        return error_set(error, STATUS_INVALID, "nothing to listen on: give a port or a unixsocket");
    return status;
}

/* So that CONFIG GET and CONFIG REWRITE name the same directory wherever they are read. */
static enum status make_absolute(char path[PATH_MAX], struct error *error)
{
    if (path[0] == '/')
        return STATUS_OK;
    char absolute[PATH_MAX] = {0};
    if (!getcwd(absolute, sizeof absolute))
        return error_system(error, errno, "cannot find the working directory");
    size_t used = strlen(absolute);
    const char *relative = strncmp(path, "./", 2) == 0 ? path + 2 : path;
    if ((size_t)snprintf(absolute + used, sizeof absolute - used, "/%s", relative) >= sizeof absolute - used)
        return error_system(error, ENAMETOOLONG, "cannot use the data directory");
    memcpy(path, absolute, sizeof absolute);
    return STATUS_OK;
}

static void log_ignored(struct buffer *lines)
{
    char *rest = (char *)lines->data;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (*line)
            log_notice("%s", line);
}

static enum status take_settings(struct settings *settings, const struct command_line *arguments,
                                 struct error *error)
{
    struct config_loader loader = {.settings = settings};
    enum status status = load(&loader, arguments, error);
    if (status == STATUS_OK)
        status = make_absolute(settings->dir, error);
    if (status == STATUS_OK) {
        if (settings->logfile[0])
            log_to_file(settings->logfile);
        log_ignored(&loader.ignored);
    }
    buffer_free(&loader.ignored);
    return status;
}

enum startup settings_from_command_line(struct settings *settings, int count, char **line)
{
    settings_set_defaults(settings);
    struct command_line arguments = {0};
    struct error error;
    enum status status = command_line_parse(&arguments, count, line, &error);
    enum startup startup = STARTUP_EXIT_SUCCESS;
    if (has_flag(&arguments, "help")) {
        print_help();
    } else if (has_flag(&arguments, "version")) {
        puts("venn-server " VENN_VERSION);
    } else if (status == STATUS_OK && take_settings(settings, &arguments, &error) == STATUS_OK) {
        startup = STARTUP_SERVE;
    } else {
        log_warning("Cannot start: %s", error.text);
        startup = STARTUP_EXIT_FAILURE;
    }
    command_line_free(&arguments);
    return startup;
}
