#include "tests/support/program.h"

#include <stdio.h>

enum {
    RUN_TIMEOUT_MS = 120000
};

void program_check_sanitizers(const char *errors)
{
    if (!strstr(errors, "Sanitizer") && !strstr(errors, "runtime error:"))
        return;
    fputs(errors, stderr);
    FAIL("a sanitizer reported the above");
}

struct outcome program_run(struct child_options options)
{
    options.output = test_file("output", SLICE(""));
    options.errors = test_format("%s-errors", options.output);
    pid_t child = child_start(&options);
    int status = child_wait(child, RUN_TIMEOUT_MS);
    if (status == CHILD_RUNNING) {
        child_kill(child);
        FAIL("%s did not end", options.arguments[0]);
    }
    struct slice output = test_read(options.output);
    const char *errors = (const char *)test_read(options.errors).data;
    program_check_sanitizers(errors);
    return (struct outcome){status, (const char *)output.data, errors, output.size};
}

struct outcome program_succeeded(struct outcome outcome)
{
    if (outcome.status != 0) {
        fprintf(stderr, "%s%s", outcome.output, outcome.errors);
        FAIL("the program ended with status %d", outcome.status);
    }
    return outcome;
}
