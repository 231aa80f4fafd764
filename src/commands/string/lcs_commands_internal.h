/* LCS, which the string family lists. */
#pragma once

#include "commands/call.h"

void lcs_command(struct call *call);
