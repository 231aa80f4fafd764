#include "tools/common/cli.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/require.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    HELP_COLUMN = 28,
    QUOTED_SIZE = 60, /* each byte may take four characters */
    /* What getopt_long returns for an option is its index plus this, which is no character. */
    OPTION_BASE = 256,
};

__attribute__((format(printf, 1, 0))) static void print_line(const char *format, va_list arguments)
{
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void cli_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

enum exit_code cli_misuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
    return EXIT_MISUSED;
}

enum exit_code cli_finish(enum status status, const struct error *error)
{
    if (status == STATUS_OK)
        return EXIT_DONE;
    cli_note("%s", error->text);
    return EXIT_FAILED;
}

struct cli_text cli_quote(struct slice bytes)
{
    struct buffer escaped = {0};
    struct cli_text quoted;
    buffer_append_escaped(&escaped, slice_of(bytes.data, MIN(bytes.size, QUOTED_SIZE)));
    snprintf(quoted.text, sizeof quoted.text, "\"%.*s\"%s", (int)escaped.size, (const char *)escaped.data,
             bytes.size > QUOTED_SIZE ? "..." : "");
    buffer_free(&escaped);
    return quoted;
}

struct cli_text cli_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= (double)KIB && unit + 1 < COUNT_OF(units); unit++)
        size /= (double)KIB;
    struct cli_text text;
    snprintf(text.text, sizeof text.text, "%.*f %s", unit > 0, size, units[unit]);
    return text;
}

bool cli_number(const char *option, const char *text, uint64_t least, uint64_t *number)
{
    int64_t value;
    if (!text)
        return true;
    if (!integer_parse(slice_of_text(text), &value) || value < 0 || (uint64_t)value < least) {
        cli_misuse("%s takes a whole number from %" PRIu64 ", not %s", option, least,
                   cli_quote(slice_of_text(text)).text);
        return false;
    }
    *number = (uint64_t)value;
    return true;
}

bool cli_choice(const char *option, const char *text, const char *const *words, unsigned *index)
{
    if (!text)
        return true;
    for (unsigned i = 0; words[i]; i++) {
        if (slice_is(slice_of_text(text), words[i])) {
            *index = i;
            return true;
        }
    }
    struct buffer list = {0};
    for (unsigned i = 0; words[i]; i++)
        buffer_printf(&list, "%s%s", i == 0 ? "" : words[i + 1] ? ", " : " or ", words[i]);
    cli_misuse("%s takes %s, not %s", option, (const char *)list.data, cli_quote(slice_of_text(text)).text);
    buffer_free(&list);
    return false;
}

static void print_entry(const char *prefix, const char *name, const char *rest, const char *help)
{
    int column = printf("  %s%s%s%s", prefix, name, rest ? " " : "", rest ? rest : "");
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    for (const char *line = help; *line; column = 0) {
        int size = (int)strcspn(line, "\n");
        printf("%*s%.*s\n", HELP_COLUMN - column, "", size, line);
        line += size + (line[size] == '\n');
    }
}

/* Of one verb, or of the whole program. help2man makes the manual page of it. */
static enum exit_code print_help(const struct cli_program *program, const struct cli_verb *verb)
{
    if (verb) {
        printf("Usage: %s %s %s [OPTION]...\n%s\n", program->name, verb->name, verb->operands, verb->help);
    } else {
        printf("Usage: %s VERB OPERAND... [OPTION]...\n%s\n\nVerbs:\n", program->name, program->introduction);
        for (const struct cli_verb *each = program->verbs; each->name; each++)
            print_entry("", each->name, each->operands, each->help);
    }
    printf("\nOptions:\n");
    for (unsigned i = 0; program->options[i].name; i++)
        if (!verb || verb->options & CLI_OPTION(i))
            print_entry("--", program->options[i].name, program->options[i].value_name,
                        program->options[i].help);
    print_entry("--", "help", NULL, "this text; after a verb, only its options");
    print_entry("--", "version", NULL, "the version");
    printf("\n%s\n", program->epilogue);
    return EXIT_DONE;
}

struct command_line {
    struct cli_call call;
    bool help;
    bool version;
};

static bool parse_options(const struct cli_program *program, int count, char **arguments,
                          struct command_line *line)
{
    struct option options[CLI_OPTION_LIMIT + 3] = {{"help", no_argument, NULL, 'h'},
                                                   {"version", no_argument, NULL, 'V'}};
    for (int i = 0; program->options[i].name; i++) {
        REQUIRE(i < CLI_OPTION_LIMIT);
        const struct cli_option *option = &program->options[i];
        options[2 + i] = (struct option){option->name, option->value_name ? required_argument : no_argument,
                                         NULL, OPTION_BASE + i};
    }
    for (int code; (code = getopt_long(count, arguments, ":h", options, NULL)) != -1;) {
        line->help |= code == 'h';
        line->version |= code == 'V';
        if (code == ':' || code == '?') {
            char letter[] = {'-', (char)optopt, '\0'};
            const char *word = optopt > 0 && optopt < OPTION_BASE ? letter : arguments[optind - 1];
            cli_misuse(code == ':' ? "%s needs a value" : "%s is not an option",
                       cli_quote(slice_of_text(word)).text);
            return false;
        }
        if (code < OPTION_BASE)
            continue;
        if (line->call.values[code - OPTION_BASE]) {
            cli_misuse("--%s may be given only once", program->options[code - OPTION_BASE].name);
            return false;
        }
        line->call.values[code - OPTION_BASE] = optarg ? optarg : "";
    }
    return true;
}

static int count_words(const char *text)
{
    int count = *text != '\0';
    for (; *text; text++)
        count += *text == ' ';
    return count;
}

static enum exit_code run(const struct cli_program *program, int count, char **arguments)
{
    struct command_line line = {0};
    if (!parse_options(program, count, arguments, &line))
        return EXIT_MISUSED;
    if (line.version) {
        printf("%s " VENN_VERSION "\n", program->name);
        return EXIT_DONE;
    }
    if (optind == count)
        return line.help ? print_help(program, NULL) : cli_misuse("a verb is missing");
    struct slice word = slice_of_text(arguments[optind]);
    const struct cli_verb *verb = program->verbs;
    while (verb->name && !slice_is(word, verb->name))
        verb++;
    if (line.help || slice_is(word, "help"))
        return print_help(program, verb->name ? verb : NULL);
    if (!verb->name)
        return cli_misuse("%s is not a verb", cli_quote(word).text);
    for (unsigned i = 0; program->options[i].name; i++)
        if (line.call.values[i] && !(verb->options & CLI_OPTION(i)))
            return cli_misuse("%s does not take --%s", verb->name, program->options[i].name);
    int given = count - optind - 1, wanted = count_words(verb->operands);
    if (given != wanted)
        return cli_misuse("%s takes %s%s", verb->name, verb->operands,
                          given > wanted ? " and no more; put quotes around a value with a space or a *"
                                         : "");
    line.call.operands = arguments + optind + 1;
    return verb->run(&line.call);
}

int cli_main(const struct cli_program *program, int count, char **arguments)
{
    /* A file size limit is then an error of the write, and what was begun is removed. */
    signal(SIGXFSZ, SIG_IGN);
    memory_avoid_copies();
    enum exit_code code = run(program, count, arguments);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return (int)code;
    cli_note("cannot write to standard output");
    return EXIT_FAILED;
}
