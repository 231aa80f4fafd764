/* Runs the cases in this folder's text files. `## title` starts a case on an empty server, and each of
 * its lines is `COMMAND => reply`, as phrase_split and pattern.h read them. */
#include "base/memory.h"
#include "tests/support/servers.h"

#include <glob.h>

/* The text of a case runs from the line after its title to the next title. */
struct script {
    const char *path, *text;
    int line_number;
    struct served *served;
};

static const char TITLE[] = "## ";
static const char ARROW[] = " => ";

static const char *next_line(const char *text)
{
    text += strcspn(text, "\n");
    return text + (*text == '\n');
}

static bool is_title(const char *text)
{
    return strncmp(text, TITLE, strlen(TITLE)) == 0;
}

static const char *copy_line(const char *text)
{
    return test_format("%.*s", (int)strcspn(text, "\r\n"), text);
}

static void run_script(void **state)
{
    struct script *script = *state;
    struct remote *client = served_afresh((void **)&script->served);
    int number = script->line_number;
    for (const char *text = script->text; *text && !is_title(text); text = next_line(text), number++) {
        const char *line = copy_line(text);
        if (*line == '\0' || *line == '#')
            continue;
        const char *arrow = strstr(line, ARROW);
        if (!arrow)
            test_fail_at(script->path, number, "the line has no%s", ARROW);
        expect_at(script->path, number, client, test_format("%.*s", (int)(arrow - line), line),
                  arrow + strlen(ARROW));
    }
}

static int run_file(const char *path, struct served *served)
{
    struct slice content = test_read(path);
    size_t most = content.size / strlen(TITLE), count = 0;
    struct script *scripts = memory_zeroed(most, sizeof *scripts);
    struct CMUnitTest *tests = memory_zeroed(most, sizeof *tests);
    int number = 1;
    for (const char *text = (const char *)content.data; *text; text = next_line(text), number++) {
        if (!is_title(text))
            continue;
        scripts[count] = (struct script){path, next_line(text), number + 1, served};
        tests[count] = (struct CMUnitTest){.name = copy_line(text + strlen(TITLE)),
                                           .test_func = run_script,
                                           .initial_state = &scripts[count]};
        count++;
    }
    int failures = count ? _cmocka_run_group_tests(path, tests, count, NULL, NULL) : 1;
    memory_free(tests);
    memory_free(scripts);
    return failures;
}

int main(void)
{
    glob_t files;
    if (glob("tests/cases/*.txt", 0, NULL, &files) != 0)
        FAIL("there are no cases here: run from the top of the repository");
    void *served = NULL;
    served_setup(&served);
    int failures = 0;
    for (size_t i = 0; i < files.gl_pathc; i++)
        failures += run_file(files.gl_pathv[i], served);
    served_teardown(&served);
    globfree(&files);
    return failures != 0;
}
