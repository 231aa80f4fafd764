/* What an application keeps about a made-up person, whom a number stands for. */
#pragma once

#include "tools/harness/phrase.h"

/* The number picks the first name, the last name and the digits after them, so no two give the same email. */
void people_add_email(uint64_t number, struct phrase *request);

/* Five short fields, each followed by its value. */
void people_add_profile(uint64_t number, struct phrase *request);

/* One word: 60 bytes of JSON. */
void people_add_session(uint64_t number, struct phrase *request);
