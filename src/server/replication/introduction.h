/* What a replica tells a primary about itself in REPLICATE: who it is, and where clients reach it. */
#pragma once

#include "commands/call.h"
#include "server/config/settings.h"

struct introduction {
    int64_t port; /* on which it listens */
    /* The rest is zero for a replica that gives only its port. */
    int64_t id;     /* of its data directory: a restart keeps it, and a copy of the files has another */
    int64_t run_id; /* of its process */
    struct endpoint announced;
};

/* Waits for the disk. Neither id is 0. */
void introduction_choose_ids(struct introduction *introduction, const char *directory);

/* Writes the whole request. The short form has only the port. */
void introduction_write(const struct introduction *introduction, bool short_form, struct reply *request);
/* From the arguments of REPLICATE. False after replying with an error. */
MUST_USE bool introduction_parse(struct call *call, struct introduction *introduction);
