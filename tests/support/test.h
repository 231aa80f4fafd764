/* cmocka, and what any test may need: a seed, scratch files and a way to wait. Tests run from the top
 * of the repository. */
#pragma once

#include "base/buffer.h"
#include "tools/harness/child.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Our text is often uint8_t, which cmocka's own forms take in some of its versions only. */
#undef assert_string_equal
#undef assert_string_not_equal
#define assert_string_equal(a, b)                                                                            \
    _assert_string_equal((const void *){a}, (const void *){b}, __FILE__, __LINE__)
#define assert_string_not_equal(a, b)                                                                        \
    _assert_string_not_equal((const void *){a}, (const void *){b}, __FILE__, __LINE__)

/* Fails the running test. Unlike cmocka's own, compilers and linters know that it does not return. */
#define FAIL(...) test_fail_at(__FILE__, __LINE__, __VA_ARGS__)
PRINTF_LIKE(3) _Noreturn void test_fail_at(const char *file, int line, const char *format, ...);

/* VENN_SEED, or else one random number for the whole program, printed on first use. */
uint64_t test_seed(void);

/* The number in the environment variable, for a test that runs longer on demand. */
int64_t test_setting(const char *variable, int64_t fallback);

/* These results last until the program ends, when the scratch files are removed. */
PRINTF_LIKE(1) const char *test_format(const char *format, ...);
const char *test_directory(void);                              /* new and empty */
const char *test_file(const char *name, struct slice content); /* a new file's path */
struct slice test_read(const char *path);                      /* followed by a NUL */
const char *test_built(const char *name); /* the path of "venn-server", say, in this build variant */

/* Takes a copy of the next line that is neither empty nor a # comment. NULL at the end of the text. */
const char *test_next_line(const char **text);

#define assert_contains(text, part) test_contains_at(__FILE__, __LINE__, text, part)
void test_contains_at(const char *file, int line, const char *text, const char *part);

/* Evaluates the condition every few milliseconds, and fails if it stays false for half a minute. */
#define WAIT_UNTIL(condition)                                                                                \
    for (int attempt_ = 0; !(condition); attempt_++)                                                         \
    test_pause_at(__FILE__, __LINE__, attempt_, #condition)
void test_pause_at(const char *file, int line, int attempt, const char *condition);
