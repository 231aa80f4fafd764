/* Runs a program to its end. A sanitizer's report or a hang fails the test. */
#pragma once

#include "tests/support/test.h"

/* The texts last until the test program ends. */
struct outcome {
    int status; /* as child_wait tells it */
    const char *output, *errors;
    size_t output_size;
};

/* RUN(test_built("venn-inspect"), "summary", directory) */
#define RUN(...) program_run((struct child_options){.arguments = LIST(__VA_ARGS__)})
/* Also fails the test unless the status is 0. */
#define RUN_OK(...) program_succeeded(RUN(__VA_ARGS__))

struct outcome program_run(struct child_options options);
struct outcome program_succeeded(struct outcome outcome);

void program_check_sanitizers(const char *errors);
