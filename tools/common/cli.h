/* The command line of a tool with verbs: one table gives the parsing, the usage errors and --help. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

enum exit_code {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_MISUSED = 2,
};

enum {
    CLI_OPTION_LIMIT = 32
};

#define CLI_OPTION(index) (1U << (index))

struct cli_option {
    const char *name;
    const char *value_name; /* NULL for a flag */
    const char *help;       /* may have several lines */
};

struct cli_call {
    char **operands; /* as many as the verb names */
    /* By the option's index in the table: NULL if it was not given, and "" for a flag that was. */
    const char *values[CLI_OPTION_LIMIT];
};

struct cli_verb {
    const char *name;
    const char *operands; /* words with one space between, such as "SOURCE KEY" */
    const char *help;
    uint32_t options; /* CLI_OPTION of each that it takes; any other is refused */
    enum exit_code (*run)(const struct cli_call *call);
};

/* Both tables end with a row of zeros. */
struct cli_program {
    const char *name;
    const char *introduction;
    const struct cli_verb *verbs;
    const struct cli_option *options;
    const char *epilogue; /* examples and exit codes */
};

/* Handles --help and --version, runs the verb, and fails if standard output could not be written. */
int cli_main(const struct cli_program *program, int count, char **arguments);

/* Each prints one line on standard error, after the program's name. Escape a user's bytes first. */
PRINTF_LIKE(1) void cli_note(const char *format, ...);
/* Adds a pointer to --help, and returns EXIT_MISUSED. */
PRINTF_LIKE(1) enum exit_code cli_misuse(const char *format, ...);
/* EXIT_DONE for STATUS_OK; otherwise prints the error and returns EXIT_FAILED. */
enum exit_code cli_finish(enum status status, const struct error *error);

/* Each leaves its result alone if `text` is NULL. On false it has called cli_misuse. */
MUST_USE bool cli_number(const char *option, const char *text, uint64_t least, uint64_t *number);
/* `words` ends with NULL. Letter case is ignored. */
MUST_USE bool cli_choice(const char *option, const char *text, const char *const *words, unsigned *index);

/* Short texts for messages, returned by value. */
struct cli_text {
    char text[256];
};

/* In quotes, safe for a terminal, and cut short if it is long. */
struct cli_text cli_quote(struct slice bytes);
/* Such as "512 B" or "12.3 MiB". */
struct cli_text cli_size(uint64_t bytes);
