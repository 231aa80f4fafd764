/* What a server tells another about itself in REPLICATE or GROUP MEET: who it is, and where it is reached. */
#pragma once

#include "commands/call.h"
#include "server/config/settings.h"
#include "server/net/address.h"

struct introduction {
    int64_t port;   /* on which it listens */
    int64_t id;     /* of its data directory: a restart keeps it, and a copy of the files has another */
    int64_t run_id; /* of its process */
    struct endpoint announced;

    char source[ADDRESS_SIZE]; /* the host that it connects from, which the other side fills in */
};

enum introduction_form {
    INTRODUCE_REPLICA,
    INTRODUCE_PEER,
};

/* Never 0. Waits for the disk. */
int64_t introduction_directory_id(const char *directory);

/* Writes the whole request. */
void introduction_write(const struct introduction *introduction, enum introduction_form form,
                        struct reply *request);
/* From the request's arguments, and the address of its connection. False after replying with an error. */
MUST_USE bool introduction_parse(struct call *call, const char *address, struct introduction *introduction);

/* Where clients and other servers reach it. */
struct endpoint introduction_address(const struct introduction *introduction);
