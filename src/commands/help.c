#include "commands/help.h"

#include <ctype.h>

static void reply_help_line(struct reply *reply, const char *name, const char *rest)
{
    struct buffer line = {0};
    for (; *name; name++)
        buffer_append_byte(&line, (uint8_t)toupper((unsigned char)*name));
    buffer_printf(&line, "%s%s", *rest ? " " : "", rest);
    reply_simple(reply, (const char *)line.data);
    buffer_free(&line);
}

void reply_help(struct reply *reply, const char *name, const struct command *subcommands)
{
    size_t count = 0;
    while (subcommands[count].name)
        count++;
    reply_array(reply, 1 + 2 * count);
    reply_help_line(reply, name, "<subcommand> [<arg> [value] [opt] ...]. Subcommands are:");
    for (const struct command *row = subcommands; row->name; row++) {
        reply_help_line(reply, row->name, row->usage);
        reply_help_line(reply, "   ", row->summary);
    }
}
