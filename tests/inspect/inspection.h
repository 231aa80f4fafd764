/* Running venn-inspect from a test, and reading what it prints. `line` is its arguments, for phrase_split. */
#pragma once

#include "tests/support/program.h"
#include "tests/support/released.h"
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
/* The same, from a running server. */
int64_t current_lsn(struct remote *client);

/* The commands that the inspector writes for these arguments. It must succeed. */
#define COMMANDS_OF(...) commands_in(program_succeeded(inspect(__VA_ARGS__)))
struct slice commands_in(struct outcome outcome);

/* The size of the first of some commands. */
size_t command_size(struct slice commands);
/* Where the first command that has this word begins, or else their size. */
size_t find_command(struct slice commands, const char *word);

/* Both run `redis-cli --pipe`. The second fails the test on any error. */
struct outcome try_pipe_into(const struct instance *node, struct slice commands);
void pipe_into(const struct instance *node, struct slice commands);

/* Requests with semicolons between, each followed by " => " and the pattern of its reply. */
void expect_all(struct remote *client, const char *lines);

void assert_same_holdings(struct remote *expected, struct remote *found);
