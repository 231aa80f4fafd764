/* The four ways to give or show a deadline, which the commands of keys, strings and members share. */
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

#define TIME_USAGE "EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds"

/* Whether the word is EX, PX, EXAT or PXAT. */
MUST_USE bool time_form_named(struct slice word, struct time_form *form);

/* Turns a time of `least` or more into Unix milliseconds, which may have passed. */
MUST_USE bool call_deadline(struct call *call, struct slice text, struct time_form form, int64_t least,
                            int64_t *deadline_ms);

/* The same for a member or field. */
MUST_USE bool call_member_deadline(struct call *call, struct slice text, struct time_form form,
                                   int64_t *deadline_ms);

/* Sets the key's deadline, or deletes the key if that has passed. */
void call_expire_key(struct call *call, struct slice key, int64_t deadline_ms);
