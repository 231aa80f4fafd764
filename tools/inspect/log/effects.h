/* What each op of the log does to its key. */
#pragma once

#include "engine/changes/change.h"

enum effect {
    EFFECT_UNKNOWN,
    EFFECT_FLUSHES,
    EFFECT_SWAPS,
    EFFECT_RENAMES,  /* which also deletes another key */
    EFFECT_REPLACES, /* or deletes, whatever was there */
    EFFECT_EXPIRES_KEY,
    EFFECT_SETS_DEADLINE,

    EFFECT_SETS_STRING, /* and its deadline */
    EFFECT_EDITS_STRING,

    EFFECT_PUSHES_HEAD,
    EFFECT_PUSHES_TAIL,
    EFFECT_INSERTS_ELEMENT,
    EFFECT_SETS_ELEMENT,
    EFFECT_POPS_HEAD,
    EFFECT_POPS_TAIL,
    EFFECT_TRIMS,
    EFFECT_REMOVES_ELEMENTS,

    EFFECT_SETS_MEMBERS,    /* which then have no deadline */
    EFFECT_UPDATES_MEMBERS, /* which keep theirs */
    EFFECT_SETS_MEMBER_DEADLINES,
    EFFECT_REMOVES_MEMBERS,
    EFFECT_REMOVES_RANKS,
    EFFECT_EXPIRES_MEMBERS,
};

static inline bool effect_is_on_whole_keys(enum effect effect)
{
    return effect <= EFFECT_EXPIRES_KEY;
}

struct op_effect {

    enum effect effect;
    enum value_type type; /* of a key that it changes in part; VALUE_NONE if that may be any */
    bool only_removes;    /* parts of the key */
};

const struct op_effect *effect_of(const struct change *change);
