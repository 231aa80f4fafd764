#include "server/config/arguments_internal.h"

#include "base/memory.h"
#include "server/config/foreign_directives.h"

#include <ctype.h>

struct slice arguments_name(const struct command_line *arguments, size_t index)
{
    return arguments->words.items[arguments->starts[index]];
}

struct setting_value arguments_value(const struct command_line *arguments, size_t index)
{
    size_t first = arguments->starts[index] + 1;
    size_t end = index + 1 < arguments->count ? arguments->starts[index + 1] : arguments->words.count;
    return (struct setting_value){arguments->words.items + first, end - first};
}

static bool has_dashes(struct slice word)
{
    return word.size >= 2 && memcmp(word.data, "--", 2) == 0;
}

/* What lies between the dashes, if there are any, and a space or `=`. */
static struct slice name_in(struct slice word)
{
    size_t start = has_dashes(word) ? 2 : 0, end = start;
    while (end < word.size && word.data[end] != '=' && !isspace(word.data[end]))
        end++;
    return slice_of(word.data + start, end - start);
}

static bool has_joined_value(struct slice word)
{
    struct slice name = name_in(word);
    return name.data + name.size < word.data + word.size && name.data[name.size] == '=';
}

static bool awaits_value(const struct command_line *arguments)
{
    return arguments->count > 0 && arguments_value(arguments, arguments->count - 1).count == 0;
}

/* A first value may begin with dashes, as a password can. But a directive that is ignored, such as a bare
 * `--save`, must not swallow the next. */
static bool begins_directive(const struct command_line *arguments, struct slice word)
{
    if (!has_dashes(word) || !awaits_value(arguments))
        return has_dashes(word);
    struct slice name = name_in(word);
    return !setting_find(arguments_name(arguments, arguments->count - 1)) &&
           (setting_find(name) || foreign_is_known(name) || slice_is(name, "include"));
}

static void add_word(struct command_line *arguments, struct slice word)
{
    struct words *words = &arguments->words;
    words->items = memory_grow(words->items, &words->capacity, words->count + 1, sizeof *words->items);
    words->items[words->count++] = arena_copy(&words->unquoted, word);
}

static void add_directive(struct command_line *arguments, struct slice word)
{
    arguments->starts =
        memory_grow(arguments->starts, &arguments->capacity, arguments->count + 1, sizeof *arguments->starts);
    arguments->starts[arguments->count++] = arguments->words.count;
    struct slice name = name_in(word);
    add_word(arguments, name);
    if (has_joined_value(word)) {
        const uint8_t *value = name.data + name.size + 1;
        add_word(arguments, slice_of(value, (size_t)(word.data + word.size - value)));
    }
}

/* An argument that holds lines of a configuration file, or several flags. */
static enum status add_lines(struct command_line *arguments, const char *text, struct error *error)
{
    struct words words = {0};
    bool balanced = true;
    for (size_t size; balanced && *(text += strspn(text, " \t\r\n")); text += size) {
        size = strcspn(text, "\r\n");
        words_reset(&words);
        balanced = *text == '#' || resp_split_line(slice_of(text, size), &words);
        for (size_t i = 0; balanced && i < words.count; i++) {
            if (i == 0 || begins_directive(arguments, words.items[i]))
                add_directive(arguments, words.items[i]);
            else
                add_word(arguments, words.items[i]);
        }
    }
    words_free(&words);
    return balanced ? STATUS_OK : error_set(error, STATUS_INVALID, "command line: unbalanced quotes");
}

enum status command_line_parse(struct command_line *arguments, int count, char **line, struct error *error)
{
    enum status status = STATUS_OK;
    for (int i = 1; i < count && status == STATUS_OK; i++) {
        struct slice word = slice_of_text(line[i]);
        bool is_directive = begins_directive(arguments, word);
        if (i == 1 && line[i][0] != '-')
            arguments->file = line[i];
        else if (i == 1 && (slice_is(word, "-h") || slice_is(word, "-v")))
            add_directive(arguments, slice_is(word, "-h") ? SLICE("help") : SLICE("version"));
        else if (slice_is(word, "-") && (i == 1 || i == count - 1) && !awaits_value(arguments))
            arguments->reads_input = true;
        else if (is_directive && has_joined_value(word))
            add_directive(arguments, word);
        else if (is_directive)
            status = add_lines(arguments, line[i], error);
        else if (arguments->count > 0)
            add_word(arguments, word);
        else
            status = error_set(error, STATUS_INVALID, "expected [FILE] [--name value]...; see --help");
    }
    return status;
}

void command_line_free(struct command_line *arguments)
{
    words_free(&arguments->words);
    memory_free(arguments->starts);
}
