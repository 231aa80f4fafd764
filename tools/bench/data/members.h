/* The kinds of member, each made from a number. Different numbers give different members. */
#pragma once

#include "tools/harness/phrase.h"

enum member_kind {
    IDS,          /* the number itself */
    WIDE_IDS,     /* 63-bit integers */
    SNOWFLAKES,   /* 64-bit ids of a time, a machine and a counter; five numbers to the second */
    NAMES,        /* "user:" and 11 digits */
    NUMBERED,     /* "user:" and the number in 12 digits, as redis-benchmark writes it */
    PREFIXED_IDS, /* "user:" and the number, without zeros before it */
    UUIDS,        /* random ones, in their usual 36 characters */
    DIGESTS,      /* SHA-1s in hex */
    EMAILS,       /* a first and a last name, nearly always a number, and a host */
    ADDRESSES,    /* of IPv4, dotted */
    WORDS,        /* 5 to 9 letters */
    LONG_NAMES,   /* 1,000 random letters */
};

/* The bound on the numbers of a kind, for data that sets none of its own. */
uint64_t members_usual_range(enum member_kind kind);

void members_add(enum member_kind kind, uint64_t number, struct phrase *request);

/* When the snowflake of that number was made, in Unix time. */
int64_t members_snowflake_time_ms(uint64_t number);
