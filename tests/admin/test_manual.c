/* The manual says what the program does. With VENN_WRITE_DOCS=1, its generated parts are rewritten first. */
#include "server/commands/server_table.h"
#include "server/config/setting_table.h"
#include "tests/support/program.h"
#include "tests/support/servers.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static const char marker[] = "<!-- `make docs` writes everything below this line. -->\n";

static const char *read_page(const char *path)
{
    return (const char *)test_read(path).data;
}

/* Frees `wanted`. */
static void assert_generated(const char *path, struct buffer *wanted)
{
    const char *text = test_format("%s", wanted->data), *page = read_page(path),
               *start = strstr(page, marker);
    buffer_free(wanted);
    if (!start)
        FAIL("%s has lost its marker", path);
    start += strlen(marker);
    if (test_setting("VENN_WRITE_DOCS", 0)) {
        FILE *file = fopen(path, "w");
        assert_non_null(file);
        fprintf(file, "%.*s%s", (int)(start - page), page, text);
        assert_int_equal(fclose(file), 0);
    } else if (strcmp(start, text) != 0) {
        FAIL("%s is out of date: run `make docs`", path);
    }
}

/* A bar would end the table's cell. */
static void append_cell_text(struct buffer *out, const char *text)
{
    for (; *text; text++)
        buffer_printf(out, "%s%c", *text == '|' ? "\\" : "", *text);
}

static void append_command(struct buffer *out, const struct command_entry *entry)
{
    const struct command *command = entry->command;
    if (!command->summary)
        FAIL("%s has no summary", entry->full_name);
    buffer_printf(out, "| `");
    for (const char *letter = entry->full_name; *letter; letter++)
        buffer_printf(out, "%c", *letter == '|' ? ' ' : toupper((unsigned char)*letter));
    if (command->usage && command->usage[0])
        append_cell_text(out, test_format(" %s", command->usage));
    buffer_printf(out, "` | ");
    append_cell_text(out, command->summary);
    buffer_printf(out, " |\n");
}

static void the_reference_lists_every_command(void **state)
{
    (void)state;
    static const char *const groups[][2] = {
        {"set", "Sets"},
        {"sorted-set", "Sorted sets"},
        {"string", "Strings"},
        {"bitmap", "Bitmaps"},
        {"hyperloglog", "HyperLogLog"},
        {"list", "Lists"},
        {"hash", "Hashes"},
        {"generic", "Keys"},
        {"transactions", "Transactions"},
        {"scripting", "Scripts"},
        {"pubsub", "Publish and subscribe"},
        {"connection", "Connections"},
        {"server", "The server"},
    };
    struct command_table *table = server_create_command_table();
    size_t unlisted = command_table_count(table);
    struct buffer text = {0};
    for (size_t group = 0; group < COUNT_OF(groups); group++) {
        buffer_printf(&text, "\n## %s\n\n| command | what it does |\n| --- | --- |\n", groups[group][1]);
        for (size_t i = 0; i < command_table_count(table); i++) {
            const struct command_entry *entry = command_table_entry(table, i);
            if (strcmp(entry->group, groups[group][0]) != 0)
                continue;
            unlisted--;
            if (entry->command->run)
                append_command(&text, entry);
        }
    }
    command_table_destroy(table);
    assert_int_equal(unlisted, 0);
    assert_generated("docs/commands.md", &text);
}

static void the_reference_lists_every_setting(void **state)
{
    (void)state;
    struct buffer text = {0}, initial = {0};
    buffer_printf(&text, "\n| setting | default | CONFIG SET | meaning |\n| --- | --- | --- | --- |\n");
    for (const struct setting *setting = setting_table; setting->names[0]; setting++) {
        initial.size = 0;
        setting_format_default(setting, &initial);
        buffer_printf(&text, "| `%s ", setting->names[0]);
        append_cell_text(&text, setting->type->placeholder);
        buffer_printf(&text, "` | %s | %s | %s", initial.size ? test_format("`%s`", initial.data) : "none",
                      setting->flags & SETTING_FIXED ? "no" : "yes", setting->help);
        if (setting->names[1])
            buffer_printf(&text, " Also spelled `%s`.", setting->names[1]);
        buffer_printf(&text, " |\n");
    }
    buffer_free(&initial);
    assert_generated("docs/settings.md", &text);
}

