/* Files in the syntax of redis.conf: reading them, and writing the current settings back. */
#pragma once

#include "server/config/setting_table.h"

struct config_loader {
    struct settings *settings;
    struct buffer ignored; /* a line for the log about each directive that has no meaning here */
    unsigned depth;        /* of includes */
};

/* Takes one directive, from a file or the command line. The message starts with its name. */
MUST_USE enum status config_apply(struct config_loader *loader, struct slice name, struct setting_value value,
                                  struct error *error);

/* Takes a file's directives in order. A NULL path is standard input. The message names the file and the line.
 */
MUST_USE enum status config_load(struct config_loader *loader, const char *path, struct error *error);

/* Replaces `settings->config_file` in one step with a file that gives these settings. Comments, other
 * directives, the owner and the mode are kept. */
MUST_USE enum status config_rewrite(const struct settings *settings, struct error *error);
