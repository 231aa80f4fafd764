/* Lines for the operator, on standard error, with the time. Safe on any thread. Control characters
 * in a line are escaped. */
#pragma once

#include "base/macros.h"

PRINTF_LIKE(1) void log_notice(const char *format, ...);
PRINTF_LIKE(1) void log_warning(const char *format, ...);
