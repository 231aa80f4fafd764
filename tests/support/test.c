#include "tests/support/test.h"

#include "base/arena.h"
#include "base/number.h"
#include "base/random.h"
#include "base/require.h"
#include "tools/harness/files.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PAUSE_MS = 3,
    MAX_PAUSES = 10000,
};

/* A failing test jumps past its own cleanup, so these belong to the program. */
static struct {
    struct arena texts;
    const char *scratch;
    pid_t scratch_owner;
    uint64_t seed;
    bool has_seed;
} program;

void test_fail_at(const char *file, int line, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vprint_error(format, values);
    va_end(values);
    print_error("\n");
    _fail(file, line);
    abort();
}

int64_t test_setting(const char *variable, int64_t fallback)
{
    const char *text = getenv(variable);
    if (text && *text && !integer_parse(slice_of_text(text), &fallback))
        FAIL("%s is not a number", variable);
    return fallback;
}

uint64_t test_seed(void)
{
    if (!program.has_seed) {
        uint32_t fresh;
        random_from_system(&fresh, sizeof fresh);
        program.seed = (uint64_t)test_setting("VENN_SEED", fresh);
        program.has_seed = true;
        print_message("VENN_SEED=%" PRId64 "\n", (int64_t)program.seed);
    }
    return program.seed;
}

static struct slice keep(struct slice bytes)
{
    uint8_t *copy = arena_allocate(&program.texts, bytes.size + 1);
    *slice_copy(copy, bytes) = '\0';
    return slice_of(copy, bytes.size);
}

const char *test_format(const char *format, ...)
{
    char *text;
    va_list values;
    va_start(values, format);
    REQUIRE(vasprintf(&text, format, values) >= 0);
    va_end(values);
    struct slice kept = keep(slice_of_text(text));
    free(text);
    return (const char *)kept.data;
}

static void remove_scratch(void)
{
    if (getpid() == program.scratch_owner)
        files_remove_tree(program.scratch);
}

static const char *make_directory(const char *parent, const char *prefix)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%sXXXXXX", parent, prefix);
    if (!mkdtemp(path))
        FAIL("can't make a directory in %s", parent);
    return test_format("%s", path);
}

const char *test_directory(void)
{
    if (!program.scratch) {
        const char *parent = getenv("TMPDIR");
        program.scratch = make_directory(parent ? parent : P_tmpdir, "venn-test-");
        program.scratch_owner = getpid();
        atexit(remove_scratch);
    }
    return make_directory(program.scratch, "");
}

const char *test_file(const char *name, struct slice content)
{
    const char *path = test_format("%s/%s", test_directory(), name);
    if (!files_write(path, content))
        FAIL("can't write %s", path);
    return path;
}

struct slice test_read(const char *path)
{
    struct buffer content = {0};
    if (!files_read(path, &content))
        FAIL("can't read %s", path);
    struct slice kept = keep(buffer_slice(&content));
    buffer_free(&content);
    return kept;
}

const char *test_built(const char *name)
{
    char path[PATH_MAX];
    if (!realpath(test_format("%s/%s", VENN_BUILD_DIRECTORY, name), path))
        FAIL("%s/%s is not built", VENN_BUILD_DIRECTORY, name);
    return test_format("%s", path);
}

const char *test_next_line(const char **text)
{
    while (*(*text += strspn(*text, "\r\n"))) {
        const char *line = *text;
        *text += strcspn(line, "\r\n");
        if (*line != '#')
            return test_format("%.*s", (int)(*text - line), line);
    }
    return NULL;
}

void test_contains_at(const char *file, int line, const char *text, const char *part)
{
    if (strstr(text, part))
        return;
    fprintf(stderr, "%s\n", text);
    test_fail_at(file, line, "the text above lacks \"%s\"", part);
}

void test_pause_at(const char *file, int line, int attempt, const char *condition)
{
    if (attempt >= MAX_PAUSES)
        test_fail_at(file, line, "gave up waiting for %s", condition);
    sleep_ms(PAUSE_MS);
}
