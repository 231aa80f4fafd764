/* What the commands of member deadlines share with others that take a list of members or fields. */
#pragma once

#include "commands/call.h"

/* Checks that the arguments from `at` to the end are MEMBERS (for a hash, FIELDS), a count and that many. */
MUST_USE bool call_member_list(struct call *call, enum value_type type, size_t at);
