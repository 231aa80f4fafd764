/* Running venn-inspect from a test, and reading what it prints. `line` is its arguments, for phrase_split. */
#pragma once

#include "tests/support/program.h"
#include "tests/support/servers.h"

#include <jansson.h>

PRINTF_LIKE(1) struct outcome inspect(const char *line, ...);

/* Its standard output. It must succeed. */
#define INSPECTED(...) (program_succeeded(inspect(__VA_ARGS__)).output)

/* Parses a JSON object a line. The caller releases the array. */
json_t *json_lines(const char *output);

/* The fields, named with spaces between, of each JSON line that has the first: "a 1|b 2". A string is bare.
 */
const char *picked(const char *output, const char *fields);

#define assert_rows(output, fields, wanted) assert_string_equal(picked(output, fields), wanted)

/* Sends requests, with semicolons between, none of which may be refused. */
void perform(struct remote *client, const char *lines);

/* Of the newest record in a directory that has one. */
int64_t last_lsn(const char *directory);
