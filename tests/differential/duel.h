/* Sends the same requests to Venn and to Redis, and judges the replies. Each call that returns false
 * has printed the request and both replies. */
#pragma once

#include "tests/differential/forms.h"
#include "tools/harness/remote.h"

enum {
    FOLLOWED_VERSION = 702 /* of Redis, whose replies Venn gives */
};

struct duel {
    struct remote *venn, *oracle;
    int oracle_version; /* 702 for 7.2 */
    bool is_traced;     /* print every request */
    /* The latest replies. */
    struct response *ours, *theirs;
};

/* Sends the request to both, and judges nothing. */
void duel_exchange(struct duel *duel, const struct phrase *request);

/* May change the request. */
MUST_USE bool duel_run(struct duel *duel, struct phrase *request, enum agreement agreement);
MUST_USE bool duel_run_line(struct duel *duel, const char *line, enum agreement agreement);

/* Judges replies that are already there, by an agreement up to SAME_TIME. It may reorder their items. */
MUST_USE bool duel_judge(const struct duel *duel, const struct phrase *request, enum agreement agreement,
                         struct response *ours, struct response *theirs);

/* Prints a difference in the latest replies, and returns false. */
bool duel_report(const struct duel *duel, const struct phrase *request, const char *what);

/* Every key of the selected database, with its type, content and deadlines. */
MUST_USE bool duel_compare_database(struct duel *duel);
