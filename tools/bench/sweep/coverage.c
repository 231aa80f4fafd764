#include "tools/bench/sweep/coverage.h"

#include "base/glob.h"
#include "base/memory.h"
#include "tools/bench/sweep/tools.h"

/* Adds the names that each of the lines may have in COMMAND LIST: "config" and "config|get". */
static void add_names(const char *lines, struct phrase *names)
{
    struct phrase words = {0};
    char *copy = lines ? memory_copy_text(lines) : NULL;
    for (char *rest = copy; rest; phrase_clear(&words)) {
        phrase_split(&words, strsep(&rest, ";"));
        phrase_add(names, words.items[0]);
        if (words.count == 1)
            continue;
        phrase_add(names, words.items[1]);
        phrase_prefix_last(names, SLICE("|"));
        phrase_prefix_last(names, words.items[0]);
    }
    memory_free(copy);
    phrase_free(&words);
}

static bool is_covered(const char *name, const struct phrase *timed)
{
    for (size_t i = 0; i < timed->count; i++)
        if (slice_is(timed->items[i], name))
            return true;
    for (const struct sweep_omission *omission = sweep_omissions; omission->names; omission++)
        if (glob_match_any(omission->names, slice_of_text(name)))
            return true;
    return false;
}

/* A command counts as covered by its subcommands, which are listed too. */
static bool has_subcommands(const struct response *command, const struct response *list)
{
    size_t size = command->text.size;
    for (const struct response *other = list->items; other < list->items + list->count; other++)
        if (strncmp(response_text(other), response_text(command), size) == 0 &&
            response_text(other)[size] == '|')
            return true;
    return false;
}

static void find_commands(struct trial *venn, const struct phrase *timed, struct buffer *missing)
{
    const struct response *list = trial_ask(venn, "COMMAND LIST");
    for (const struct response *command = list->items; command < list->items + list->count; command++)
        if (!is_covered(response_text(command), timed) && !has_subcommands(command, list))
            buffer_printf(missing, " %s", response_text(command));
}

static void find_verbs(struct trial *venn, const char *tool, const struct phrase *timed,
                       struct buffer *missing)
{
    struct buffer text = {0}, help = {0};
    buffer_printf(&text, "%s --help", tool);
    tools_read_output(venn, (char *)text.data, &help);
    const char *line = strstr((char *)help.data, "\nVerbs:\n");
    if (!line)
        trial_fail(venn, "%s --help lists no verbs", tool);
    /* A verb is indented by two spaces, and the rest of its description by more. */
    while ((line = strchr(line + 1, '\n')) && line[1] == ' ') {
        const char *verb = line + strlen("\n  ");
        text.size = 0;
        buffer_printf(&text, "%s|%.*s", tool, (int)strcspn(verb, " "), verb);
        if (*verb != ' ' && !is_covered((char *)text.data, timed))
            buffer_printf(missing, " %s", (char *)text.data);
    }
    buffer_free(&text);
    buffer_free(&help);
}

static void fail_if_any(const struct trial *venn, const struct buffer *missing)
{
    if (missing->size > 0)
        trial_fail(venn, "tools/bench/sweep has no workload, and no reason for having none, for:%s",
                   (const char *)missing->data);
}

void coverage_check(struct trial *venn)
{
    struct phrase timed = {0};
    for (const struct sweep_family *family = sweep_families; family->name; family++) {
        for (const struct sweep_workload *workload = family->workloads; workload->name; workload++) {
            add_names(workload->request, &timed);
            add_names(workload->listener, &timed);
        }
    }
    for (const struct tool_workload *tool = tool_workloads; tool->name; tool++)
        add_names(tool->ours, &timed);
    struct buffer missing = {0};
    find_commands(venn, &timed, &missing);
    fail_if_any(venn, &missing);
    find_verbs(venn, "venn-backup", &timed, &missing);
    find_verbs(venn, "venn-inspect", &timed, &missing);
    fail_if_any(venn, &missing);
    phrase_free(&timed);
}
