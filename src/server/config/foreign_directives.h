/* The directives of Redis and Valkey that are not settings of ours, and what becomes of each. */
#pragma once

#include "server/config/setting_table.h"

enum foreign_kind {
    FOREIGN_UNKNOWN,
    FOREIGN_TUNING,  /* tunes a part that Venn lacks: it could change only speed, size or an encoding */
    FOREIGN_IGNORED, /* has no meaning here */
    FOREIGN_REFUSED, /* going on without it would be less safe than its author meant */
};

/* For FOREIGN_REFUSED, sets `reason`. */
enum foreign_kind foreign_classify(struct slice name, struct setting_value value, const char **reason);

bool foreign_is_known(struct slice name);

/* Calls `visit` for each of the Redis settings that tools ask about, with what is true of this server. */
void foreign_describe(const struct settings *settings,
                      void (*visit)(void *context, const char *name, const char *value), void *context);
/* Whether it is one of those, with that value. */
bool foreign_holds(const struct settings *settings, struct slice name, struct slice value);

/* What an application meets when an ignored directive does not hold, or NULL if that is nothing. */
const char *foreign_consequence(struct slice name);
