/* Seeded writes to a running server, and a digest of what it serves. */
#pragma once

#include "tests/support/expect.h"
#include "tests/support/workload.h"

/* All are acknowledged on return. */
void contents_change(struct remote *client, struct workload *workload, size_t writes);

/* Sets a key to bytes that do not compress, and returns the reply. */
struct response *contents_set_noise(struct remote *client, const char *key, size_t size,
                                    struct random *random);

/* Of every key, value and deadline. */
uint64_t contents_digest(struct remote *client);
