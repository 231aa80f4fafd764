/* Keeps passwords out of SLOWLOG and MONITOR. */
#pragma once

#include "server/session/request.h"

/* The request's word at `index`, or "(redacted)". */
struct slice redacted_word(const struct request *request, size_t index);
