/* Ids of the kinds that a series stores differently, and texts that only nearly are such ids. */
#pragma once

#include "tests/support/shaped_text.h"

enum id_kind {
    IDS_SMALL,    /* integers of one to three digits, some negative */
    IDS_INTEGERS, /* of any length, the extremes included */
    IDS_UUIDS,    /* all in lower case, so they have one size and one prefix */
    IDS_NEARLY,   /* all kinds, each in many spellings that differ by little */
    ID_KIND_COUNT,
};

/* Numbers may share their text. It lies in `room`, and has at most 64 bytes. */
struct slice id_text(enum id_kind kind, uint32_t number, struct shaped_text *room);
