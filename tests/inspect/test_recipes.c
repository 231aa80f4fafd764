/* The manual's recipes, typed into a shell. */
#include "tests/inspect/inspection.h"
#include "tests/support/parting.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

/* Where the commands run, and the servers that `redis-cli` and `redis-cli -p 6380` reach. */
struct terminal {
    const char *directory;
    int port, second_port;
};

static void place(const struct terminal *terminal, const char *name, const struct instance *node)
{
    char *path = realpath(node->directory, NULL);
    assert_int_equal(symlink(path, test_format("%s/%s", terminal->directory, name)), 0);
    free(path);
}

static const char *type_into(const struct terminal *terminal, const char *line)
{
    const char *script =
        test_format("PATH=$(realpath \"$(dirname \"$1\")\"):$PATH; cd \"$2\" || exit; exec 2>&1\n"
                    "redis-cli() { local port=%d; if [ \"$1\" = -p ]; then port=%d; shift 2; fi\n"
                    "    command redis-cli --no-raw -h 127.0.0.1 -p $port \"$@\"; }\n%s",
                    terminal->port, terminal->second_port, line);
    const char *output =
        RUN("bash", "-c", script, "bash", test_built("venn-inspect"), terminal->directory).output;
    program_check_sanitizers(output);
    return output;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Times differ from run to run, and so does the order of a table's rows. */
static const char *normalized(const char *text, size_t size)
{
    static const char time_form[] = "0000-00-00T00:00:00.000000Z";
    char *copy = (char *)test_format("%.*s", (int)size, text), *lines[64];
    for (char *at = copy; *at; at++) {
        size_t same = 0;
        while (time_form[same] &&
               (time_form[same] == '0' ? isdigit((unsigned char)at[same]) : time_form[same] == at[same]))
            same++;
        if (!time_form[same])
            memset(at, '?', same);
    }
    size_t count = 0;
    for (char *line; (line = strsep(&copy, "\n")); lines[count++] = line)
        assert_true(count < COUNT_OF(lines));
    qsort(lines, count, sizeof *lines, compare_lines);
    const char *result = "";
    for (size_t i = 0; i < count; i++)
        result = test_format("%s%s\n", result, lines[i]);
    return result;
}

/* Each line that begins with "$ " is typed, and what follows it must be the output. Returns how many there
 * were. */
static int replay(const struct terminal *terminal, const char *text, const char *end)
{
    int count = 0;
    for (const char *at = text; (at = strstr(at, "\n$ ")) && at < end; count++) {
        at += strlen("\n$ ");
        const char *line = test_format("%.*s", (int)strcspn(at, "\n"), at);
        const char *wanted = at + strlen(line) + 1, *stop = wanted;
        while (*stop != '$' && *stop != '`')
            stop = strchr(stop, '\n') + 1;
        const char *output = type_into(terminal, line);
        if (strcmp(normalized(output, strlen(output)), normalized(wanted, (size_t)(stop - wanted))) != 0)
            FAIL("%s\nprinted\n%sand the manual says\n%.*s", line, output, (int)(stop - wanted), wanted);
    }
    return count;
}

static const char *failover_section(const char *page)
{
    const char *section = strstr(page, "\n## Writes set aside after a failover\n");
    assert_non_null(section);
    return section;
}

static void a_mistake_is_undone(void **state)
{
    struct served *served = *state;
    struct terminal terminal = {test_directory(), served->node->port, served->node->port};
    place(&terminal, "venn-data", served->node);
    const char *page = (const char *)test_read("docs/undo.md").data;
    assert_true(replay(&terminal, page, failover_section(page)) >= 10);
}

static void writes_that_were_set_aside_come_back(void **state)
{
    struct served *old = *state;
    perform(old->client, "SADD orders o1; SET stock 10");
    int64_t shared = current_lsn(old->client);
    struct served new = served_part_from(old);
    perform(old->client, "SADD orders o2; DECR stock");
    perform(new.client, "SADD orders o3; DECRBY stock 3");
    served_rewind(old, shared);

    struct terminal terminal = {test_directory(), new.node->port, new.node->port};
    place(&terminal, "a", old->node);
    place(&terminal, "b", new.node);
    struct slice page = test_read("docs/undo.md");
    assert_true(replay(&terminal, failover_section((const char *)page.data),
                       (const char *)page.data + page.size) >= 4);
    expect(new.client, "GET stock", "'7'");
    served_finish(new);
}

static void keys_and_changes_are_found_and_copied(void **state)
{
    struct served *served = *state, second = served_start("");
    struct terminal terminal = {test_directory(), served->node->port, second.node->port};
    place(&terminal, "venn-data", served->node);
    struct slice page = test_read("docs/inspect.md");
    assert_true(replay(&terminal, (const char *)page.data, (const char *)page.data + page.size) >= 15);
    served_finish(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        served_test(a_mistake_is_undone),
        served_test(writes_that_were_set_aside_come_back),
        served_test(keys_and_changes_are_found_and_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