static void our_own_info_fields_are_explained(void **state)
{
    const char *page = read_page("docs/operations.md");
    const char *line = response_text(ask(served_afresh(state), "INFO storage"));
    size_t fields = 0;
    for (; (line = strchr(line, '\n')) && *++line; fields++)
        assert_contains(page, test_format("`%.*s`", (int)strcspn(line, ":"), line));
    assert_true(fields > 10);
}

/* What redis-cli prints for the line, but for the time that it adds after a slow reply, such as "(0.97s)". */
static const char *type_into_cli(void **state, const char *line)
{
    const char *port = test_format("%d", ((struct served *)*state)->node->port);
    struct child_options cli = {.arguments = LIST("redis-cli", "--no-raw", "-h", "127.0.0.1", "-p", port),
                                .input = test_file("input", slice_of_text(test_format("%s\n", line)))};
    const char *output = program_succeeded(program_run(cli)).output, *last = strrchr(output, '(');
    bool was_slow = last && isdigit((unsigned char)last[1]) && strcmp(last + strcspn(last, "s"), "s)\n") == 0;
    return was_slow ? test_format("%.*s", (int)(last - output), output) : output;
}

static void hints_follow_the_usage(void **state)
{
    static const char *const hints[][2] = {
        {"zadd", "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]"},
        {"eval", "script numkeys [key [key ...]] [arg [arg ...]]"},
        {"zunion", "[WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX|COUNT] [WITHSCORES]"},
        {"command list", "[FILTERBY MODULE name|ACLCAT category|PATTERN pattern]"},
    };
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        assert_contains(type_into_cli(state, test_format("help %s", hints[i][0])), hints[i][1]);
}

/* The times that the tutorial types are long past or far off. Any between came from the clock. */
static const char *without_clock_times(const char *text)
{
    const double earliest = 1.75e9, latest = 4e9;
    for (const char *quote = text; (quote = strchr(quote, '"')); quote++) {
        char *end;
        double number = strtod(quote + 1, &end);
        if (number > earliest && number < latest)
            return test_format("%.*s\"a time%s", (int)(quote - text), text, without_clock_times(end));
    }
    return text;
}

static bool is_draw(const char *line)
{
    for (const char *const *name = LIST("SPOP ", "SRANDMEMBER ", "ZRANDMEMBER "); *name; name++)
        if (strstr(line, *name) == line)
            return true;
    return false;
}

/* Each line that starts with "> " is typed, and what follows it must be the answer. A draw must only have as
 * many characters, which is why the tutorial's tickets and their holders all have three. `make test-clients`
 * runs its programs. */
static void the_tutorial_replays(void **state)
{
    served_afresh(state);
    size_t replayed = 0;
    for (const char *at = read_page("docs/tutorial.md"); (at = strstr(at, "\n> ")); replayed++) {
        at += strlen("\n> ");
        const char *line = test_format("%.*s", (int)strcspn(at, "\n"), at);
        const char *answer = at + strlen(line) + 1, *end = answer;
        while (*end && *end != '>' && *end != '`')
            end = strchr(end, '\n') + 1;
        const char *wanted = test_format("%.*s", (int)(end - answer), answer),
                   *got = type_into_cli(state, line);
        if (is_draw(line) ? strlen(got) != strlen(wanted)
                          : strcmp(without_clock_times(got), without_clock_times(wanted)) != 0)
            FAIL("%s\nanswered\n%sand the tutorial says\n%s", line, got, wanted);
    }
    assert_true(replayed > 60);
}

static void the_example_script_limits_a_rate(void **state)
{
    struct remote *client = served_afresh(state);
    const char *start = strstr(read_page("docs/scripting.md"), "```lua\n");
    assert_non_null(start);
    start += strlen("```lua\n");
    const char *script = test_format("%.*s", (int)strcspn(start, "`"), start);
    for (int request = 1; request <= 3; request++)
        expect(client, test_format("EVAL \"%s\" 1 limit 600 2 r%d", script, request),
               request <= 2 ? "1" : "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_lists_every_command),
        cmocka_unit_test(the_reference_lists_every_setting),
        cmocka_unit_test(our_own_info_fields_are_explained),
        cmocka_unit_test(hints_follow_the_usage),
        cmocka_unit_test(the_tutorial_replays),
        cmocka_unit_test(the_example_script_limits_a_rate),
    };
    return cmocka_run_group_tests(tests, served_setup, served_teardown);
}
