/* The four ways to give or show a key's deadline, which the string commands share with EXPIRE. */
#pragma once

#include "base/time_units.h"
#include "commands/call.h"

struct time_form {
    int64_t unit_ms;
    bool relative;
};

#define IN_SECONDS ((struct time_form){MS_PER_SECOND, true})
#define IN_MILLISECONDS ((struct time_form){1, true})
#define AT_SECOND ((struct time_form){MS_PER_SECOND, false})
#define AT_MILLISECOND ((struct time_form){1, false})

/* Turns a time of `least` or more into Unix milliseconds, which may have passed. */
MUST_USE bool call_deadline(struct call *call, struct slice text, struct time_form form, int64_t least,
                            int64_t *deadline_ms);

/* Sets the key's deadline, or deletes the key if that has passed. */
void call_expire_key(struct call *call, struct slice key, int64_t deadline_ms);
