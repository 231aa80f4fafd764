/* The ways to give, show and qualify a deadline, which the commands of keys, strings and members share. */
#pragma once

#include "base/time_units.h"
#include "commands/call.h"

static inline int64_t deadline_unit_ms(enum deadline_form form)
{
    return form == IN_SECONDS || form == AT_SECOND ? MS_PER_SECOND : 1;
}

static inline bool deadline_is_relative(enum deadline_form form)
{
    return form == IN_SECONDS || form == IN_MILLISECONDS;
}

#define TIME_USAGE "EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds"

/* Whether the word is EX, PX, EXAT or PXAT. */
MUST_USE bool deadline_form_named(struct slice word, enum deadline_form *form);

/* Turns a time of `least` or more into Unix milliseconds, which may have passed. */
MUST_USE bool call_deadline(struct call *call, struct slice text, enum deadline_form form, int64_t least,
                            int64_t *deadline_ms);

/* The same for a member or field. */
MUST_USE bool call_member_deadline(struct call *call, struct slice text, enum deadline_form form,
                                   int64_t *deadline_ms);

/* Sets the key's deadline, or deletes the key if that has passed. */
void call_expire_key(struct call *call, struct slice key, int64_t deadline_ms);

/* What a command that writes members or fields does to their deadlines. */
struct deadline_option {
    const char *flag; /* the word that may stand in a time's place: "KEEPTTL" or "PERSIST" */
    bool has_flag;
    bool timed;
    int64_t deadline_ms; /* NO_DEADLINE unless it is timed */
};

static inline struct deadline_option deadline_option_or(const char *flag)
{
    return (struct deadline_option){.flag = flag, .deadline_ms = NO_DEADLINE};
}

bool deadline_option_starts(const struct deadline_option *option, struct slice word);
/* The argument at `*at` starts the option. Leaves `*at` on its last word. */
MUST_USE bool deadline_option_parse(struct deadline_option *option, struct call *call, size_t *at);

enum deadline_condition {
    IF_NONE = 1 << 0,    /* NX */
    IF_ANY = 1 << 1,     /* XX */
    IF_LATER = 1 << 2,   /* GT */
    IF_EARLIER = 1 << 3, /* LT */
};

/* 0 for any other word. */
unsigned deadline_condition_named(struct slice word);
/* Whether all of them hold. Having no deadline counts as having an infinite one. */
bool deadline_conditions_hold(unsigned conditions, int64_t old_ms, int64_t new_ms);
