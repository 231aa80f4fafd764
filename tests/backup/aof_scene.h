/* What the tests of append-only files share: ways to write one, and to see what an import makes of it. */
#pragma once

#include "tests/backup/scene.h"

/* RESP for commands with `; ` between them, each a line for phrase_split. One that starts with # is an
 * annotation. */
struct slice aof_of(const char *commands);
/* The path of a new appendonly.aof. */
const char *aof_file(const char *commands);
struct slice joined(struct slice first, struct slice second);
void put_file(const char *directory, const char *name, struct slice content);

/* The source must hold what these commands make in an empty server. `option` may be NULL. Returns what the
 * import printed. */
struct outcome assert_imports_as(const char *source, const char *option, const char *commands);
/* The import must fail and leave nothing. Returns what it said. */
const char *import_refusal(const char *source, const char *option);

struct served redis_with_aof(const char *flags);
void rewrite_aof(struct remote *client);
