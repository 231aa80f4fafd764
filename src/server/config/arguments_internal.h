/* Cuts a command line into directives. A directive starts at `--name`. Its values are the arguments that
 * follow, or the rest of the same argument: `'--maxmemory 1gb'`, `--maxmemory=1gb`. No I/O. */
#pragma once

#include "commands/resp.h"
#include "server/config/setting_table.h"

/* All zeros is an empty one. It points into the command line. */
struct command_line {
    const char *file; /* or NULL */
    bool reads_input; /* `-`: standard input holds more of the file */
    struct words words;
    size_t *starts; /* the index of each directive's name */
    size_t count;
    size_t capacity;
};

/* `line` starts with the program's name. Free the result even after a failure. */
MUST_USE enum status command_line_parse(struct command_line *arguments, int count, char **line,
                                        struct error *error);
void command_line_free(struct command_line *arguments);

struct slice arguments_name(const struct command_line *arguments, size_t index);
/* It may have no words. */
struct setting_value arguments_value(const struct command_line *arguments, size_t index);
